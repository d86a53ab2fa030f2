/* geometry.h: where things are in a channels-last map. */
#ifndef NL_GEOMETRY_H
#define NL_GEOMETRY_H
#include "backend/maps.h"

typedef struct {
  int64_t images, channels, height, width;
  int64_t pixels; /* of all the images */
} nl_map_size;

static inline nl_map_size nl_size_of_map(const nl_tensor *map) {
  const int64_t *size = map->shape.size;
  return (nl_map_size){size[0], size[1], size[2], size[3], size[0] * size[2] * size[3]};
}

static inline int64_t nl_window_taps(const nl_window *window) { return (int64_t)window->kernel[0] * window->kernel[1]; }

/* The input's row (axis 0) or column (axis 1) that an output's meets at `tap`. It may lie in the padding. */
static inline int64_t nl_window_reach(const nl_window *window, int axis, int64_t output, int64_t tap) {
  return output * window->stride[axis] - window->pad[axis] + tap * window->dilation[axis];
}

/* The input pixel under tap `row * kernel[1] + column` of an output pixel's window, or -1 for padding. */
static inline int64_t nl_pixel_under(const nl_window *window, const nl_map_size *in, const nl_map_size *out,
                                     int64_t pixel, int64_t tap) {
  int64_t row = nl_window_reach(window, 0, pixel / out->width % out->height, tap / window->kernel[1]);
  int64_t column = nl_window_reach(window, 1, pixel % out->width, tap % window->kernel[1]);
  if (row < 0 || row >= in->height || column < 0 || column >= in->width) return -1;
  return (pixel / (out->width * out->height) * in->height + row) * in->width + column;
}

/* What divides the sum of an output's window along one axis, in average pooling. */
static inline int64_t nl_window_divisor(const nl_window *window, int axis, int64_t output, int64_t input_size) {
  int64_t margin = window->count_padding ? window->pad[axis] : 0;
  int64_t start = nl_window_reach(window, axis, output, 0), end = start + window->kernel[axis];
  return (end < input_size + margin ? end : input_size + margin) - (start > -margin ? start : -margin);
}

/* The two rows or columns that an output's blends in bilinear resizing. At the far border they are the same. */
typedef struct {
  int64_t input[2];
  double weight[2];
} nl_blend;

/* With aligned corners the outer pixels' centres coincide, and otherwise their outer edges. */
static inline nl_blend nl_blend_at(int64_t output, int64_t inputs, int64_t outputs, bool align_corners) {
  double place = ((double)output + 0.5) * (double)inputs / (double)outputs - 0.5;
  if (align_corners) place = output > 0 ? (double)output * (double)(inputs - 1) / (double)(outputs - 1) : 0;
  if (place < 0) place = 0;
  int64_t low = (int64_t)place;
  return (nl_blend){{low, low + (low + 1 < inputs)}, {1 - (place - (double)low), place - (double)low}};
}

#endif
