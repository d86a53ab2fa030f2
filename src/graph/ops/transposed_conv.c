/* A transposed convolution is a convolution's data gradient, so that convolution is its data gradient in turn, and
 * their weight gradient is one kernel with its two maps exchanged. */
#include "graph/ops.h"
#include "graph/ops/fusion.h"
#include "graph/ops/window.h"
#include <inttypes.h>

static void lower(nl_step *step) {
  nl_read_operand(step, nl_as_map(step->main->inputs[0]));
  nl_read_operand(step, nl_as_contiguous(step->main->inputs[1]));
}

static nl_status run(const nl_step *s) {
  nl_gate_grad y = {.g = &s->out};
  nl_normalize_grad x = {NULL, nl_operand_value(s, 0), NULL, NULL};
  return s->kernels->conv_grad_input(&y, &x, nl_operand_value(s, 1), &s->main->attr.window);
}

static void derive(nl_record *r, nl_node *node, nl_node *g) {
  nl_node *x = node->inputs[0], *weight = node->inputs[1];
  nl_add_gradient(r, x, nl_conv(r, g, weight, NULL, node->attr.window));
  nl_add_gradient(r, weight,
                  nl_add_node(r, &nl_conv_grad_weight_op, weight->dtype, weight->shape, node->attr, NL_INPUTS(x, g)));
}

static const nl_op transposed_conv_op = {
    .name = "transposed convolution", .lower = lower, .run = run, .layout = NL_MAP_RESULT, .derive = derive};

static nl_shape result_shape(nl_record *r, const nl_node *x, const nl_window *w, const int extra[2]) {
  nl_shape shape = x->shape;
  nl_check_map(r, x);
  nl_check_window(r, w);
  for (int axis = 0; axis < 2 && r->status == NL_OK; axis++) {
    int64_t *side = &shape.size[2 + axis];
    *side = (*side - 1) * w->stride[axis] + (int64_t)w->dilation[axis] * (w->kernel[axis] - 1) + 1;
    *side += extra[axis] - 2L * w->pad[axis];
    if (extra[axis] < 0 || extra[axis] >= w->stride[axis])
      nl_reject(r, "the output padding, %d, must be less than the stride, %d", extra[axis], w->stride[axis]);
    if (*side < 1)
      nl_reject(r, "a padding of %d leaves nothing of an input of size %s", w->pad[axis], nl_shape_text(x->shape).text);
  }
  return shape;
}

nl_node *nl_transposed_conv(nl_record *r, nl_node *x, nl_node *weight, nl_node *bias, nl_window window,
                            const int extra[2]) {
  const int64_t *filter = weight->shape.size;
  if (!nl_take_kernel_size(r, &window, weight)) return nl_reject(r, "no window");
  nl_shape shape = result_shape(r, x, &window, extra);
  shape.size[1] = filter[1] * window.groups;
  if (x->shape.size[1] != filter[0])
    return nl_reject(r, "expected %" PRId64 " input channels, but got size %s", filter[0],
                     nl_shape_text(x->shape).text);
  if (nl_dtype_wide(x->dtype) != nl_dtype_wide(weight->dtype))
    return nl_reject(r, "the input is %s but the weight is %s", nl_dtype_name(x->dtype), nl_dtype_name(weight->dtype));
  if (bias && !nl_shape_equal(bias->shape, NL_SHAPE(shape.size[1])))
    return nl_reject(r, "a bias of size %s does not fit %" PRId64 " outputs", nl_shape_text(bias->shape).text,
                     shape.size[1]);
  weight = nl_widened(r, weight);
  if (nl_autocasts(r) && weight->dtype == NL_F32) x = nl_cast_map(r, x, r->autocast);
  nl_node *y =
      nl_add_node(r, &transposed_conv_op, x->dtype, shape, (nl_attributes){.window = window}, NL_INPUTS(x, weight));
  return bias ? nl_add(r, y, nl_reshape(r, nl_cast(r, bias, x->dtype), NL_SHAPE(1, shape.size[1], 1, 1))) : y;
}
