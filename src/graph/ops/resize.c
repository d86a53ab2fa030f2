#include "graph/op.h"
#include "graph/ops.h"
#include "graph/ops/window.h"
#include <inttypes.h>

static void lower_map(nl_step *step) { nl_read_operand(step, nl_as_map(step->main->inputs[0])); }

static nl_status run_grad(const nl_step *s) {
  return s->kernels->resize_bilinear_grad(&s->out, nl_operand_value(s, 0), s->main->attr.align_corners);
}

static const nl_op grad_op = {
    .name = "resize_bilinear's gradient", .lower = lower_map, .run = run_grad, .layout = NL_MAP_RESULT};

static nl_status run_resize(const nl_step *s) {
  return s->kernels->resize_bilinear(&s->out, nl_operand_value(s, 0), s->main->attr.align_corners);
}

static void derive_resize(nl_record *r, nl_node *node, nl_node *g) {
  nl_node *x = node->inputs[0];
  nl_add_gradient(r, x, nl_add_node(r, &grad_op, x->dtype, x->shape, node->attr, 1, &g));
}

static const nl_op resize_op = {
    .name = "resize_bilinear", .lower = lower_map, .run = run_resize, .layout = NL_MAP_RESULT, .derive = derive_resize};

nl_node *nl_resize_bilinear(nl_record *r, nl_node *x, int64_t height, int64_t width, bool align_corners) {
  x = nl_as_float(r, x);
  nl_check_map(r, x);
  if (height < 1 || width < 1) return nl_reject(r, "a map cannot have size %" PRId64 "x%" PRId64, height, width);
  nl_shape shape = NL_SHAPE(x->shape.size[0], x->shape.size[1], height, width);
  if (nl_shape_equal(shape, x->shape)) return x;
  return nl_add_node(r, &resize_op, x->dtype, shape, (nl_attributes){.align_corners = align_corners}, 1, &x);
}
