/* ReLU and its kin, which is where normalisation and the residual sum fuse, in both directions. */
#include "graph/ops.h"
#include "graph/ops/fusion.h"

/* One pass adds the gradients of two branches, gates them, and gathers the sums that normalisation needs next. */
static void lower_gate(nl_step *step) {
  nl_node *g = step->main->inputs[0];
  const nl_node *gate = step->main;
  if (nl_is_private(g) && nl_lower_as_grad_input(step, g, gate)) return;
  bool adds = nl_is_sum(g) && nl_is_private(g);
  nl_read_operand(step, nl_as_spare_map(adds ? g->inputs[0] : g));
  nl_read_gate(step, adds ? g->inputs[1] : NULL, gate);
}

static nl_status run_gate(const nl_step *s) {
  nl_gate_grad pass = nl_gate_of(s, 1);
  pass.dy = nl_operand_value(s, 0);
  return s->kernels->gate_grad(&pass);
}

const nl_op nl_gate_op = {
    .name = "activation's gradient", .lower = lower_gate, .run = run_gate, .layout = NL_MAP_RESULT};

static void lower_activate(nl_step *step) {
  nl_node *x = step->main->inputs[0];
  step->activation = step->main->attr.activation;
  if (nl_is_private(x) && nl_lower_as_conv(step, x)) return;
  if (nl_is_sum(x) && nl_is_private(x)) {
    nl_read_through_load(step, x->inputs[0], true);
    nl_read_through_load(step, x->inputs[1], true);
  } else {
    nl_read_through_load(step, x, true);
    nl_node *source = step->operands[0].node, *affine = step->operands[1].node;
    if (affine && step->node->kept) { /* backward can make it again from what normalisation keeps anyway */
      step->node->kept = false;
      source->kept = affine->kept = true;
    }
  }
}

static void derive_activate(nl_record *r, nl_node *node, nl_node *g) {
  nl_add_gradient(r, node->inputs[0],
                  nl_add_node(r, &nl_gate_op, node->dtype, node->shape, node->attr, NL_INPUTS(g, node)));
}

const nl_op nl_activate_op = {.name = "activation",
                              .lower = lower_activate,
                              .run = nl_run_combine,
                              .layout = NL_MAP_RESULT,
                              .derive = derive_activate};

nl_node *nl_activate(nl_record *r, nl_node *x, double low, double high) {
  if (!(low < high)) return nl_reject(r, "the lower bound %g is not below the upper bound %g", low, high);
  x = nl_as_float(r, x);
  if (nl_shape_count(x->shape) == 0) return x;
  nl_node *map = x->shape.rank == 4 ? x : nl_reshape(r, x, NL_SHAPE(1, nl_shape_count(x->shape), 1, 1));
  if (nl_dtype_is_16_bit(x->dtype)) { /* so that the gate knows a stored result that is at a bound */
    low = nl_as_stored(low, x->dtype);
    high = nl_as_stored(high, x->dtype);
  }
  nl_attributes attr = {.activation = {true, low, high}};
  return nl_reshape(r, nl_add_node(r, &nl_activate_op, x->dtype, map->shape, attr, 1, &map), x->shape);
}
