#include "graph/op.h"
#include "graph/ops.h"
#include "graph/ops/fusion.h"
#include <math.h>

static nl_node *negative(nl_record *r, nl_node *x) { return nl_unary(r, NL_NEG, x); }
static nl_node *square(nl_record *r, nl_node *x) { return nl_mul(r, x, x); }
static nl_node *one_minus(nl_record *r, nl_node *x) { return nl_sub(r, nl_number(r, x, 1), x); }
static nl_node *is_zero(nl_record *r, nl_node *x) { return nl_binary(r, NL_EQ, x, nl_number(r, x, 0)); }

static nl_node *typed_binary(nl_record *r, nl_binary_op op, nl_node *a, nl_node *b, nl_dtype dtype);

static nl_status run_unary(const nl_step *s) {
  return s->kernels->unary(s->main->attr.kind, &s->out, nl_operand_value(s, 0));
}

static nl_node *unary_gradient(nl_record *r, nl_unary_op op, nl_node *x, nl_node *y, nl_node *g) {
  switch (op) {
  case NL_NEG: return negative(r, g);
  case NL_ABS: return nl_mul(r, g, nl_unary(r, NL_SIGN, x));
  case NL_EXP: return nl_mul(r, g, y);
  case NL_LOG: return nl_div(r, g, x);
  case NL_LOG1P: return nl_div(r, g, nl_offset(r, x, 1));
  case NL_SQRT: return nl_div(r, g, nl_scale(r, y, 2));
  case NL_RSQRT: return nl_mul(r, g, nl_scale(r, nl_mul(r, y, square(r, y)), -0.5));
  case NL_SIN: return nl_mul(r, g, nl_unary(r, NL_COS, x));
  case NL_COS: return nl_mul(r, g, negative(r, nl_unary(r, NL_SIN, x)));
  case NL_TANH: return nl_mul(r, g, one_minus(r, square(r, y)));
  case NL_SIGMOID: return nl_mul(r, g, nl_mul(r, y, one_minus(r, y)));
  case NL_ERF: return nl_mul(r, g, nl_scale(r, nl_unary(r, NL_EXP, negative(r, square(r, x))), M_2_SQRTPI));
  case NL_TAN: return nl_mul(r, g, nl_offset(r, square(r, y), 1));
  case NL_ASIN: return nl_mul(r, g, nl_unary(r, NL_RSQRT, one_minus(r, square(r, x))));
  case NL_ACOS: return negative(r, unary_gradient(r, NL_ASIN, x, y, g));
  case NL_ATAN: return nl_div(r, g, nl_offset(r, square(r, x), 1));
  case NL_SINH: return nl_mul(r, g, nl_unary(r, NL_COSH, x));
  case NL_COSH: return nl_mul(r, g, nl_unary(r, NL_SINH, x));
  default: return nl_zeros_like(r, x); /* a step function */
  }
}

static void derive_unary(nl_record *r, nl_node *node, nl_node *g) {
  nl_add_gradient(r, node->inputs[0], unary_gradient(r, node->attr.kind, node->inputs[0], node, g));
}

static const nl_op unary_op = {.name = "unary op",
                               .run = run_unary,
                               .layout = NL_RESULT_LIKE_OPERANDS,
                               .elementwise = true,
                               .derive = derive_unary};

/* Their results, or their slopes, soon leave the range of half. */
static bool needs_range(nl_unary_op op) { return op == NL_EXP || op == NL_LOG || op == NL_LOG1P || op == NL_RSQRT; }

nl_node *nl_unary(nl_record *r, nl_unary_op op, nl_node *x) {
  if (op >= NL_EXP) x = nl_autocasts(r) && needs_range(op) ? nl_widened(r, x) : nl_as_float(r, x);
  return nl_add_node(r, &unary_op, x->dtype, x->shape, (nl_attributes){.kind = op}, 1, &x);
}

static void lower_binary(nl_step *step) {
  const nl_node *node = step->main;
  if (nl_is_sum(node) && nl_lower_sum(step, node)) return;
  for (int i = 0; i < 2; i++) nl_read_operand(step, (nl_operand){.node = node->inputs[i], .reusable = true});
}

static nl_status run_binary(const nl_step *s) {
  return s->kernels->binary(s->main->attr.kind, &s->out, nl_operand_value(s, 0), nl_operand_value(s, 1));
}

/* A tie shares the gradient. */
static nl_node *extreme_gradient(nl_record *r, nl_binary_op loses, nl_node *x, nl_node *other, nl_node *g) {
  nl_node *share = nl_where(r, nl_binary(r, NL_EQ, x, other), nl_scale(r, g, 0.5), g);
  return nl_where(r, nl_binary(r, loses, x, other), nl_number(r, g, 0), share);
}

static nl_node *first_gradient(nl_record *r, nl_binary_op op, nl_node *a, nl_node *b, nl_node *g) {
  switch (op) {
  case NL_MUL:
  case NL_DIV: return typed_binary(r, op, g, b, g->dtype);
  case NL_MAXIMUM: return extreme_gradient(r, NL_LT, a, b, g);
  case NL_MINIMUM: return extreme_gradient(r, NL_GT, a, b, g);
  case NL_POW: {
    nl_node *slope = nl_mul(r, b, nl_binary(r, NL_POW, a, nl_offset(r, b, -1)));
    return nl_where(r, is_zero(r, b), nl_number(r, g, 0), nl_mul(r, g, slope));
  }
  default: return g;
  }
}

static nl_node *second_gradient(nl_record *r, nl_binary_op op, nl_node *a, nl_node *b, nl_node *y, nl_node *g) {
  switch (op) {
  case NL_SUB: return negative(r, g);
  case NL_DIV: return negative(r, nl_mul(r, g, nl_div(r, y, b)));
  case NL_REMAINDER: return negative(r, nl_mul(r, g, nl_unary(r, NL_FLOOR, nl_div(r, a, b))));
  case NL_POW:
    return nl_where(r, is_zero(r, a), nl_number(r, g, 0), nl_mul(r, g, nl_mul(r, y, nl_unary(r, NL_LOG, a))));
  default: return first_gradient(r, op, b, a, g); /* symmetric */
  }
}

static void derive_binary(nl_record *r, nl_node *node, nl_node *g) {
  nl_node *a = node->inputs[0], *b = node->inputs[1];
  nl_add_gradient(r, a, first_gradient(r, node->attr.kind, a, b, g));
  nl_add_gradient(r, b, second_gradient(r, node->attr.kind, a, b, node, g));
}

static const nl_op binary_op = {.name = "binary op",
                                .lower = lower_binary,
                                .run = run_binary,
                                .layout = NL_RESULT_LIKE_OPERANDS,
                                .elementwise = true,
                                .derive = derive_binary};

bool nl_is_sum(const nl_node *node) {
  return node->op == &binary_op && node->attr.kind == NL_ADD && node->inputs[0]->dtype == node->dtype &&
         node->inputs[1]->dtype == node->dtype;
}

static nl_shape common_shape(nl_record *r, nl_shape a, nl_shape b) {
  nl_shape both;
  if (!nl_shape_broadcast(&both, a, b))
    nl_reject(r, "sizes %s and %s do not match", nl_shape_text(a).text, nl_shape_text(b).text);
  return both;
}

static bool is_broadcast_over_16_bits(const nl_node *x, const nl_node *other) {
  return x->dtype == NL_F32 && nl_dtype_is_16_bit(other->dtype) &&
         nl_shape_count(x->shape) < nl_shape_count(other->shape);
}

/* As in PyTorch, a single number does not widen a floating-point tensor. Under autocast nor does any smaller float
 * tensor, such as a scale for each channel. */
static nl_dtype common_type(const nl_record *r, const nl_node *a, const nl_node *b) {
  if (nl_autocasts(r) && is_broadcast_over_16_bits(a, b)) return b->dtype;
  if (nl_autocasts(r) && is_broadcast_over_16_bits(b, a)) return a->dtype;
  const nl_node *sized = a->shape.rank > 0 ? a : b;
  bool one_is_single = (a->shape.rank == 0) != (b->shape.rank == 0);
  return one_is_single && nl_dtype_is_float(sized->dtype) ? sized->dtype : nl_dtype_promote(a->dtype, b->dtype);
}

static nl_node *conform(nl_record *r, nl_node *x, nl_dtype dtype, nl_shape shape) {
  return nl_expand(r, nl_cast(r, x, dtype), shape);
}

/* The kernel reads float and the 16-bit types as they are, so only a comparison rounds its operands first. */
static nl_dtype operand_type(nl_binary_op op, const nl_node *x, nl_dtype dtype) {
  if (op >= NL_EQ || nl_dtype_wide(dtype) != NL_F32 || !nl_dtype_is_float(x->dtype)) return dtype;
  return x->dtype == NL_F64 ? NL_F32 : x->dtype;
}

static nl_node *typed_binary(nl_record *r, nl_binary_op op, nl_node *a, nl_node *b, nl_dtype dtype) {
  nl_shape shape = common_shape(r, a->shape, b->shape);
  a = conform(r, a, operand_type(op, a, dtype), shape);
  b = conform(r, b, operand_type(op, b, dtype), shape);
  return nl_add_node(r, &binary_op, op >= NL_EQ ? NL_U8 : dtype, shape, (nl_attributes){.kind = op}, NL_INPUTS(a, b));
}

nl_node *nl_binary(nl_record *r, nl_binary_op op, nl_node *a, nl_node *b) {
  nl_dtype dtype = common_type(r, a, b);
  return typed_binary(r, op, a, b, op == NL_POW && nl_autocasts(r) ? nl_dtype_wide(dtype) : dtype);
}

static nl_status run_where(const nl_step *s) {
  return s->kernels->where(&s->out, nl_operand_value(s, 0), nl_operand_value(s, 1), nl_operand_value(s, 2));
}

static void derive_where(nl_record *r, nl_node *node, nl_node *g) {
  nl_add_gradient(r, node->inputs[1], nl_masked(r, node->inputs[0], g));
  nl_add_gradient(r, node->inputs[2], nl_where(r, node->inputs[0], nl_number(r, g, 0), g));
}

static const nl_op where_op = {
    .name = "where", .run = run_where, .layout = NL_RESULT_LIKE_OPERANDS, .elementwise = true, .derive = derive_where};

nl_node *nl_where(nl_record *r, nl_node *mask, nl_node *a, nl_node *b) {
  if (mask->dtype != NL_U8) return nl_reject(r, "a mask must be a byte tensor, not %s", nl_dtype_name(mask->dtype));
  nl_shape shape = common_shape(r, mask->shape, common_shape(r, a->shape, b->shape));
  nl_dtype dtype = common_type(r, a, b);
  mask = nl_expand(r, mask, shape);
  a = conform(r, a, dtype, shape);
  b = conform(r, b, dtype, shape);
  return nl_add_node(r, &where_op, dtype, shape, NL_NO_ATTRIBUTES, NL_INPUTS(mask, a, b));
}

nl_node *nl_clamp(nl_record *r, nl_node *x, nl_node *low, nl_node *high) {
  if (low) x = nl_where(r, nl_binary(r, NL_LT, x, low), low, x);
  if (high) x = nl_where(r, nl_binary(r, NL_GT, x, high), high, x);
  return x;
}
