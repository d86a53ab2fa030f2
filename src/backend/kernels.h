/* kernels.h: the kernel table, through which all arithmetic on tensors goes.
 *
 * Kernels trust their caller for shapes, types and index ranges, and fail only with NL_NO_MEMORY. Any tensor may be
 * empty unless stated. An output overlaps no input unless stated. Equal inputs give equal bits at any thread count.
 * Index tensors are long and count from 1, as in Lua. */
#ifndef NL_KERNELS_H
#define NL_KERNELS_H
#include "backend/maps.h"
#include "base/cpu.h"
#include "base/rng.h"

// clang-format off
typedef enum {
  NL_NEG, NL_ABS, NL_SIGN, NL_FLOOR, NL_CEIL, NL_ROUND, /* any type; NL_ROUND is half to even */
  NL_EXP, NL_LOG, NL_LOG1P, NL_SQRT, NL_RSQRT, NL_SIN, NL_COS, NL_TANH, NL_SIGMOID, NL_ERF, /* floating types */
  NL_TAN, NL_ASIN, NL_ACOS, NL_ATAN, NL_SINH, NL_COSH,
  NL_UNARY_COUNT
} nl_unary_op;

typedef enum {
  NL_ADD, NL_SUB, NL_MUL, NL_MAXIMUM, NL_MINIMUM, NL_POW, /* the extremes pass NaN on */
  NL_DIV, NL_REMAINDER, /* integers: truncated, and 0 for a divisor of 0. A remainder has the divisor's sign */
  NL_EQ, NL_NE, NL_LT, NL_LE, NL_GT, NL_GE, /* give bytes */
  NL_BINARY_COUNT
} nl_binary_op;
// clang-format on

typedef enum { NL_SUM, NL_PRODUCT, NL_LARGEST, NL_SMALLEST } nl_reduce_op;

typedef struct {
  enum { NL_UNIFORM, NL_NORMAL, NL_BERNOULLI, NL_INTEGERS } kind;
  double a, b; /* low and high; mean and deviation; chance of a 1; low and high inclusive */
  nl_rng rng;  /* element i, in logical order, takes draw i */
} nl_distribution;

enum { NL_BACKGROUND, NL_EDGE, NL_IGNORED, NL_EDGE_CLASSES };

/* An update reads each element of the gradient times `factor`, and then clamped to within `bound` of 0. NaN stays. */
typedef struct {
  double factor, bound;
} nl_clip;

/* PyTorch's formulas. */
typedef struct {
  double lr, momentum, dampening, weight_decay;
  bool nesterov;
  int64_t step; /* from 1. On step 1 the velocity is written without being read */
  nl_clip clip;
} nl_sgd_step;

typedef struct {
  double lr, beta1, beta2, eps, weight_decay;
  bool decoupled; /* AdamW: decay shrinks the weight and stays out of the moments */
  int64_t step;   /* from 1 */
  nl_clip clip;
} nl_adam_step;

typedef struct {
  const char *name;

  /* Element by element: one shape, any strides (0 broadcasts an input). `out` may be the very same view as an input.
   * Only `copy` converts, except that `binary` may mix float with the 16-bit types. `mask` is byte. */
  nl_status (*copy)(const nl_tensor *out, const nl_tensor *x);
  nl_status (*unary)(nl_unary_op op, const nl_tensor *out, const nl_tensor *x);
  nl_status (*binary)(nl_binary_op op, const nl_tensor *out, const nl_tensor *a, const nl_tensor *b);
  nl_status (*where)(const nl_tensor *out, const nl_tensor *mask, const nl_tensor *a, const nl_tensor *b);
  nl_status (*random)(const nl_tensor *out, const nl_distribution *distribution);

  /* `out` has x's rank, with size 1 where it reduces; it has x's type or its wide one, or is long for integers.
   * Any strides. */
  nl_status (*reduce)(nl_reduce_op op, const nl_tensor *out, const nl_tensor *x);

  /* Along one dimension, at any strides. `rank` writes the indices of the out->size[dim] smallest or largest elements
   * in order; NaN is largest, and ties keep their order. `scatter` runs in index order. */
  nl_status (*rank)(const nl_tensor *out, const nl_tensor *x, int dim, bool descending);
  nl_status (*cumsum)(const nl_tensor *out, const nl_tensor *x, int dim);
  nl_status (*log_softmax)(const nl_tensor *out, const nl_tensor *x, int dim);
  nl_status (*gather)(const nl_tensor *out, const nl_tensor *x, int dim, const nl_tensor *index);
  nl_status (*scatter)(const nl_tensor *out, const nl_tensor *x, int dim, const nl_tensor *index, bool add);

  /* out [M,N], contiguous, = a [M,K] times b [K,N], which have any strides. All float or all double. */
  nl_status (*matmul)(const nl_tensor *out, const nl_tensor *a, const nl_tensor *b);

  /* The logistic loss, on contiguous tensors of one length and floating type. `sums` is double
   * [2, NL_EDGE_CLASSES]: each class's summed loss, and its count. A pixel that is ignored or in no class has no loss.
   * The gradient is that of the losses times `weights`, double [NL_EDGE_CLASSES]. */
  nl_status (*edge_loss)(const nl_tensor *sums, const nl_tensor *logits, const nl_tensor *classes);
  nl_status (*edge_loss_grad)(const nl_tensor *gradient, const nl_tensor *logits, const nl_tensor *classes,
                              const nl_tensor *weights);

  /* The rest of the kernels on maps follow maps.h. Each overwrites its outputs. */

  /* Cross-correlation. weight and dweight are contiguous [K, C/groups, R, S]. */
  nl_status (*conv)(const nl_store *y, const nl_load *x, const nl_tensor *weight, const nl_window *window);
  nl_status (*conv_grad_input)(const nl_gate_grad *dx, const nl_normalize_grad *dy, const nl_tensor *weight,
                               const nl_window *window);
  nl_status (*conv_grad_weight)(const nl_tensor *dweight, const nl_normalize_grad *dy, const nl_load *x,
                                const nl_window *window);

  /* Those two at once, which may round differently. */
  nl_status (*conv_grads)(const nl_gate_grad *dx, const nl_tensor *dweight, const nl_normalize_grad *dy,
                          const nl_load *x, const nl_tensor *weight, const nl_window *window);

  /* `taps`, which may be NULL in max_pool, is a byte or int map shaped like y: the winner's place in its window, as
   * row * kernel[1] + column. The first of equal elements wins, and NaN beats every number. */
  nl_status (*max_pool)(const nl_tensor *y, const nl_tensor *taps, const nl_load *x, const nl_window *window);
  nl_status (*max_pool_grad)(const nl_tensor *dx, const nl_tensor *dy, const nl_tensor *taps, const nl_window *window);
  nl_status (*average_pool)(const nl_tensor *y, const nl_load *x, const nl_window *window);
  nl_status (*average_pool_grad)(const nl_tensor *dx, const nl_tensor *dy, const nl_window *window);

  /* Blends as nl_blend_at says, to the output's height and width. */
  nl_status (*resize_bilinear)(const nl_tensor *y, const nl_tensor *x, bool align_corners);
  nl_status (*resize_bilinear_grad)(const nl_tensor *dx, const nl_tensor *dy, bool align_corners);

  /* y = x / survival->a where that Bernoulli distribution gives 1, and 0 elsewhere. y may be x. */
  nl_status (*dropout)(const nl_tensor *y, const nl_tensor *x, const nl_distribution *survival);

  /* The moments of x, as in nl_store. */
  nl_status (*moments)(const nl_tensor *moments, const nl_tensor *x);
  /* y = activation(a + b), or activation(a) if b is NULL. y may be the map of a or b. This is normalisation, the
   * residual sum and ReLU, in any combination, with the bits that running them apart gives. */
  nl_status (*combine)(const nl_tensor *y, const nl_load *a, const nl_load *b, nl_activation activation);
  /* The two passes of its gradient. */
  nl_status (*gate_grad)(const nl_gate_grad *pass);
  nl_status (*normalize_grad)(const nl_normalize_grad *pass);

  /* `out` is one double, and x is contiguous and floating. The squares are doubles too, so that of a narrower type the
   * sum is finite exactly when every element is. */
  nl_status (*sum_of_squares)(const nl_tensor *out, const nl_tensor *x);
  /* In place, on contiguous tensors of one floating type. `velocity` is NULL when there is no momentum. */
  nl_status (*sgd)(const nl_tensor *x, const nl_tensor *grad, const nl_tensor *velocity, const nl_sgd_step *step);
  nl_status (*adam)(const nl_tensor *x, const nl_tensor *grad, const nl_tensor *mean, const nl_tensor *square,
                    const nl_adam_step *step);
} nl_kernels;

/* Plain loops that compute in double (integers in 64 bits) and take every type: the oracle for the others. */
const nl_kernels *nl_reference_kernels(void);
/* The vector kernels of one instruction set, or NULL if the build or the processor lacks it. They take float and the
 * 16-bit types where nl_kernels_for would choose them, and hand what they have no fast form of to the reference. */
const nl_kernels *nl_cpu_kernels(nl_isa isa);

/* Chooses those vector kernels: by `name` ("avx512", "avx2", "baseline" or "reference"), or the widest set that the
 * processor has if it is NULL or empty. That is also what a program gets that never calls this. */
nl_status nl_kernels_choose(const char *name, nl_error *err);
/* Which algorithm the vector kernels convolve with, where there is a choice. */
typedef enum { NL_CHEAPEST_ALGORITHM, NL_DIRECT, NL_WINOGRAD, NL_FFT, NL_CONV_ALGORITHM_END } nl_conv_algorithm;
/* By `name`: "direct", "winograd" or "fft". NULL or empty leaves it to the shapes, as it is at the start. */
nl_status nl_conv_algorithm_choose(const char *name, nl_error *err);
nl_conv_algorithm nl_conv_algorithm_chosen(void);

/* The table for a kernel whose output is `out`. For one that gives sums or moments, pass what it reads. */
const nl_kernels *nl_kernels_for(const nl_tensor *out);

#endif
