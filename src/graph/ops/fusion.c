#include "graph/ops/fusion.h"

static bool is_private(const nl_node *x, const nl_op *op) { return x->op == op && nl_is_private(x); }

/* A normalisation that is all that reads a convolution, as in evaluation. */
static bool folds(const nl_node *x) { return x->op == &nl_normalize_op && is_private(x->inputs[0], &nl_conv_op); }

void nl_read_through_load(nl_step *step, nl_node *x, bool reusable) {
  nl_operand map = nl_as_map(x), affine = {0};
  nl_node *normalized = x->op == &nl_activate_op ? x->inputs[0] : x;
  if (normalized->op == &nl_normalize_op && nl_is_pending(x) && nl_is_pending(normalized) && !folds(normalized)) {
    map.node = normalized->inputs[0];
    affine = nl_as_contiguous(normalized->inputs[1]);
    if (x != normalized) map.activation = x->attr.activation;
    if (x->kept || normalized->kept) map.node->kept = affine.node->kept = true;
  }
  map.reusable = reusable;
  nl_read_operand(step, map);
  nl_read_operand(step, affine);
}

nl_load nl_load_of(const nl_step *step, int first_operand) {
  return (nl_load){nl_operand_value(step, first_operand), nl_operand_value(step, first_operand + 1),
                   step->operands[first_operand].activation};
}

static bool lower_term_as_conv(nl_step *step, const nl_node *x, nl_node *addend) {
  if (folds(x))
    nl_lower_conv(step, x->inputs[0], x->inputs[1], addend);
  else if (x->op == &nl_conv_op)
    nl_lower_conv(step, x, NULL, addend);
  else
    return false;
  return true;
}

bool nl_lower_as_conv(nl_step *step, const nl_node *x) {
  if (!nl_is_sum(x)) return lower_term_as_conv(step, x, NULL);
  for (int i = 0; i < 2; i++)
    if (nl_is_private(x->inputs[i]) && lower_term_as_conv(step, x->inputs[i], x->inputs[1 - i])) return true;
  return false;
}

bool nl_lower_sum(nl_step *step, const nl_node *sum) {
  if (step->target) return false; /* which need not be a map */
  if (nl_lower_as_conv(step, sum) || nl_lower_as_grad_input(step, sum, NULL)) return true;
  for (int i = 0; i < 2; i++) {
    if (!is_private(sum->inputs[i], &nl_normalize_op)) continue;
    step->main = sum->inputs[i];
    nl_read_through_load(step, sum->inputs[0], true);
    nl_read_through_load(step, sum->inputs[1], true);
    return true;
  }
  return false;
}

nl_status nl_run_combine(const nl_step *step) {
  nl_load a = nl_load_of(step, 0), b = step->count > 2 ? nl_load_of(step, 2) : (nl_load){0};
  return step->kernels->combine(&step->out, &a, b.map ? &b : NULL, step->activation);
}

/* Two readers of two maps beat a pass of its own only while they have multiplying to do. Depthwise layers have too
 * little, and Winograd's algorithm and the FFT would read each pixel several times. */
static bool hides_loading(const nl_window *w) {
  return w->groups == 1 && (w->kernel[0] == 1 || w->kernel[1] == 1 || w->stride[0] > 1 || w->stride[1] > 1);
}

void nl_read_gradient(nl_step *step, const nl_node *reader) {
  nl_node *g = reader->inputs[0];
  bool fuses =
      g->op == &nl_normalize_grad_op && nl_is_pending(g) && (step->twin || hides_loading(&reader->attr.window));
  nl_read_operand(step, nl_as_map(fuses ? g->inputs[0] : g));
  nl_read_operand(step, nl_as_map(fuses ? g->inputs[1] : NULL));
  nl_read_operand(step, nl_as_contiguous(fuses ? g->inputs[2] : NULL));
}

nl_normalize_grad nl_gradient_of(const nl_step *step) {
  return (nl_normalize_grad){NULL, nl_operand_value(step, 0), nl_operand_value(step, 1), nl_operand_value(step, 2)};
}

enum { OTHER, GATE, GATE_AFFINE, X, MOMENTS }; /* a gate's operands */

void nl_read_gate(nl_step *step, nl_node *other, const nl_node *gate) {
  nl_read_operand(step, nl_as_spare_map(other));
  if (gate) {
    nl_read_through_load(step, gate->inputs[1], false);
    step->operands[step->count - 2].activation = gate->attr.activation;
  } else {
    nl_read_operand(step, nl_as_map(NULL));
    nl_read_operand(step, nl_as_contiguous(NULL));
  }
  bool sums = nl_take_companion(step, &nl_gradient_sums_op);
  nl_read_operand(step, nl_as_map(sums ? step->companion->inputs[1] : NULL));
  nl_read_operand(step, nl_as_contiguous(sums ? step->companion->inputs[2] : NULL));
}

nl_gate_grad nl_gate_of(const nl_step *step, int first) {
  return (nl_gate_grad){
      .g = &step->out,
      .dy_other = nl_operand_value(step, first + OTHER),
      .gate = nl_load_of(step, first + GATE),
      .sums = step->companion ? &step->companion_out : NULL,
      .x = nl_operand_value(step, first + X),
      .moments = nl_operand_value(step, first + MOMENTS),
  };
}

bool nl_lower_as_grad_input(nl_step *step, const nl_node *g, const nl_node *gate) {
  nl_node *other = NULL;
  if (nl_is_sum(g)) {
    int fused = is_private(g->inputs[1], &nl_conv_grad_input_op) ? 1 : 0;
    other = g->inputs[1 - fused];
    g = g->inputs[fused];
    if (!nl_is_private(g)) return false;
  }
  if (g->op != &nl_conv_grad_input_op) return false;
  step->main = g;
  if (g->twin && nl_is_wanted(g->twin)) step->twin = g->twin;
  nl_read_gradient(step, g);
  nl_read_operand(step, nl_as_contiguous(g->inputs[1]));
  nl_read_gate(step, other, gate);
  if (step->twin) nl_read_through_load(step, step->twin->inputs[1], false);
  return true;
}

nl_node *nl_end_of_grad_input(nl_node *g) {
  const nl_node *sum = nl_is_private(g) ? g->run.reader : NULL;
  if (sum && nl_is_sum(sum) && !nl_is_pending(sum->inputs[sum->inputs[0] == g])) g = g->run.reader;
  return nl_is_private(g) && g->run.reader && g->run.reader->op == &nl_gate_op ? g->run.reader : g;
}
