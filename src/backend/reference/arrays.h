/* arrays.h: the reference kernels on maps read their operands into arrays of doubles, and write their results back. */
#ifndef NL_REFERENCE_ARRAYS_H
#define NL_REFERENCE_ARRAYS_H
#include "backend/geometry.h"

/* Owns the arrays of one kernel call. Start it zeroed, and check `failed` before touching any array. */
typedef struct {
  double *array[8];
  int count;
  bool failed;
} nl_arrays;

double *nl_arrays_zeros(nl_arrays *arrays, int64_t count);
/* A dense tensor, in the order of its memory; NULL for NULL. */
double *nl_arrays_read(nl_arrays *arrays, const nl_tensor *tensor);
/* A map as the load stage shows it; NULL if there is no load or it has no map. */
double *nl_arrays_load(nl_arrays *arrays, const nl_load *load);
double *nl_arrays_load_gradient(nl_arrays *arrays, const nl_normalize_grad *load);
/* Frees them all, and says whether they could all be had. */
nl_status nl_arrays_free(nl_arrays *arrays);

void nl_array_write(const nl_tensor *tensor, const double *values);
void nl_array_moments(const nl_tensor *moments, const double *values, nl_map_size size);

/* gate_grad, with the incoming gradient in `g`, which it changes. */
nl_status nl_array_gate(const nl_gate_grad *pass, double *g);

/* Fused stages round to the wide type wherever separate kernels would store. */
static inline double nl_rounded(double value, nl_dtype dtype) { return dtype == NL_F64 ? value : (float)value; }

static inline double nl_activated(double value, nl_activation activation, nl_dtype dtype) {
  if (activation.on && value < activation.low) value = activation.low;
  if (activation.on && value > activation.high) value = activation.high;
  return nl_rounded(value, dtype);
}

#endif
