/* Affine warps. Positions and sums are in double, and a byte is rounded once. */
#include "base/arith.h"
#include "image/image.h"
#include "image/wide.h"
#include <math.h>

/* The two neighbours of a position along one axis. */
typedef struct {
  int64_t index[2]; /* inside the image */
  double weight[2]; /* 0 for a neighbour that stands for the fill value */
} neighbours;

/* At most one pixel outside the image, even if it was NaN. */
static inline double confined(double position, int64_t size) {
  position = position > -1 ? position : -1;
  return position < (double)size ? position : (double)size;
}

static inline int32_t nearest_to(double position) { return (int32_t)(position + 1.5) - 1; }

static inline neighbours neighbours_of(double position, int64_t size, const nl_warp *warp) {
  position = confined(position, size);
  int64_t before = warp->nearest ? nearest_to(position) : (int64_t)(position + 1) - 1;
  double part = warp->nearest ? 0 : position - (double)before;
  neighbours n = {.weight = {1 - part, part}};
  for (int i = 0; i < 2; i++) {
    n.index[i] = nl_min(nl_max(before + i, 0), size - 1);
    if (warp->fill && n.index[i] != before + i) n.weight[i] = 0;
  }
  return n;
}

static inline double get(const void *row, nl_dtype dtype, int64_t i) {
  if (dtype == NL_U8) return ((const uint8_t *)row)[i];
  return dtype == NL_F32 ? ((const float *)row)[i] : ((const double *)row)[i];
}

static inline void put(void *row, nl_dtype dtype, int64_t i, double value) {
  if (dtype == NL_U8)
    ((uint8_t *)row)[i] = (uint8_t)(value + 0.5);
  else if (dtype == NL_F32)
    ((float *)row)[i] = (float)value;
  else
    ((double *)row)[i] = value;
}

static inline double sample(const nl_image *x, int64_t channel, const neighbours *across, const neighbours *down) {
  double sum = 0;
  for (int j = 0; j < 2; j++) {
    const void *row = nl_image_row(x, channel, down->index[j]);
    for (int i = 0; i < 2; i++) {
      double weight = down->weight[j] * across->weight[i];
      if (weight != 0) sum += weight * get(row, x->dtype, across->index[i]); /* an unused NaN must not spread */
    }
  }
  return sum;
}

enum { BLOCK = 16 }; /* a loop of a constant length is vectorised */

static inline void find_nearest(int32_t *restrict to, const double *m, int64_t left, int64_t y, int64_t size) {
  double positions[BLOCK];
  for (int i = 0; i < BLOCK; i++) positions[i] = confined(m[0] * ((double)left + i) + m[1] * (double)y + m[2], size);
  for (int i = 0; i < BLOCK; i++) to[i] = nearest_to(positions[i]);
}

/* What blend gives for a mask, several times as fast. */
NL_WIDE static void pick_bytes(const nl_image *out, nl_image x, nl_warp warp, int64_t channel) {
  const uint8_t *plane = nl_image_row(&x, channel, 0), fill = (uint8_t)(warp.fill[channel] + 0.5);
  for (int64_t y = 0; y < out->height; y++) {
    for (int64_t left = 0; left < out->width; left += BLOCK) {
      int32_t columns[BLOCK], rows[BLOCK];
      find_nearest(columns, warp.matrix, left, y, x.width);
      find_nearest(rows, warp.matrix + 3, left, y, x.height);
      uint8_t *to = (uint8_t *)nl_image_row(out, channel, y) + left;
      for (int64_t i = 0, count = nl_min(BLOCK, out->width - left); i < count; i++) {
        bool inside = (uint32_t)columns[i] < x.width && (uint32_t)rows[i] < x.height;
        to[i] = inside ? plane[rows[i] * x.row_stride + columns[i]] : fill;
      }
    }
  }
}

static void blend(const nl_image *out, const nl_image *x, const nl_warp *warp) {
  const double *m = warp->matrix;
  for (int64_t y = 0; y < out->height; y++) {
    for (int64_t i = 0; i < out->width; i++) {
      neighbours across = neighbours_of(m[0] * (double)i + m[1] * (double)y + m[2], x->width, warp);
      neighbours down = neighbours_of(m[3] * (double)i + m[4] * (double)y + m[5], x->height, warp);
      double outside = 1 - (across.weight[0] + across.weight[1]) * (down.weight[0] + down.weight[1]);
      for (int64_t c = 0; c < x->channels; c++) {
        double value = sample(x, c, &across, &down) + (warp->fill ? outside * warp->fill[c] : 0);
        put(nl_image_row(out, c, y), x->dtype, i, value);
      }
    }
  }
}

void nl_image_warp(const nl_image *out, const nl_image *x, const nl_warp *warp) {
  if (warp->nearest && x->dtype == NL_U8 && warp->fill)
    for (int64_t c = 0; c < x->channels; c++) pick_bytes(out, *x, *warp, c);
  else
    blend(out, x, warp);
}
