#include "kernels_trial.h"

#include "backend/rows.h"
#include "base/memory.h"
#include "base/pool.h"
#include <stdlib.h>
#include <string.h>

enum { MOST_TENSORS = 32 };

typedef struct {
  nl_tensor tensor[MOST_TENSORS];
  int count;
} tensor_list;

static tensor_list made, results;
static uint64_t seed;
static nl_dtype map_type = NL_F32;

static void release_list(tensor_list *list) {
  while (list->count > 0) nl_tensor_release(&list->tensor[--list->count]);
}

void trial_release(void) {
  release_list(&made);
  seed = 0;
}

nl_tensor *trial_tensor(nl_dtype dtype, nl_shape shape, nl_layout layout) {
  assert_true(made.count < MOST_TENSORS);
  nl_tensor *tensor = &made.tensor[made.count++];
  TRIAL_OK(nl_tensor_new(tensor, dtype, shape, layout, NULL));
  char *data = nl_tensor_data(tensor);
  for (int64_t i = 0, count = nl_tensor_count(tensor); i < count; i++) {
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    double value = nl_dtype_is_float(dtype) ? (double)(seed >> 40) * 0x1p-23 - 1 : (double)(seed >> 56);
    if (dtype == NL_F32)
      trial_data(tensor)[i] = (float)value;
    else
      nl_write_doubles(data + i * nl_dtype_bytes(dtype), dtype, 1, &value, 1);
  }
  return tensor;
}

nl_tensor *trial_map(nl_shape shape) { return trial_tensor(map_type, shape, NL_CHANNELS_LAST); }
nl_tensor *trial_floats(nl_shape shape) { return trial_tensor(NL_F32, shape, NL_CONTIGUOUS); }
nl_tensor *trial_statistics(int64_t channels) { return trial_tensor(NL_F64, NL_SHAPE(2, channels), NL_CONTIGUOUS); }

nl_dtype trial_map_type(void) { return map_type; }

void trial_add(const nl_tensor *tensor, int64_t index, double amount) {
  double value;
  nl_read_doubles(&value, nl_element_at(tensor, index), tensor->dtype, 1, 1);
  value += amount;
  nl_write_doubles(nl_element_at(tensor, index), tensor->dtype, 1, &value, 1);
}

void trial_result(const nl_tensor *tensor) {
  bool is_statistics = tensor->dtype == NL_F64;
  for (int row = 0; row < (is_statistics ? 2 : 1); row++) {
    nl_tensor part = is_statistics ? nl_tensor_select(tensor, 0, row) : *tensor;
    results.tensor[results.count++] = nl_tensor_share(&part);
  }
}

static bool have_same_bits(const nl_tensor *a, const nl_tensor *b) {
  return memcmp(nl_tensor_data(a), nl_tensor_data(b), nl_tensor_count(a) * nl_dtype_bytes(a->dtype)) == 0;
}

void trial_assert_same_bits(const nl_tensor *a, const nl_tensor *b) { assert_true(have_same_bits(a, b)); }

static double relative_error(const nl_tensor *got, const nl_tensor *wanted) {
  enum { ROW = 256 };
  double error = 0, norm = 0, a[ROW], b[ROW];
  for (int64_t start = 0, count = nl_tensor_count(got); start < count; start += ROW) {
    int64_t length = nl_min(ROW, count - start), skipped = start * (int64_t)nl_dtype_bytes(got->dtype);
    nl_read_doubles(a, (char *)nl_tensor_data(got) + skipped, got->dtype, 1, length);
    nl_read_doubles(b, (char *)nl_tensor_data(wanted) + skipped, got->dtype, 1, length);
    for (int64_t i = 0; i < length; i++) {
      if (!isfinite(b[i]) && (isnan(b[i]) ? isnan(a[i]) : a[i] == b[i])) continue;
      error += (a[i] - b[i]) * (a[i] - b[i]);
      norm += b[i] * b[i];
    }
  }
  return error == 0 ? 0 : sqrt(error / norm);
}

static tensor_list results_of(trial_case *run, const void *parameters, const nl_kernels *kernels, int threads) {
  nl_pool_set_threads(threads);
  results.count = 0;
  trial_release();
  run(kernels, parameters);
  trial_release();
  assert_true(results.count > 0);
  return results;
}

void trial_run_in(nl_dtype dtype, trial_case *run, const void *parameters, int number) {
#if defined NL_EMULATED || defined __SANITIZE_ADDRESS__ /* where each run is slow */
  static const int thread_counts[] = {3};
#else
  static const int thread_counts[] = {2, 3, 16};
#endif
  double tolerance = dtype == NL_BF16 ? 0x1p-7 : dtype == NL_F16 ? 0x1p-11 : 1e-5;
  int first_count = dtype == NL_F32 ? 0 : NL_COUNT_OF(thread_counts) - 1;
  const char *type = nl_dtype_name(dtype);
  map_type = dtype;
  trial_release();
  size_t in_use = nl_memory_used().in_use;
  tensor_list wanted = results_of(run, parameters, nl_reference_kernels(), 2);
  for (int isa = 0; isa < NL_ISA_COUNT; isa++) {
    const nl_kernels *kernels = nl_cpu_kernels(isa);
    if (!kernels) continue;
    tensor_list alone = results_of(run, parameters, kernels, 1);
    for (int r = 0; r < wanted.count; r++) {
      double error = relative_error(&alone.tensor[r], &wanted.tensor[r]);
      /* Sums may be taken before or after rounding, and their terms cancel while the terms' errors do not. */
      bool is_rounded_sum = dtype != NL_F32 && wanted.tensor[r].dtype == NL_F64;
      if (!(error <= (is_rounded_sum ? 4 : 1) * tolerance))
        fail_msg("%s case %d, result %d: %s is off by %g", type, number, r, kernels->name, error);
    }
    for (int t = first_count; t < NL_COUNT_OF(thread_counts); t++) {
      tensor_list shared = results_of(run, parameters, kernels, thread_counts[t]);
      for (int r = 0; r < wanted.count; r++)
        if (!have_same_bits(&shared.tensor[r], &alone.tensor[r]))
          fail_msg("%s case %d, result %d: %s differs at %d threads", type, number, r, kernels->name, thread_counts[t]);
      release_list(&shared);
    }
    release_list(&alone);
  }
  release_list(&wanted);
  assert_int_equal(nl_memory_used().in_use, in_use);
  map_type = NL_F32;
}

void trial_run(trial_case *run, const void *parameters, int number) { trial_run_in(NL_F32, run, parameters, number); }

void trial_run_types(trial_case *run, const void *parameters, int number) {
  for (nl_dtype dtype = NL_F16; dtype <= NL_F32; dtype++) trial_run_in(dtype, run, parameters, number);
}
