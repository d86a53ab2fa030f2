#include "image/image.h"

#include "base/arith.h"
#include "base/memory.h"
#include <string.h>

nl_status nl_image_new(nl_image *x, nl_dtype dtype, int64_t channels, int64_t height, int64_t width, nl_error *err) {
  *x = (nl_image){.dtype = dtype, .channels = channels, .height = height, .width = width};
  size_t bytes = 0;
  if (!__builtin_mul_overflow(width, nl_image_pixel_bytes(x), &x->row_stride) &&
      !__builtin_mul_overflow(height, x->row_stride, &bytes))
    x->data = nl_alloc(bytes);
  if (x->data) return NL_OK;
  return nl_fail(err, NL_NO_MEMORY, "out of memory for %lldx%lld pixels", (long long)width, (long long)height);
}

static inline void gather_pixels(uint8_t *to, const uint8_t *from, int64_t step, int64_t count, int64_t bytes) {
  for (int64_t i = 0; i < count; i++) memcpy(to + i * bytes, from + i * step, bytes);
}

void nl_image_orient(const nl_image *out, const nl_image *x, nl_orientation orientation) {
  static const struct {
    bool from_right, from_bottom;
  } corner[] = {[NL_MIRROR] = {true, false},     [NL_HALF_TURN] = {true, true},  [NL_FLIP] = {false, true},
                [NL_TURN_RIGHT] = {false, true}, [NL_TRANSVERSE] = {true, true}, [NL_TURN_LEFT] = {true, false}};
  int64_t bytes = nl_image_pixel_bytes(x), across = bytes, down = x->row_stride;
  const uint8_t *first = x->data;
  if (corner[orientation].from_right) {
    first += (x->width - 1) * across;
    across = -across;
  }
  if (corner[orientation].from_bottom) {
    first += (x->height - 1) * down;
    down = -down;
  }
  int64_t pixel_step = orientation >= NL_TRANSPOSE ? down : across;
  int64_t row_step = orientation >= NL_TRANSPOSE ? across : down;
  for (int64_t y = 0; y < out->height; y++) {
    const uint8_t *from = first + y * row_step;
    if (pixel_step == bytes)
      memcpy(nl_image_row(out, y), from, out->width * bytes);
    else if (bytes == 3) /* a constant size is copied without a call */
      gather_pixels(nl_image_row(out, y), from, pixel_step, out->width, 3);
    else
      gather_pixels(nl_image_row(out, y), from, pixel_step, out->width, bytes);
  }
}

void nl_image_reframe(const nl_image *out, const nl_image *x, int64_t top, int64_t left) {
  int64_t bytes = nl_image_pixel_bytes(x);
  int64_t start = nl_max(0, -left), shown = nl_min(out->width, x->width - left) - start;
  for (int64_t y = 0; y < out->height; y++) {
    uint8_t *row = nl_image_row(out, y);
    bool inside = shown > 0 && top + y >= 0 && top + y < x->height;
    if (!inside || shown < out->width) memset(row, 0, out->width * bytes);
    if (inside)
      memcpy(row + start * bytes, (uint8_t *)nl_image_row(x, top + y) + (left + start) * bytes, shown * bytes);
  }
}

static inline void look_up_row(float *restrict to, const uint8_t *from, int64_t width, int64_t channels,
                               float table[][256]) {
  for (int64_t i = 0; i < width * channels; i += channels) {
#pragma GCC unroll 3
    for (int64_t c = 0; c < channels; c++) to[i + c] = table[c][from[i + c]];
  }
}

void nl_image_normalize(const nl_image *out, const nl_image *x, const float *mean, const float *deviation) {
  float table[NL_MAX_CHANNELS][256];
  for (int64_t c = 0; c < x->channels; c++)
    for (int byte = 0; byte < 256; byte++) table[c][byte] = ((float)byte / 255 - mean[c]) / deviation[c];
  for (int64_t y = 0; y < x->height; y++) {
    if (x->channels == 3)
      look_up_row(nl_image_row(out, y), nl_image_row(x, y), x->width, 3, table);
    else
      look_up_row(nl_image_row(out, y), nl_image_row(x, y), x->width, x->channels, table);
  }
}
