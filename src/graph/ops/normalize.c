/* Normalisation per channel. Small nodes work out each channel's terms, which leaves the kernels one multiply-add for
 * each element of a map. */
#include "graph/ops.h"
#include "graph/ops/fusion.h"
#include "graph/ops/statistics.h"
#include "graph/ops/window.h"

enum { X, AFFINE, MOMENTS, WEIGHT, BIAS }; /* a normalising node's inputs */

/* The small nodes' inputs are the moments, then the weight, the bias and the gradient's sums, any of which is NULL if
 * it is absent or not needed. */
static void lower_terms(nl_step *step) {
  nl_node *const *inputs = step->main->inputs;
  nl_read_moments(step, inputs[0]);
  nl_read_operand(step, (nl_operand){.node = inputs[1]});
  nl_read_operand(step, (nl_operand){.node = inputs[2]});
  nl_read_operand(step, nl_as_contiguous(inputs[3]));
}

static nl_channel_norm norm_of(const nl_step *s) {
  nl_channel_norm norm = nl_moments_of(s);
  norm.eps = s->main->attr.terms.eps;
  norm.weight = nl_operand_value(s, NL_MOMENTS_OPERANDS);
  norm.bias = nl_operand_value(s, NL_MOMENTS_OPERANDS + 1);
  return norm;
}

static const nl_tensor *sums_of(const nl_step *s) { return nl_operand_value(s, NL_MOMENTS_OPERANDS + 2); }

static nl_status run_affine(const nl_step *s) {
  nl_channel_norm norm = norm_of(s);
  nl_channel_affine(&s->out, &norm);
  return NL_OK;
}

static const nl_op affine_op = {
    .name = "normalisation's terms", .lower = lower_terms, .run = run_affine, .per_channel = true};

static nl_status run_gradient_terms(const nl_step *s) {
  nl_channel_norm norm = norm_of(s);
  nl_channel_gradient_terms(&s->out, &norm, sums_of(s), s->main->attr.terms.share);
  return NL_OK;
}

static const nl_op gradient_terms_op = {
    .name = "normalisation's gradient terms", .lower = lower_terms, .run = run_gradient_terms, .per_channel = true};

static nl_status run_grad_weight(const nl_step *s) {
  nl_channel_norm norm = norm_of(s);
  nl_channel_weight_gradient(&s->out, &norm, sums_of(s));
  return NL_OK;
}

static const nl_op grad_weight_op = {
    .name = "normalisation's weight gradient", .lower = lower_terms, .run = run_grad_weight, .per_channel = true};

static nl_status run_grad_bias(const nl_step *s) {
  nl_tensor sum = nl_tensor_select(nl_operand_value(s, 0), 0, 0);
  return s->kernels->copy(&s->out, &sum);
}

static const nl_op grad_bias_op = {.name = "normalisation's bias gradient", .run = run_grad_bias, .per_channel = true};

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

static void derive_normalize(nl_record *r, nl_node *node, nl_node *g) {
  nl_node *x = node->inputs[X], *moments = node->inputs[MOMENTS];
  nl_node *weight = node->inputs[WEIGHT], *bias = node->inputs[BIAS];
  const nl_norm_settings *settings = &node->attr.norm;
  int64_t channels = x->shape.size[1];
  nl_attributes attr = {.terms = {settings->eps, (double)channels / (double)nl_shape_count(x->shape)}};
  nl_node *sums = nl_add_statistics(r, &nl_gradient_sums_op, NL_INPUTS(g, x, moments));
  if (weight)
    nl_add_gradient(
        r, weight,
        nl_add_node(r, &grad_weight_op, weight->dtype, weight->shape, attr, NL_INPUTS(moments, NULL, NULL, sums)));
  if (bias) nl_add_gradient(r, bias, nl_add_node(r, &grad_bias_op, bias->dtype, bias->shape, attr, 1, &sums));

  if (!settings->from_batch) sums = NULL;
  if (sums && settings->exchange.sum) sums = nl_average_over_ranks(r, sums, settings->exchange);
  nl_node *terms = nl_add_node(r, &gradient_terms_op, nl_dtype_wide(x->dtype), NL_SHAPE(4, channels), attr,
                               NL_INPUTS(moments, weight, NULL, sums));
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
  nl_node *affine = nl_add_node(r, &affine_op, nl_dtype_wide(x->dtype), moments->shape,
                                (nl_attributes){.terms.eps = settings.eps}, NL_INPUTS(moments, weight, bias, NULL));
  return nl_add_node(r, &nl_normalize_op, x->dtype, x->shape, (nl_attributes){.norm = settings},
                     NL_INPUTS(x, affine, moments, weight, bias));
}
