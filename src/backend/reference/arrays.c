#include "backend/reference/arrays.h"

#include "base/memory.h"
#include <string.h>

double *nl_arrays_zeros(nl_arrays *arrays, int64_t count) {
  double *array = nl_alloc(count * sizeof *array);
  if (array) memset(array, 0, count * sizeof *array);
  arrays->failed |= !array;
  return arrays->array[arrays->count++] = array;
}

double *nl_arrays_read(nl_arrays *arrays, const nl_tensor *tensor) {
  double *array = tensor ? nl_arrays_zeros(arrays, nl_tensor_count(tensor)) : NULL;
  if (array) nl_read_doubles(array, nl_tensor_data(tensor), tensor->dtype, 1, nl_tensor_count(tensor));
  return array;
}

double *nl_arrays_load(nl_arrays *arrays, const nl_load *load) {
  if (!load || !load->map) return NULL;
  double *x = nl_arrays_read(arrays, load->map), *affine = nl_arrays_read(arrays, load->affine);
  if (arrays->failed) return NULL;
  nl_map_size size = nl_size_of_map(load->map);
  for (int64_t i = 0; i < size.pixels * size.channels; i += size.channels)
    for (int64_t c = 0; c < size.channels; c++) {
      double value = affine ? x[i + c] * affine[c] + affine[size.channels + c] : x[i + c];
      x[i + c] = nl_activated(value, load->activation, load->map->dtype);
    }
  return x;
}

nl_status nl_arrays_free(nl_arrays *arrays) {
  while (arrays->count > 0) nl_free(arrays->array[--arrays->count]);
  return arrays->failed ? NL_NO_MEMORY : NL_OK;
}

void nl_array_write(const nl_tensor *tensor, const double *values) {
  nl_write_doubles(nl_tensor_data(tensor), tensor->dtype, 1, values, nl_tensor_count(tensor));
}

void nl_array_moments(const nl_tensor *moments, const double *values, nl_map_size size) {
  double *mean = nl_tensor_data(moments), *variance = mean + size.channels;
  const double *end = values + size.pixels * size.channels;
  memset(mean, 0, 2 * size.channels * sizeof *mean);
  for (const double *x = values; x < end; x += size.channels)
    for (int64_t c = 0; c < size.channels; c++) mean[c] += x[c];
  for (int64_t c = 0; c < size.channels; c++) mean[c] /= (double)size.pixels;
  for (const double *x = values; x < end; x += size.channels)
    for (int64_t c = 0; c < size.channels; c++) variance[c] += (x[c] - mean[c]) * (x[c] - mean[c]);
  for (int64_t c = 0; c < size.channels; c++) variance[c] /= (double)size.pixels;
}
