/* Normalisation per channel. Its work on vectors of channels is done by ordinary ops, in double, which leaves the
 * kernels one multiply-add for each element of a map. */
#include "graph/ops.h"
#include "graph/ops/fusion.h"
#include "graph/ops/window.h"

enum { X, AFFINE, MOMENTS, WEIGHT, BIAS }; /* a normalising node's inputs */

static nl_node *row(nl_record *r, nl_node *rows, int index) { return nl_narrow(r, rows, 0, index, 1); }

static nl_node *inverse_deviation(nl_record *r, nl_node *moments, double eps) {
  return nl_unary(r, NL_RSQRT, nl_offset(r, row(r, moments, 1), eps));
}

static void lower_moments(nl_step *step) { nl_read_operand(step, nl_as_map(step->main->inputs[0])); }

static nl_status run_moments(const nl_step *s) {
  const nl_tensor *x = nl_operand_value(s, 0);
  return nl_kernels_for(x)->moments(&s->out, x);
}

const nl_op nl_moments_op = {.name = "moments", .lower = lower_moments, .run = run_moments};

/* A node for two numbers per channel of `x`, which the kernel that writes `x` may gather. */
static nl_node *add_statistics(nl_record *r, const nl_op *op, int count, nl_node *const *inputs) {
  nl_node *x = inputs[0];
  nl_node *statistics = nl_add_node(r, op, NL_F64, NL_SHAPE(2, x->shape.size[1]), NL_NO_ATTRIBUTES, count, inputs);
  if (r->status == NL_OK && !x->companion) x->companion = statistics;
  return statistics;
}

nl_node *nl_moments(nl_record *r, nl_node *x) {
  nl_check_map(r, x);
  return add_statistics(r, &nl_moments_op, 1, &x);
}

nl_node *nl_moments_over_ranks(nl_record *r, nl_node *moments, nl_exchange exchange) {
  nl_node *mean = row(r, moments, 0), *square = nl_add(r, row(r, moments, 1), nl_mul(r, mean, mean));
  nl_node *all = nl_average_over_ranks(r, nl_cat(r, (nl_node *[]){mean, square}, 2, 0), exchange);
  mean = row(r, all, 0);
  nl_node *variance = nl_clamp(r, nl_sub(r, row(r, all, 1), nl_mul(r, mean, mean)), nl_number(r, all, 0), NULL);
  return nl_cat(r, (nl_node *[]){mean, variance}, 2, 0);
}

/* Inputs: the gradient, x, and a matrix with a row for each per-channel term. */
static void lower_gradient_pass(nl_step *step) {
  nl_read_operand(step, nl_as_spare_map(step->main->inputs[0]));
  nl_read_operand(step, nl_as_map(step->main->inputs[1]));
  nl_read_operand(step, nl_as_contiguous(step->main->inputs[2]));
}

static nl_status run_gradient_sums(const nl_step *s) {
  nl_gate_grad pass = {
      .dy = nl_operand_value(s, 0), .sums = &s->out, .x = nl_operand_value(s, 1), .moments = nl_operand_value(s, 2)};
  return nl_kernels_for(pass.dy)->gate_grad(&pass);
}

const nl_op nl_gradient_sums_op = {
    .name = "normalisation's gradient sums", .lower = lower_gradient_pass, .run = run_gradient_sums};

static nl_status run_grad_input(const nl_step *s) {
  return s->kernels->normalize_grad(
      &(nl_normalize_grad){&s->out, nl_operand_value(s, 0), nl_operand_value(s, 1), nl_operand_value(s, 2)});
}

const nl_op nl_normalize_grad_op = {
    .name = "normalisation's gradient", .lower = lower_gradient_pass, .run = run_grad_input, .layout = NL_MAP_RESULT};

static void add_vector_gradient(nl_record *r, nl_node *vector, nl_node *g) {
  if (vector) nl_add_gradient(r, vector, nl_cast(r, nl_reshape(r, g, vector->shape), vector->dtype));
}

static void derive_normalize(nl_record *r, nl_node *node, nl_node *g) {
  nl_node *x = node->inputs[X], *moments = node->inputs[MOMENTS], *weight = node->inputs[WEIGHT];
  nl_node *sums = add_statistics(r, &nl_gradient_sums_op, NL_INPUTS(g, x, moments));
  nl_node *inverse = inverse_deviation(r, moments, node->attr.norm.eps);
  add_vector_gradient(r, weight, nl_mul(r, row(r, sums, 1), inverse));
  add_vector_gradient(r, node->inputs[BIAS], row(r, sums, 0));

  nl_node *scale = weight ? nl_mul(r, inverse, weight) : inverse;
  nl_node *slope = nl_zeros_like(r, scale), *shift = slope;
  if (node->attr.norm.from_batch) {
    nl_node *share = nl_scale(r, scale, -(double)x->shape.size[1] / (double)nl_shape_count(x->shape));
    if (node->attr.norm.exchange.sum) sums = nl_average_over_ranks(r, sums, node->attr.norm.exchange);
    slope = nl_mul(r, share, nl_mul(r, nl_mul(r, row(r, sums, 1), inverse), inverse));
    shift = nl_mul(r, share, row(r, sums, 0));
  }
  nl_node *terms = nl_cast(r, nl_cat(r, (nl_node *[]){scale, slope, shift, row(r, moments, 0)}, 4, 0), x->dtype);
  nl_add_gradient(r, x,
                  nl_add_node(r, &nl_normalize_grad_op, x->dtype, x->shape, NL_NO_ATTRIBUTES, NL_INPUTS(g, x, terms)));
}

static void lower_normalize(nl_step *step) {
  if (nl_lower_as_conv(step, step->main)) return;
  nl_read_operand(step, nl_as_spare_map(step->main->inputs[X]));
  nl_read_operand(step, nl_as_contiguous(step->main->inputs[AFFINE]));
}

const nl_op nl_normalize_op = {.name = "normalisation",
                               .lower = lower_normalize,
                               .run = nl_run_combine,
                               .layout = NL_MAP_RESULT,
                               .derive = derive_normalize};

static void check_channels(nl_record *r, const nl_node *x, const nl_node *per_channel, nl_shape wanted) {
  if (per_channel && !nl_shape_equal(per_channel->shape, wanted))
    nl_reject(r, "an input with %.0f channels does not fit statistics or weights of size %s", (double)x->shape.size[1],
              nl_shape_text(per_channel->shape).text);
}

nl_node *nl_normalize(nl_record *r, nl_node *x, nl_node *moments, nl_node *weight, nl_node *bias,
                      nl_norm_settings settings) {
  nl_check_map(r, x);
  check_channels(r, x, weight, NL_SHAPE(x->shape.size[1]));
  check_channels(r, x, bias, NL_SHAPE(x->shape.size[1]));
  check_channels(r, x, moments, NL_SHAPE(2, x->shape.size[1]));
  moments = nl_cast(r, moments, NL_F64);

  nl_node *scale = inverse_deviation(r, moments, settings.eps);
  if (weight) scale = nl_mul(r, scale, weight);
  nl_node *shift = nl_sub(r, bias ? bias : nl_number(r, scale, 0), nl_mul(r, row(r, moments, 0), scale));
  nl_node *affine = nl_cast(r, nl_cat(r, (nl_node *[]){scale, shift}, 2, 0), x->dtype);
  return nl_add_node(r, &nl_normalize_op, x->dtype, x->shape, (nl_attributes){.norm = settings},
                     NL_INPUTS(x, affine, moments, weight, bias));
}
