/* kernels_trial.h: runs one case on the reference, then on each instruction set at several thread counts. */
#ifndef NL_KERNELS_TRIAL_H
#define NL_KERNELS_TRIAL_H
#include "backend/kernels.h"
#include "base/arith.h"
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

/* Makes its inputs with the functions below, which give each run the same ones, and names its results. */
typedef void trial_case(const nl_kernels *kernels, const void *parameters);

/* Fails unless each set's results are within 1e-5 of the reference's, are not finite in the same places, and have
 * the same bits at 1, 2, 3 and 16 threads. `number` is for the message. */
void trial_run(trial_case *run, const void *parameters, int number);
/* The same with trial_map giving `dtype`, and for a 16-bit type at 1 and 16 threads. Half may be off by its largest
 * rounding error, 2^-11. Bfloat16 may be off by twice its own, 2^-7, since dot products round their factors too. */
void trial_run_in(nl_dtype dtype, trial_case *run, const void *parameters, int number);
/* In half, bfloat16 and float. */
void trial_run_types(trial_case *run, const void *parameters, int number);
nl_dtype trial_map_type(void);

#define TRIAL_RUN_EACH(run, cases)                                                                                     \
  for (int i = 0; i < NL_COUNT_OF(cases); i++) trial_run(run, &(cases)[i], i)
#define TRIAL_RUN_EACH_IN_TYPES(run, cases)                                                                            \
  for (int i = 0; i < NL_COUNT_OF(cases); i++) trial_run_types(run, &(cases)[i], i)

/* Uniform in [-1, 1), or in 0 to 255 for integers. These last until the trial ends, or until trial_release. */
nl_tensor *trial_tensor(nl_dtype dtype, nl_shape shape, nl_layout layout);
nl_tensor *trial_map(nl_shape shape);
nl_tensor *trial_floats(nl_shape shape);
nl_tensor *trial_statistics(int64_t channels);
void trial_release(void);

static inline float *trial_data(const nl_tensor *tensor) { return nl_tensor_data(tensor); }
/* To an element of a dense tensor of any type, counted in the order of memory. */
void trial_add(const nl_tensor *tensor, int64_t index, double amount);

/* `tensor` is dense. Each row of statistics is judged on its own. */
void trial_result(const nl_tensor *tensor);
void trial_assert_same_bits(const nl_tensor *a, const nl_tensor *b);

#define TRIAL_OK(call) assert_int_equal(call, NL_OK)
#define TRIAL_RELU ((nl_activation){true, 0, INFINITY})

#endif
