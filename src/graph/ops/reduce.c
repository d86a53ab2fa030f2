#include "graph/op.h"
#include "graph/ops.h"
#include <math.h>

static nl_status run_reduce(const nl_step *s) {
  return s->kernels->reduce(s->main->attr.kind, &s->out, nl_operand_value(s, 0));
}

/* The dimensions along which `small` was, or would be, broadcast to `large`. */
static unsigned broadcast_dims(nl_shape small, nl_shape large) {
  unsigned dims = 0;
  for (int d = 0, source = small.rank - large.rank; d < large.rank; d++, source++)
    if (source < 0 || small.size[source] != large.size[d]) dims |= NL_DIM(d);
  return dims;
}

/* The product of the others, which dividing alone would not give for a zero. */
static nl_node *product_slope(nl_record *r, nl_node *x, unsigned dims) {
  nl_node *is_zero = nl_binary(r, NL_EQ, x, nl_number(r, x, 0));
  nl_node *nonzero = nl_where(r, is_zero, nl_number(r, x, 1), x);
  nl_node *only_zero = nl_binary(r, NL_EQ, nl_sum(r, is_zero, dims), is_zero);
  return nl_masked(r, only_zero, nl_div(r, nl_reduce(r, NL_PRODUCT, nonzero, dims), nonzero));
}

static void derive_reduce(nl_record *r, nl_node *node, nl_node *g) {
  nl_node *x = node->inputs[0];
  unsigned dims = broadcast_dims(node->shape, x->shape);
  if (node->attr.kind == NL_PRODUCT) {
    g = nl_mul(r, g, product_slope(r, x, dims));
  } else if (node->attr.kind != NL_SUM) {
    nl_node *ties = nl_binary(r, NL_EQ, x, node);
    g = nl_masked(r, ties, nl_div(r, g, nl_sum(r, ties, dims)));
  }
  nl_add_gradient(r, x, nl_expand(r, nl_cast(r, g, x->dtype), x->shape));
}

static const nl_op reduce_op = {.name = "reduce", .run = run_reduce, .derive = derive_reduce};

static double reduced_count(const nl_node *x, unsigned dims) {
  double count = 1;
  for (int d = 0; d < x->shape.rank; d++)
    if (dims & NL_DIM(d)) count *= (double)x->shape.size[d];
  return count;
}

nl_node *nl_reduce(nl_record *r, nl_reduce_op op, nl_node *x, unsigned dims) {
  bool extreme = op == NL_LARGEST || op == NL_SMALLEST;
  if (extreme && reduced_count(x, dims) == 0) return nl_reject(r, "an empty tensor has no largest or smallest element");
  nl_shape shape = x->shape;
  for (int d = 0; d < shape.rank; d++)
    if (dims & NL_DIM(d)) shape.size[d] = 1;
  nl_dtype dtype = extreme ? x->dtype : nl_dtype_is_float(x->dtype) ? nl_dtype_wide(x->dtype) : NL_I64;
  return nl_add_node(r, &reduce_op, dtype, shape, (nl_attributes){.kind = op}, 1, &x);
}

nl_node *nl_sum(nl_record *r, nl_node *x, unsigned dims) { return nl_reduce(r, NL_SUM, x, dims); }

static nl_node *sum_over(nl_record *r, nl_node *x, unsigned dims, double divisor) {
  nl_node *sum = nl_as_float(r, nl_sum(r, x, dims));
  return nl_div(r, sum, nl_number(r, sum, divisor));
}

nl_node *nl_mean(nl_record *r, nl_node *x, unsigned dims) { return sum_over(r, x, dims, reduced_count(x, dims)); }

nl_node *nl_variance(nl_record *r, nl_node *x, unsigned dims, bool biased) {
  if (nl_dtype_is_16_bit(x->dtype)) x = nl_widened(r, x);
  nl_node *deviation = nl_sub(r, x, nl_mean(r, x, dims));
  return sum_over(r, nl_mul(r, deviation, deviation), dims, fmax(0, reduced_count(x, dims) - !biased));
}

static nl_node *is_nonzero(nl_record *r, nl_node *x) { return nl_binary(r, NL_NE, x, nl_number(r, x, 0)); }
/* The same values, but no gradient passes a 0, where a power below 1 is infinitely steep. */
static nl_node *flat_at_zero(nl_record *r, nl_node *x) { return nl_masked(r, is_nonzero(r, x), x); }

nl_node *nl_root(nl_record *r, nl_node *x, double p) {
  x = flat_at_zero(r, x);
  return p == 2 ? nl_unary(r, NL_SQRT, x) : nl_binary(r, NL_POW, x, nl_number(r, x, 1 / p));
}

nl_node *nl_norm(nl_record *r, nl_node *x, double p, unsigned dims) {
  x = nl_widened(r, x);
  if (p == 0) return nl_cast(r, nl_sum(r, is_nonzero(r, x), dims), x->dtype);
  if (p < 1) x = flat_at_zero(r, x);
  if (isinf(p)) return nl_reduce(r, p > 0 ? NL_LARGEST : NL_SMALLEST, nl_unary(r, NL_ABS, x), dims);
  nl_node *powers = p == 2 ? nl_mul(r, x, x) : nl_binary(r, NL_POW, nl_unary(r, NL_ABS, x), nl_number(r, x, p));
  return nl_root(r, nl_sum(r, powers, dims), p);
}

nl_node *nl_sum_to(nl_record *r, nl_node *x, nl_shape shape) {
  return nl_reshape(r, nl_sum(r, x, broadcast_dims(shape, x->shape)), shape);
}
