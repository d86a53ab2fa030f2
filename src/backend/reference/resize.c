/* Bilinear resizing: each output pixel meets four of the input's. */
#include "backend/reference/arrays.h"
#include "backend/reference/reference.h"
#include "base/pool.h"

typedef struct {
  nl_map_size in, out;
  double *x, *y; /* or their gradients */
  bool align_corners, backward;
} resizing;

static void meet(const resizing *r, int64_t pixel, int64_t source, double weight) {
  double *x = r->x + source * r->in.channels, *y = r->y + pixel * r->in.channels;
  for (int64_t c = 0; c < r->in.channels; c++)
    if (r->backward)
      x[c] += weight * y[c];
    else
      y[c] += weight * x[c];
}

static void resize_image(void *context, int64_t image, int thread) {
  (void)thread;
  const resizing *r = context;
  int64_t area = r->out.height * r->out.width;
  for (int64_t i = 0; i < area; i++) {
    nl_blend down = nl_blend_at(i / r->out.width, r->in.height, r->out.height, r->align_corners);
    nl_blend across = nl_blend_at(i % r->out.width, r->in.width, r->out.width, r->align_corners);
    for (int row = 0; row < 2; row++)
      for (int column = 0; column < 2; column++)
        meet(r, image * area + i, (image * r->in.height + down.input[row]) * r->in.width + across.input[column],
             down.weight[row] * across.weight[column]);
  }
}

static nl_status run(const nl_tensor *target, const nl_tensor *source, bool align_corners, bool backward) {
  nl_arrays arrays = {0};
  double *from = nl_arrays_read(&arrays, source), *to = nl_arrays_zeros(&arrays, nl_tensor_count(target));
  if (arrays.failed) return nl_arrays_free(&arrays);
  resizing r = backward ? (resizing){nl_size_of_map(target), nl_size_of_map(source), to, from, align_corners, true}
                        : (resizing){nl_size_of_map(source), nl_size_of_map(target), from, to, align_corners, false};
  nl_parallel_for(r.in.images, resize_image, &r);
  nl_array_write(target, to);
  return nl_arrays_free(&arrays);
}

static nl_status resize(const nl_tensor *y, const nl_tensor *x, bool align_corners) {
  return run(y, x, align_corners, false);
}

static nl_status resize_grad(const nl_tensor *dx, const nl_tensor *dy, bool align_corners) {
  return run(dx, dy, align_corners, true);
}

void nl_reference_add_resize(nl_kernels *table) {
  table->resize_bilinear = resize;
  table->resize_bilinear_grad = resize_grad;
}
