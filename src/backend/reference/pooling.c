/* Pooling. Each kernel says what one input pixel and one output pixel do to each other. */
#include "backend/reference/arrays.h"
#include "backend/reference/reference.h"
#include "base/pool.h"
#include <math.h>

typedef struct pooling pooling;
typedef void meeting(const pooling *p, int64_t pixel, int64_t source, int64_t tap);

struct pooling {
  const nl_window *window;
  nl_map_size in, out;
  double *x, *y; /* or their gradients */
  double *taps;
  meeting *meet;
};

static void pool_image(void *context, int64_t image, int thread) {
  (void)thread;
  const pooling *p = context;
  int64_t area = p->out.height * p->out.width;
  for (int64_t pixel = image * area; pixel < (image + 1) * area; pixel++)
    for (int64_t tap = 0; tap < nl_window_taps(p->window); tap++) {
      int64_t source = nl_pixel_under(p->window, &p->in, &p->out, pixel, tap);
      if (source >= 0) p->meet(p, pixel, source, tap);
    }
}

static void keep_largest(const pooling *p, int64_t pixel, int64_t source, int64_t tap) {
  const double *x = p->x + source * p->in.channels;
  double *y = p->y + pixel * p->in.channels, *taps = p->taps + pixel * p->in.channels;
  for (int64_t c = 0; c < p->in.channels; c++)
    if (taps[c] < 0 || x[c] > y[c] || (isnan(x[c]) && !isnan(y[c]))) {
      y[c] = x[c];
      taps[c] = (double)tap;
    }
}

static void return_to_winner(const pooling *p, int64_t pixel, int64_t source, int64_t tap) {
  int64_t channels = p->in.channels;
  for (int64_t c = 0; c < channels; c++)
    if (p->taps[pixel * channels + c] == (double)tap) p->x[source * channels + c] += p->y[pixel * channels + c];
}

static void add_share(const pooling *p, double *to, const double *from, int64_t pixel) {
  int64_t divisor = nl_window_divisor(p->window, 0, pixel / p->out.width % p->out.height, p->in.height) *
                    nl_window_divisor(p->window, 1, pixel % p->out.width, p->in.width);
  for (int64_t c = 0; c < p->in.channels; c++) to[c] += from[c] / (double)divisor;
}

static void gather_share(const pooling *p, int64_t pixel, int64_t source, int64_t tap) {
  (void)tap;
  add_share(p, p->y + pixel * p->in.channels, p->x + source * p->in.channels, pixel);
}

static void return_share(const pooling *p, int64_t pixel, int64_t source, int64_t tap) {
  (void)tap;
  add_share(p, p->x + source * p->in.channels, p->y + pixel * p->in.channels, pixel);
}

static nl_status forward(const nl_tensor *y, const nl_tensor *taps, const nl_load *x, const nl_window *window,
                         meeting *meet) {
  nl_arrays arrays = {0};
  pooling p = {.window = window, .in = nl_size_of_map(x->map), .out = nl_size_of_map(y), .meet = meet};
  p.x = nl_arrays_load(&arrays, x);
  p.y = nl_arrays_zeros(&arrays, nl_tensor_count(y));
  p.taps = nl_arrays_zeros(&arrays, nl_tensor_count(y));
  if (arrays.failed) return nl_arrays_free(&arrays);

  for (int64_t i = 0; i < p.out.pixels * p.out.channels; i++) p.taps[i] = -1; /* no winner yet */
  nl_parallel_for(p.in.images, pool_image, &p);
  nl_array_write(y, p.y);
  if (taps) nl_array_write(taps, p.taps);
  return nl_arrays_free(&arrays);
}

static nl_status backward(const nl_tensor *dx, const nl_tensor *dy, const nl_tensor *taps, const nl_window *window,
                          meeting *meet) {
  nl_arrays arrays = {0};
  pooling p = {.window = window, .in = nl_size_of_map(dx), .out = nl_size_of_map(dy), .meet = meet};
  p.x = nl_arrays_zeros(&arrays, nl_tensor_count(dx));
  p.y = nl_arrays_read(&arrays, dy);
  p.taps = nl_arrays_read(&arrays, taps);
  if (arrays.failed) return nl_arrays_free(&arrays);

  nl_parallel_for(p.in.images, pool_image, &p);
  nl_array_write(dx, p.x);
  return nl_arrays_free(&arrays);
}

static nl_status max_pool(const nl_tensor *y, const nl_tensor *taps, const nl_load *x, const nl_window *window) {
  return forward(y, taps, x, window, keep_largest);
}

static nl_status max_pool_grad(const nl_tensor *dx, const nl_tensor *dy, const nl_tensor *taps,
                               const nl_window *window) {
  return backward(dx, dy, taps, window, return_to_winner);
}

static nl_status average_pool(const nl_tensor *y, const nl_load *x, const nl_window *window) {
  return forward(y, NULL, x, window, gather_share);
}

static nl_status average_pool_grad(const nl_tensor *dx, const nl_tensor *dy, const nl_window *window) {
  return backward(dx, dy, NULL, window, return_share);
}

void nl_reference_add_pooling(nl_kernels *table) {
  table->max_pool = max_pool;
  table->max_pool_grad = max_pool_grad;
  table->average_pool = average_pool;
  table->average_pool_grad = average_pool_grad;
}
