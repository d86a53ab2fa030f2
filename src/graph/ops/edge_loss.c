#include "graph/op.h"
#include "graph/ops.h"

static void lower_contiguous(nl_step *step) {
  for (int i = 0; i < step->main->input_count; i++) nl_read_operand(step, nl_as_contiguous(step->main->inputs[i]));
}

static nl_status run_grad(const nl_step *s) {
  return s->kernels->edge_loss_grad(&s->out, nl_operand_value(s, 0), nl_operand_value(s, 1), nl_operand_value(s, 2));
}

static const nl_op grad_op = {.name = "edge loss's gradient", .lower = lower_contiguous, .run = run_grad};

static double element(nl_tensor contiguous, int64_t index) {
  contiguous.offset += index;
  return nl_tensor_first(&contiguous).real;
}

/* The kernel's counts tell whether there is a stray value to look for. */
static nl_status check_classes(const nl_step *s, const nl_tensor *classes) {
  double strays = (double)nl_tensor_count(classes);
  for (int k = 0; k < NL_EDGE_CLASSES; k++) strays -= element(s->out, NL_EDGE_CLASSES + k);
  for (int64_t i = 0; strays > 0 && i < nl_tensor_count(classes); i++) {
    double value = element(*classes, i);
    if (value != NL_BACKGROUND && value != NL_EDGE && value != NL_IGNORED)
      return nl_fail(s->err, NL_INVALID, "an edge target holds %g, but only 0, 1 and 2 (ignored) are classes", value);
  }
  return NL_OK;
}

static nl_status run_sums(const nl_step *s) {
  const nl_tensor *logits = nl_operand_value(s, 0), *classes = nl_operand_value(s, 1);
  NL_TRY(nl_kernels_for(logits)->edge_loss(&s->out, logits, classes));
  return check_classes(s, classes);
}

static void derive_sums(nl_record *r, nl_node *node, nl_node *g) {
  nl_node *logits = node->inputs[0], *classes = node->inputs[1], *weights = nl_select(r, g, 0, 0);
  nl_add_gradient(
      r, logits,
      nl_add_node(r, &grad_op, logits->dtype, logits->shape, NL_NO_ATTRIBUTES, NL_INPUTS(logits, classes, weights)));
}

static const nl_op sums_op = {.name = "edge loss", .lower = lower_contiguous, .run = run_sums, .derive = derive_sums};

static nl_shape without_ones(nl_shape shape) {
  nl_shape rest = {0};
  for (int d = 0; d < shape.rank; d++)
    if (shape.size[d] != 1) rest.size[rest.rank++] = shape.size[d];
  return rest;
}

nl_node *nl_edge_sums(nl_record *r, nl_node *logits, nl_node *classes) {
  if (!nl_shape_equal(without_ones(logits->shape), without_ones(classes->shape)))
    return nl_reject(r, "a target of size %s does not fit logits of size %s", nl_shape_text(classes->shape).text,
                     nl_shape_text(logits->shape).text);
  logits = nl_widened(r, logits);
  classes = nl_cast(r, classes, logits->dtype);
  return nl_add_node(r, &sums_op, NL_F64, NL_SHAPE(2, NL_EDGE_CLASSES), NL_NO_ATTRIBUTES, NL_INPUTS(logits, classes));
}
