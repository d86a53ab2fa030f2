/* Bicubic warps of bytes. The work is done on blocks of pixels, since loops of a constant length are vectorised. */
#include "base/arith.h"
#include "image/image.h"
#include <string.h>

enum { BLOCK = 16, TAPS = 4 };

/* Where a block's pixels read along one axis. */
typedef struct {
  int32_t first[BLOCK];
  float weight[TAPS][BLOCK];
} taps;

/* TAPS neighbouring bytes, the first in the lowest bits, from each of TAPS rows for each pixel. */
typedef uint32_t patches[TAPS][BLOCK];

/* Keys' kernel with a = -0.75, at distances up to 1 and from 1 to 2. */
static inline float inner(float d) { return (1.25F * d - 2.25F) * d * d + 1; }
static inline float outer(float d) { return ((-0.75F * d + 3.75F) * d - 6) * d + 3; }

/* Pixel i of the block lies at slope * (left + i) + offset. */
static void locate(taps *t, double slope, int64_t left, double offset, int64_t size) {
  double shifted[BLOCK], limit = (double)size + 2 * TAPS; /* moved by TAPS, so that truncating rounds down */
  for (int i = 0; i < BLOCK; i++) {
    double position = slope * ((double)left + i) + (offset + TAPS);
    position = position > 0 ? position : 0; /* also catches NaN */
    shifted[i] = position < limit ? position : limit;
  }
  for (int i = 0; i < BLOCK; i++) {
    int32_t whole = (int32_t)shifted[i];
    float part = (float)(shifted[i] - whole);
    t->first[i] = whole - TAPS - 1;
    t->weight[0][i] = outer(1 + part);
    t->weight[1][i] = inner(part);
    t->weight[2][i] = inner(1 - part);
    t->weight[3][i] = outer(2 - part);
  }
}

/* Positions run one way, so the ends of a block speak for all of it. */
static bool starts_within(const taps *t, int64_t low, int64_t high) {
  return nl_min(t->first[0], t->first[BLOCK - 1]) >= low && nl_max(t->first[0], t->first[BLOCK - 1]) <= high;
}

static bool misses(const taps *t, int64_t size) {
  return starts_within(t, INT32_MIN, -TAPS) || starts_within(t, size, INT32_MAX);
}

static inline void gather_inside(patches to, int i, const uint8_t *from, int64_t stride) {
#pragma GCC unroll 4
  for (int j = 0; j < TAPS; j++, from += stride)
    to[j][i] = from[0] | from[1] << 8 | from[2] << 16 | (uint32_t)from[3] << 24;
}

/* A negative `fill` repeats the edge. */
static void gather_anywhere(patches to, int i, const nl_image *x, int64_t channel, int64_t top, int64_t left,
                            int fill) {
  if (top >= 0 && top + TAPS <= x->height && left >= 0 && left + TAPS <= x->width) {
    gather_inside(to, i, (const uint8_t *)nl_image_row(x, channel, top) + left, x->row_stride);
    return;
  }
  bool filled = fill >= 0 && (top <= -TAPS || top >= x->height || left <= -TAPS || left >= x->width);
  for (int j = 0; j < TAPS; j++) {
    to[j][i] = filled ? fill * 0x01010101U : 0;
    for (int k = 0; !filled && k < TAPS; k++) {
      int64_t row = nl_min(nl_max(top + j, 0), x->height - 1), column = nl_min(nl_max(left + k, 0), x->width - 1);
      bool outside = fill >= 0 && (row != top + j || column != left + k);
      to[j][i] |= (uint32_t)(outside ? fill : ((const uint8_t *)nl_image_row(x, channel, row))[column]) << 8 * k;
    }
  }
}

static void filter(uint8_t *restrict to, patches from, const taps *across, const taps *down) {
  for (int i = 0; i < BLOCK; i++) {
    float sum = 0.5F;
#pragma GCC unroll 4
    for (int j = 0; j < TAPS; j++) {
      float row = (float)(int32_t)(from[j][i] & 255) * across->weight[0][i];
#pragma GCC unroll 4
      for (int k = 1; k < TAPS; k++) row += (float)(int32_t)(from[j][i] >> 8 * k & 255) * across->weight[k][i];
      sum += row * down->weight[j][i];
    }
    int16_t value = (int16_t)(int32_t)sum;
    value = (int16_t)(value > 0 ? value : 0);
    to[i] = value < 255 ? value : 255;
  }
}

static void warp_block(uint8_t *to, const nl_image *x, int64_t channel, const taps *across, const taps *down,
                       int fill) {
  patches found;
  if (starts_within(across, 0, x->width - TAPS) && starts_within(down, 0, x->height - TAPS)) {
    const uint8_t *plane = nl_image_row(x, channel, 0);
    for (int i = 0; i < BLOCK; i++)
      gather_inside(found, i, plane + down->first[i] * x->row_stride + across->first[i], x->row_stride);
  } else if (fill >= 0 && (misses(across, x->width) || misses(down, x->height))) {
    memset(to, fill, BLOCK);
    return;
  } else {
    for (int i = 0; i < BLOCK; i++) gather_anywhere(found, i, x, channel, down->first[i], across->first[i], fill);
  }
  filter(to, found, across, down);
}

void nl_image_warp_bicubic(const nl_image *out, const nl_image *x, const nl_warp *warp) {
  const double *m = warp->matrix;
  for (int64_t y = 0; y < out->height; y++) {
    for (int64_t left = 0; left < out->width; left += BLOCK) {
      taps across, down;
      locate(&across, m[0], left, m[1] * (double)y + m[2], x->width);
      locate(&down, m[3], left, m[4] * (double)y + m[5], x->height);
      for (int64_t c = 0; c < x->channels; c++) {
        uint8_t spare[BLOCK], *to = (uint8_t *)nl_image_row(out, c, y) + left;
        bool whole = left + BLOCK <= out->width;
        warp_block(whole ? to : spare, x, c, &across, &down, warp->fill ? (int)(warp->fill[c] + 0.5) : -1);
        if (!whole) memcpy(to, spare, out->width - left);
      }
    }
  }
}
