#include "graph/ops.h"
#include "graph/ops/fusion.h"
#include "graph/ops/window.h"
#include <inttypes.h>

static void lower_grad_input(nl_step *step) { nl_lower_as_grad_input(step, step->main, NULL); }

static nl_status run_grad_input(const nl_step *s) {
  enum { FILTERS = NL_GRADIENT_OPERANDS, GATE, TWIN_INPUT = GATE + NL_GATE_OPERANDS };
  const nl_tensor *weight = nl_operand_value(s, FILTERS);
  nl_gate_grad dx = nl_gate_of(s, GATE);
  nl_normalize_grad dy = nl_gradient_of(s);
  if (!s->twin) return s->kernels->conv_grad_input(&dx, &dy, weight, &s->main->attr.window);
  nl_load x = nl_load_of(s, TWIN_INPUT);
  return s->kernels->conv_grads(&dx, &s->twin_out, &dy, &x, weight, &s->main->attr.window);
}

const nl_op nl_conv_grad_input_op = {
    .name = "convolution's data gradient", .lower = lower_grad_input, .run = run_grad_input, .layout = NL_MAP_RESULT};

static void lower_grad_weight(nl_step *step) {
  nl_node *twin = step->main->twin;
  if (twin && nl_is_wanted(twin)) { /* whose step computes this node too, so that this one is dropped */
    nl_read_operand(step, (nl_operand){.node = nl_end_of_grad_input(twin)});
    return;
  }
  nl_read_gradient(step, step->main);
  nl_read_through_load(step, step->main->inputs[1], false);
}

static nl_status run_grad_weight(const nl_step *s) {
  nl_load x = nl_load_of(s, NL_GRADIENT_OPERANDS);
  nl_normalize_grad dy = nl_gradient_of(s);
  return s->kernels->conv_grad_weight(&s->out, &dy, &x, &s->main->attr.window);
}

const nl_op nl_conv_grad_weight_op = {
    .name = "convolution's weight gradient", .lower = lower_grad_weight, .run = run_grad_weight};

/* It reads the gradient in the layout that the other two want, in which the sum is fast. */
static void lower_grad_bias(nl_step *step) { nl_read_operand(step, nl_as_map(step->main->inputs[0])); }

static nl_status run_grad_bias(const nl_step *s) {
  nl_tensor sums = nl_tensor_dense_view(&s->out, NL_SHAPE(1, s->out.shape.size[0], 1, 1), NL_CONTIGUOUS);
  return s->kernels->reduce(NL_SUM, &sums, nl_operand_value(s, 0));
}

static const nl_op grad_bias_op = {
    .name = "convolution's bias gradient", .lower = lower_grad_bias, .run = run_grad_bias};

enum { INPUT, INPUT_AFFINE, WEIGHT, BIAS, AFFINE, ADDEND }; /* a convolution's operands */

void nl_lower_conv(nl_step *step, const nl_node *conv, nl_node *affine, nl_node *addend) {
  step->main = conv;
  nl_read_through_load(step, conv->inputs[0], false);
  nl_read_operand(step, nl_as_contiguous(conv->inputs[1]));
  nl_read_operand(step, nl_as_contiguous(conv->inputs[2]));
  nl_read_operand(step, nl_as_contiguous(affine));
  nl_read_operand(step, nl_as_spare_map(addend));
  nl_take_companion(step, &nl_moments_op);
}

static void lower_conv(nl_step *step) { nl_lower_conv(step, step->main, NULL, NULL); }

static nl_status run_conv(const nl_step *s) {
  nl_load x = nl_load_of(s, INPUT);
  nl_store y = {.map = &s->out,
                .bias = nl_operand_value(s, BIAS),
                .affine = nl_operand_value(s, AFFINE),
                .addend = nl_operand_value(s, ADDEND),
                .activation = s->activation,
                .moments = s->companion ? &s->companion_out : NULL};
  return s->kernels->conv(&y, &x, nl_operand_value(s, WEIGHT), &s->main->attr.window);
}

/* Such a layer spends its time on reading maps, so its two gradients should read them together. */
static bool multiplies_little(const nl_node *weight) {
  enum { FEW_WEIGHTS = 32 << 10 };
  const int64_t *size = weight->shape.size;
  return size[1] == 1 || (size[2] * size[3] == 1 && size[0] * size[1] <= FEW_WEIGHTS);
}

static void derive_conv(nl_record *r, nl_node *node, nl_node *g) {
  nl_node *x = node->inputs[0], *weight = node->inputs[1], *bias = node->inputs[2];
  nl_node *dx = nl_add_node(r, &nl_conv_grad_input_op, x->dtype, x->shape, node->attr, NL_INPUTS(g, weight));
  nl_node *dweight = nl_add_node(r, &nl_conv_grad_weight_op, weight->dtype, weight->shape, node->attr, NL_INPUTS(g, x));
  /* The gradient of a computed weight could lead back to x's, and each twin would wait for the other. */
  if (r->status == NL_OK && weight->given && weight != x && multiplies_little(weight)) {
    dx->twin = dweight;
    dweight->twin = dx;
  }
  nl_add_gradient(r, x, dx);
  nl_add_gradient(r, weight, dweight);
  if (bias) nl_add_gradient(r, bias, nl_add_node(r, &grad_bias_op, bias->dtype, bias->shape, NL_NO_ATTRIBUTES, 1, &g));
}

const nl_op nl_conv_op = {
    .name = "convolution", .lower = lower_conv, .run = run_conv, .layout = NL_MAP_RESULT, .derive = derive_conv};

nl_node *nl_conv(nl_record *r, nl_node *x, nl_node *weight, nl_node *bias, nl_window window) {
  const int64_t *filter = weight->shape.size;
  if (!nl_take_kernel_size(r, &window, weight)) return nl_reject(r, "no window");
  nl_shape shape = nl_window_shape(r, x, &window, false);
  shape.size[1] = filter[0];
  if (x->shape.size[1] % window.groups != 0 || x->shape.size[1] / window.groups != filter[1])
    return nl_reject(r, "expected %.0f input channels, but got size %s", (double)filter[1] * window.groups,
                     nl_shape_text(x->shape).text);
  if (nl_dtype_wide(x->dtype) != nl_dtype_wide(weight->dtype))
    return nl_reject(r, "the input is %s but the weight is %s", nl_dtype_name(x->dtype), nl_dtype_name(weight->dtype));
  if (bias && !nl_shape_equal(bias->shape, NL_SHAPE(filter[0])))
    return nl_reject(r, "a bias of size %s does not fit %" PRId64 " filters", nl_shape_text(bias->shape).text,
                     filter[0]);
  weight = nl_widened(r, weight);
  if (bias) bias = nl_cast(r, bias, weight->dtype);
  if (nl_autocasts(r) && weight->dtype == NL_F32) x = nl_cast_map(r, x, r->autocast);
  return nl_add_node(r, &nl_conv_op, x->dtype, shape, (nl_attributes){.window = window}, NL_INPUTS(x, weight, bias));
}
