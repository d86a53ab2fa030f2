/* Normalisation, the residual sum and activation, and their gradients. */
#include "backend/reference/arrays.h"
#include "backend/reference/reference.h"
#include <string.h>

static nl_status moments(const nl_tensor *out, const nl_tensor *x) {
  nl_arrays arrays = {0};
  const double *values = nl_arrays_read(&arrays, x);
  if (!arrays.failed) nl_array_moments(out, values, nl_size_of_map(x));
  return nl_arrays_free(&arrays);
}

static nl_status combine(const nl_tensor *y, const nl_load *a, const nl_load *b, nl_activation activation) {
  nl_arrays arrays = {0};
  double *sum = nl_arrays_load(&arrays, a);
  const double *other = nl_arrays_load(&arrays, b);
  if (arrays.failed) return nl_arrays_free(&arrays);

  for (int64_t i = 0, count = nl_tensor_count(y); i < count; i++)
    sum[i] = nl_activated(other ? sum[i] + other[i] : sum[i], activation, y->dtype);
  nl_array_write(y, sum);
  return nl_arrays_free(&arrays);
}

static void sum_for_normalization(const nl_gate_grad *pass, const double *g, const double *x) {
  nl_map_size size = nl_size_of_map(pass->x);
  const double *mean = nl_tensor_data(pass->moments);
  double *sums = nl_tensor_data(pass->sums);
  memset(sums, 0, 2 * size.channels * sizeof *sums);
  for (int64_t i = 0; i < size.pixels * size.channels; i += size.channels)
    for (int64_t c = 0; c < size.channels; c++) {
      sums[c] += g[i + c];
      sums[size.channels + c] += g[i + c] * (x[i + c] - mean[c]);
    }
}

nl_status nl_array_gate(const nl_gate_grad *pass, double *g) {
  nl_arrays arrays = {0};
  const double *other = nl_arrays_read(&arrays, pass->dy_other);
  const double *gate = pass->gate.activation.on ? nl_arrays_load(&arrays, &pass->gate) : NULL;
  const double *x = pass->sums ? nl_arrays_read(&arrays, pass->x) : NULL;
  if (arrays.failed) return nl_arrays_free(&arrays);

  const nl_tensor *map = pass->dy ? pass->dy : pass->g;
  nl_dtype dtype = map->dtype;
  double low = nl_rounded(pass->gate.activation.low, dtype), high = nl_rounded(pass->gate.activation.high, dtype);
  for (int64_t i = 0, count = nl_tensor_count(map); i < count; i++) {
    g[i] = nl_rounded(g[i], dtype);
    if (other) g[i] = nl_rounded(g[i] + other[i], dtype);
    if (gate && (gate[i] <= low || gate[i] >= high)) g[i] = 0;
  }
  if (pass->g) nl_array_write(pass->g, g);
  if (x) sum_for_normalization(pass, g, x);
  return nl_arrays_free(&arrays);
}

static nl_status gate_grad(const nl_gate_grad *pass) {
  nl_arrays arrays = {0};
  double *dy = nl_arrays_read(&arrays, pass->dy);
  nl_status status = arrays.failed ? NL_NO_MEMORY : nl_array_gate(pass, dy);
  nl_arrays_free(&arrays);
  return status;
}

double *nl_arrays_load_gradient(nl_arrays *arrays, const nl_normalize_grad *load) {
  double *g = nl_arrays_read(arrays, load->g);
  const double *x = nl_arrays_read(arrays, load->x), *terms = nl_arrays_read(arrays, load->terms);
  if (arrays->failed || !terms) return g;

  nl_map_size size = nl_size_of_map(load->g);
  const double *a = terms, *b = a + size.channels, *constant = b + size.channels, *mean = constant + size.channels;
  for (int64_t i = 0; i < size.pixels * size.channels; i += size.channels)
    for (int64_t c = 0; c < size.channels; c++)
      g[i + c] = nl_rounded(g[i + c] * a[c] + (x[i + c] - mean[c]) * b[c] + constant[c], load->g->dtype);
  return g;
}

static nl_status normalize_grad(const nl_normalize_grad *pass) {
  nl_arrays arrays = {0};
  const double *dx = nl_arrays_load_gradient(&arrays, pass);
  if (!arrays.failed) nl_array_write(pass->dx, dx);
  return nl_arrays_free(&arrays);
}

void nl_reference_add_normalize(nl_kernels *table) {
  table->moments = moments;
  table->combine = combine;
  table->gate_grad = gate_grad;
  table->normalize_grad = normalize_grad;
}
