/* Affine warps. Positions and sums are in double, and a byte is rounded once. */
#include "base/arith.h"
#include "image/image.h"
#include <math.h>

/* The two neighbours of a position along one axis. */
typedef struct {
  int64_t index[2]; /* inside the image */
  double weight[2]; /* 0 for a neighbour that stands for the fill value */
} neighbours;

/* At most one pixel outside the image, even if it was NaN. */
static inline double confined(double position, int64_t size) {
  return position > -1 ? position < (double)size ? position : (double)size : -1;
}

static inline int64_t nearest_to(double position) { return (int64_t)(position + 1.5) - 1; }

static inline neighbours neighbours_of(double position, int64_t size, const nl_warp *warp) {
  bool nearest = warp->filter == NL_NEAREST;
  position = confined(position, size);
  int64_t before = nearest ? nearest_to(position) : (int64_t)(position + 1) - 1;
  double part = nearest ? 0 : position - (double)before;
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

/* What blend gives for a mask, several times as fast. */
static void pick_bytes(const nl_image *out, nl_image x, nl_warp warp, int64_t channel) {
  const double *m = warp.matrix;
  const uint8_t *plane = nl_image_row(&x, channel, 0), fill = (uint8_t)(warp.fill[channel] + 0.5);
  for (int64_t y = 0, width = out->width; y < out->height; y++) {
    uint8_t *to = nl_image_row(out, channel, y);
    for (int64_t i = 0; i < width; i++) {
      int64_t column = nearest_to(confined(m[0] * (double)i + m[1] * (double)y + m[2], x.width));
      int64_t row = nearest_to(confined(m[3] * (double)i + m[4] * (double)y + m[5], x.height));
      bool inside = column >= 0 && column < x.width && row >= 0 && row < x.height;
      to[i] = inside ? plane[row * x.row_stride + column] : fill;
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
  if (warp->filter == NL_BICUBIC)
    nl_image_warp_bicubic(out, x, warp);
  else if (warp->filter == NL_NEAREST && x->dtype == NL_U8 && warp->fill)
    for (int64_t c = 0; c < x->channels; c++) pick_bytes(out, *x, *warp, c);
  else
    blend(out, x, warp);
}
