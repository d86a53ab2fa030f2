/* Colour shifts. The arithmetic has no branches or tables, so that a block of pixels is vectorised. */
#include "base/arith.h"
#include "image/image.h"
#include "image/wide.h"
#include <string.h>

enum { BLOCK = 64, TURN = 180, SECTOR = TURN / 6, FRACTION_BITS = 12 };

typedef struct {
  int16_t hue, saturation, value;
} hsv;

static inline int16_t least(int a, int b) { return (int16_t)((int16_t)a < (int16_t)b ? a : b); }
static inline int16_t most(int a, int b) { return (int16_t)((int16_t)a > (int16_t)b ? a : b); }
static inline int16_t wrapped(int hue) { return (int16_t)(hue - ((int16_t)hue >= TURN ? TURN : 0)); }

/* scale * over / under as OpenCV rounds it, through a reciprocal in fixed point. Floats hold each step exactly. */
static inline int16_t ratio(int scale, int16_t over, int16_t under) {
  float reciprocal = (float)(int32_t)((float)(scale << FRACTION_BITS) / (float)under + 0.5F);
  return (int16_t)(((int32_t)((float)over * reciprocal) + (1 << (FRACTION_BITS - 1))) >> FRACTION_BITS);
}

static inline hsv to_hsv(int16_t r, int16_t g, int16_t b) {
  int16_t value = most(r, most(g, b)), range = (int16_t)(value - least(r, least(g, b)));
  int16_t from_red = (int16_t)(g - b), from_green = (int16_t)(b - r + 2 * range);
  int16_t angle = (int16_t)(r - g + 4 * range);
  angle = (int16_t)(value == g ? from_green : angle);
  angle = (int16_t)(value == r ? from_red : angle);
  int16_t hue = ratio(SECTOR, angle, (int16_t)(range + (range == 0)));
  return (hsv){wrapped(hue + TURN), ratio(255, range, (int16_t)(value + (value == 0))), value};
}

/* The channel that starts to fade at the hue TURN - phase. */
static inline uint8_t channel_of(hsv color, int phase) {
  int16_t angle = wrapped(color.hue + phase);
  int16_t fade = most(0, least(least(angle, 4 * SECTOR - angle), SECTOR));
  int16_t kept = (int16_t)(255 * SECTOR - color.saturation * fade);
  return (uint8_t)(int32_t)((float)color.value * (float)kept * (1.0F / (255 * SECTOR)) + 0.5F);
}

NL_WIDE static void shift_block(uint8_t rgb[3][BLOCK], hsv shift) {
  for (int i = 0; i < BLOCK; i++) {
    hsv color = to_hsv(rgb[0][i], rgb[1][i], rgb[2][i]);
    color.hue = wrapped(color.hue + shift.hue);
    color.saturation = most(0, least(color.saturation + shift.saturation, 255));
    color.value = most(0, least(color.value + shift.value, 255));
    rgb[0][i] = channel_of(color, 5 * SECTOR);
    rgb[1][i] = channel_of(color, 3 * SECTOR);
    rgb[2][i] = channel_of(color, SECTOR);
  }
}

void nl_image_shift_hsv(const nl_image *out, const nl_image *x, int hue, int saturation, int value) {
  hsv shift = {(int16_t)((hue + 2 * TURN) % TURN), (int16_t)saturation, (int16_t)value};
  uint8_t rgb[3][BLOCK] = {0};
  for (int64_t y = 0; y < x->height; y++) {
    for (int64_t left = 0; left < x->width; left += BLOCK) {
      int64_t count = nl_min(BLOCK, x->width - left);
      for (int c = 0; c < 3; c++) memcpy(rgb[c], (uint8_t *)nl_image_row(x, c, y) + left, count);
      shift_block(rgb, shift);
      for (int c = 0; c < 3; c++) memcpy((uint8_t *)nl_image_row(out, c, y) + left, rgb[c], count);
    }
  }
}
