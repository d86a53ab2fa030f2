/* Convolution. Its three passes visit the same products x * w = y, and each sums them into a different one. */
#include "backend/reference/arrays.h"
#include "backend/reference/reference.h"
#include "base/pool.h"

typedef struct {
  const nl_window *window;
  nl_map_size in, out;
  int64_t taps, channels, filters; /* the last two are those of one group */
  double *x, *y;                   /* or their gradients */
  double *w;                       /* [K][taps][channels], so that the inner loop is contiguous */
} convolution;

static convolution describe(const nl_tensor *x, const nl_tensor *y, const nl_window *window) {
  nl_map_size in = nl_size_of_map(x), out = nl_size_of_map(y);
  return (convolution){.window = window,
                       .in = in,
                       .out = out,
                       .taps = nl_window_taps(window),
                       .channels = in.channels / window->groups,
                       .filters = out.channels / window->groups};
}

static double *weights_at(const convolution *v, int64_t filter, int64_t tap) {
  return v->w + (filter * v->taps + tap) * v->channels;
}

static double *inputs_at(const convolution *v, int64_t pixel, int64_t filter) {
  return v->x + pixel * v->in.channels + filter / v->filters * v->channels;
}

/* Moves weights between v->w and a tensor in PyTorch's order. */
static void exchange_weights(const convolution *v, const nl_tensor *weight, bool writing) {
  int64_t bytes = (int64_t)nl_dtype_bytes(weight->dtype);
  for (int64_t k = 0; k < v->out.channels; k++)
    for (int64_t tap = 0; tap < v->taps; tap++) {
      char *first = (char *)nl_tensor_data(weight) + (k * v->channels * v->taps + tap) * bytes;
      if (writing)
        nl_write_doubles(first, weight->dtype, v->taps, weights_at(v, k, tap), v->channels);
      else
        nl_read_doubles(weights_at(v, k, tap), first, weight->dtype, v->taps, v->channels);
    }
}

static void add_multiple(double *to, const double *from, double factor, int64_t count) {
  for (int64_t i = 0; i < count; i++) to[i] += factor * from[i];
}

static void forward_pixel(void *context, int64_t pixel, int thread) {
  (void)thread;
  const convolution *v = context;
  for (int64_t tap = 0; tap < v->taps; tap++) {
    int64_t source = nl_pixel_under(v->window, &v->in, &v->out, pixel, tap);
    for (int64_t k = 0; source >= 0 && k < v->out.channels; k++) {
      const double *x = inputs_at(v, source, k), *w = weights_at(v, k, tap);
      double sum = 0;
      for (int64_t c = 0; c < v->channels; c++) sum += x[c] * w[c];
      v->y[pixel * v->out.channels + k] += sum;
    }
  }
}

static void grad_input_image(void *context, int64_t image, int thread) {
  (void)thread;
  const convolution *v = context;
  int64_t area = v->out.height * v->out.width;
  for (int64_t pixel = image * area; pixel < (image + 1) * area; pixel++)
    for (int64_t tap = 0; tap < v->taps; tap++) {
      int64_t source = nl_pixel_under(v->window, &v->in, &v->out, pixel, tap);
      for (int64_t k = 0; source >= 0 && k < v->out.channels; k++)
        add_multiple(inputs_at(v, source, k), weights_at(v, k, tap), v->y[pixel * v->out.channels + k], v->channels);
    }
}

static void grad_weight_filter(void *context, int64_t k, int thread) {
  (void)thread;
  const convolution *v = context;
  for (int64_t pixel = 0; pixel < v->out.pixels; pixel++)
    for (int64_t tap = 0; tap < v->taps; tap++) {
      int64_t source = nl_pixel_under(v->window, &v->in, &v->out, pixel, tap);
      if (source >= 0)
        add_multiple(weights_at(v, k, tap), inputs_at(v, source, k), v->y[pixel * v->out.channels + k], v->channels);
    }
}

static nl_status conv(const nl_store *y, const nl_load *x, const nl_tensor *weight, const nl_window *window) {
  nl_arrays arrays = {0};
  convolution v = describe(x->map, y->map, window);
  v.x = nl_arrays_load(&arrays, x);
  v.y = nl_arrays_zeros(&arrays, nl_tensor_count(y->map));
  v.w = nl_arrays_zeros(&arrays, nl_tensor_count(weight));
  const double *bias = nl_arrays_read(&arrays, y->bias), *affine = nl_arrays_read(&arrays, y->affine);
  const double *addend = nl_arrays_read(&arrays, y->addend);
  if (arrays.failed) return nl_arrays_free(&arrays);

  exchange_weights(&v, weight, false);
  nl_parallel_for(v.out.pixels, forward_pixel, &v);
  nl_dtype dtype = y->map->dtype;
  for (int64_t i = 0; i < v.out.pixels * v.out.channels; i++) {
    int64_t k = i % v.out.channels;
    double value = nl_rounded(bias ? v.y[i] + bias[k] : v.y[i], dtype);
    if (affine) value = nl_rounded(value * affine[k] + affine[v.out.channels + k], dtype);
    v.y[i] = nl_activated(addend ? value + addend[i] : value, y->activation, dtype);
  }
  nl_array_write(y->map, v.y);
  if (y->moments) nl_array_moments(y->moments, v.y, v.out);
  return nl_arrays_free(&arrays);
}

static nl_status conv_grad_input(const nl_gate_grad *dx, const nl_normalize_grad *dy, const nl_tensor *weight,
                                 const nl_window *window) {
  nl_arrays arrays = {0};
  convolution v = describe(dx->g, dy->g, window);
  v.x = nl_arrays_zeros(&arrays, nl_tensor_count(dx->g));
  v.y = nl_arrays_load_gradient(&arrays, dy);
  v.w = nl_arrays_zeros(&arrays, nl_tensor_count(weight));
  if (arrays.failed) return nl_arrays_free(&arrays);

  exchange_weights(&v, weight, false);
  nl_parallel_for(v.in.images, grad_input_image, &v);
  nl_status status = nl_array_gate(dx, v.x);
  nl_arrays_free(&arrays);
  return status;
}

static nl_status conv_grad_weight(const nl_tensor *dweight, const nl_normalize_grad *dy, const nl_load *x,
                                  const nl_window *window) {
  nl_arrays arrays = {0};
  convolution v = describe(x->map, dy->g, window);
  v.x = nl_arrays_load(&arrays, x);
  v.y = nl_arrays_load_gradient(&arrays, dy);
  v.w = nl_arrays_zeros(&arrays, nl_tensor_count(dweight));
  if (arrays.failed) return nl_arrays_free(&arrays);

  nl_parallel_for(v.out.channels, grad_weight_filter, &v);
  exchange_weights(&v, dweight, true);
  return nl_arrays_free(&arrays);
}

static nl_status conv_grads(const nl_gate_grad *dx, const nl_tensor *dweight, const nl_normalize_grad *dy,
                            const nl_load *x, const nl_tensor *weight, const nl_window *window) {
  NL_TRY(conv_grad_weight(dweight, dy, x, window));
  return conv_grad_input(dx, dy, weight, window);
}

void nl_reference_add_conv(nl_kernels *table) {
  table->conv_grads = conv_grads;
  table->conv = conv;
  table->conv_grad_input = conv_grad_input;
  table->conv_grad_weight = conv_grad_weight;
}
