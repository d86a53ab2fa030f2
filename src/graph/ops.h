/* ops.h: the builders of every op. Dimensions count from 0 and are the caller's to check; sizes and types are checked
 * here. A builder with nothing to do returns its input. Index tensors count from 1. */
#ifndef NL_OPS_H
#define NL_OPS_H
#include "graph/record.h"

/* ops/views.c */
nl_node *nl_identity(nl_record *r, nl_node *x); /* always a new node */
nl_node *nl_detach(nl_record *r, nl_node *x);   /* stops gradients */
nl_node *nl_narrow(nl_record *r, nl_node *x, int dim, int64_t start, int64_t length);
nl_node *nl_select(nl_record *r, nl_node *x, int dim, int64_t index);
nl_node *nl_permute(nl_record *r, nl_node *x, const int *order);
nl_node *nl_transpose(nl_record *r, nl_node *x, int first, int second);
nl_node *nl_expand(nl_record *r, nl_node *x, nl_shape shape);
nl_node *nl_reshape(nl_record *r, nl_node *x, nl_shape shape);
nl_node *nl_unsqueeze(nl_record *r, nl_node *x, int dim);
/* What `view` shows of its storage, taken from `flat`, which stands for that whole storage. */
nl_node *nl_strided(nl_record *r, nl_node *flat, const nl_tensor *view);

/* ops/copies.c */
nl_node *nl_copy(nl_record *r, nl_node *x, nl_dtype dtype); /* always a new buffer */
nl_node *nl_cast(nl_record *r, nl_node *x, nl_dtype dtype);
nl_node *nl_as_float(nl_record *r, nl_node *x);                 /* integers become float */
nl_node *nl_widened(nl_record *r, nl_node *x);                  /* so do the 16-bit types */
nl_node *nl_cast_map(nl_record *r, nl_node *x, nl_dtype dtype); /* and makes it channels-last in the same pass */
nl_node *nl_zeros_like(nl_record *r, const nl_node *x);
nl_node *nl_cat(nl_record *r, nl_node *const *parts, int count, int dim);
/* A copy of `base` in which the part that the node `view` would view is `value`. */
nl_node *nl_replace_part(nl_record *r, nl_node *base, const nl_node *view, nl_node *value);
nl_node *nl_target(nl_record *r, const nl_tensor *target); /* a live leaf that may be written */
/* An effect: running it writes `value`, converted and broadcast, into `target`. */
nl_node *nl_assign(nl_record *r, const nl_tensor *target, nl_node *value);
nl_node *nl_random(nl_record *r, nl_dtype dtype, nl_shape shape, nl_distribution distribution);

/* ops/elementwise.c: operands broadcast, and their types promote. */
nl_node *nl_unary(nl_record *r, nl_unary_op op, nl_node *x);
nl_node *nl_binary(nl_record *r, nl_binary_op op, nl_node *a, nl_node *b);
nl_node *nl_where(nl_record *r, nl_node *mask, nl_node *a, nl_node *b);
nl_node *nl_clamp(nl_record *r, nl_node *x, nl_node *low, nl_node *high); /* either bound may be NULL */

/* The type of a number beside `like`. It is not rounded to 16 bits, unless that would make the result float. */
static inline nl_dtype nl_number_type(const nl_node *like) {
  return like->shape.rank > 0 ? nl_dtype_wide(like->dtype) : like->dtype;
}
static inline nl_node *nl_number(nl_record *r, const nl_node *like, double value) {
  return nl_constant(r, nl_number_type(like), nl_real(value));
}
static inline nl_node *nl_add(nl_record *r, nl_node *a, nl_node *b) { return nl_binary(r, NL_ADD, a, b); }
static inline nl_node *nl_sub(nl_record *r, nl_node *a, nl_node *b) { return nl_binary(r, NL_SUB, a, b); }
static inline nl_node *nl_mul(nl_record *r, nl_node *a, nl_node *b) { return nl_binary(r, NL_MUL, a, b); }
static inline nl_node *nl_div(nl_record *r, nl_node *a, nl_node *b) { return nl_binary(r, NL_DIV, a, b); }
static inline nl_node *nl_scale(nl_record *r, nl_node *x, double by) { return nl_mul(r, x, nl_number(r, x, by)); }
static inline nl_node *nl_offset(nl_record *r, nl_node *x, double by) { return nl_add(r, x, nl_number(r, x, by)); }
/* x where `mask` holds, and 0 elsewhere. */
static inline nl_node *nl_masked(nl_record *r, nl_node *mask, nl_node *x) {
  return nl_where(r, mask, x, nl_number(r, x, 0));
}

/* ops/reduce.c: `dims` has a bit for each dimension to reduce, and those keep size 1. Of a 16-bit type, all
 * but the extremes are float, as are nl_cumsum, nl_log_softmax and nl_matmul. */
#define NL_DIM(dim) (1U << (dim))
#define NL_ALL_DIMS (~0U)
nl_node *nl_reduce(nl_record *r, nl_reduce_op op, nl_node *x, unsigned dims);
nl_node *nl_sum(nl_record *r, nl_node *x, unsigned dims);
nl_node *nl_mean(nl_record *r, nl_node *x, unsigned dims);
nl_node *nl_variance(nl_record *r, nl_node *x, unsigned dims, bool biased);
nl_node *nl_root(nl_record *r, nl_node *x, double p); /* with a slope of 0 at 0, as norms and deviations have */
nl_node *nl_norm(nl_record *r, nl_node *x, double p, unsigned dims);
nl_node *nl_sum_to(nl_record *r, nl_node *x, nl_shape shape); /* undoes a broadcast */

/* ops/lines.c */
nl_node *nl_rank(nl_record *r, nl_node *x, int dim, int64_t count, bool descending); /* the first `count` indices */
nl_node *nl_cumsum(nl_record *r, nl_node *x, int dim);
nl_node *nl_log_softmax(nl_record *r, nl_node *x, int dim);
nl_node *nl_gather(nl_record *r, nl_node *x, int dim, nl_node *index);
nl_node *nl_scatter(nl_record *r, nl_node *base, int dim, nl_node *index, nl_node *x, bool add);
/* A list of slices as the index that gathers them from, or scatters them to, a tensor shaped like `x`. */
nl_node *nl_slice_index(nl_record *r, const nl_node *x, int dim, nl_node *list);
nl_node *nl_range(nl_record *r, int64_t count); /* long: 1 to count */

/* ops/matmul.c */
nl_node *nl_matmul(nl_record *r, nl_node *a, nl_node *b);

/* ops/conv.c, ops/pool.c, ops/resize.c: on [N,C,H,W]. */
nl_node *nl_conv(nl_record *r, nl_node *x, nl_node *weight, nl_node *bias, nl_window window); /* bias may be NULL */
nl_node *nl_max_pool(nl_record *r, nl_node *x, nl_window window, bool round_up);
nl_node *nl_average_pool(nl_record *r, nl_node *x, nl_window window, bool round_up);
nl_node *nl_resize_bilinear(nl_record *r, nl_node *x, int64_t height, int64_t width, bool align_corners);

/* ops/transposed_conv.c: weight is [C, K/groups, R, S], and bias may be NULL. `extra` adds rows and columns at the end.
 */
nl_node *nl_transposed_conv(nl_record *r, nl_node *x, nl_node *weight, nl_node *bias, nl_window window,
                            const int extra[2]);

/* ops/edge_loss.c: double [2, NL_EDGE_CLASSES], each class's summed logistic loss and its count. The shapes may differ
 * in dimensions of size 1. */
nl_node *nl_edge_sums(nl_record *r, nl_node *logits, nl_node *classes);

/* ops/statistics.c: on [N,C,H,W]. Moments are double [2,C], mean and biased variance, and carry no gradient. */
nl_node *nl_moments(nl_record *r, nl_node *x);
nl_node *nl_moments_over_ranks(nl_record *r, nl_node *moments, nl_exchange exchange);
typedef struct {
  const nl_tensor *mean, *variance, *batches;
} nl_running;
nl_node *nl_running_moments(nl_record *r, const nl_running *running);
/* An effect: moves `running` towards `moments`, which are of so many values in each channel. */
nl_node *nl_track_moments(nl_record *r, nl_node *moments, const nl_running *running, double values, double momentum);

/* ops/normalize.c: weight and bias are [C] or NULL. */
nl_node *nl_normalize(nl_record *r, nl_node *x, nl_node *moments, nl_node *weight, nl_node *bias,
                      nl_norm_settings settings);

/* ops/activate.c: a clamp whose gradient is zero at its bounds too. ReLU is (0, INFINITY). */
nl_node *nl_activate(nl_record *r, nl_node *x, double low, double high);

/* ops/dropout.c: zeroes each element with chance p and scales the rest by 1 / (1 - p). The node holds its draws. */
nl_node *nl_dropout(nl_record *r, nl_node *x, double p, nl_rng *rng);

/* ops/calls.c */
nl_node *nl_average_over_ranks(nl_record *r, nl_node *x, nl_exchange exchange); /* weighted; every rank must run it */
nl_node *nl_notify(nl_record *r, nl_notice notice); /* calls back when its turn among the roots comes */

/* ops/foreign.c: a computation done outside the record, with a backward of its own. */
typedef struct nl_foreign nl_foreign;
struct nl_foreign {
  int input_count, output_count;
  /* `values` holds the inputs and then the outputs' gradients. It sets input_gradients, or leaves some zeroed. */
  nl_status (*backward)(nl_foreign *foreign, const nl_tensor *values, nl_error *err);
  nl_tensor *input_gradients; /* the maker's array, whose tensors the record releases as it takes them */
  nl_node **outputs;          /* the maker's array, which nl_foreign_call fills */
};
extern const nl_op nl_foreign_op;
/* Returns the node whose `gradient`, after nl_derive, is the call to backward. */
nl_node *nl_foreign_call(nl_record *r, nl_foreign *foreign, nl_node *const *inputs, const nl_tensor *outputs);

#endif
