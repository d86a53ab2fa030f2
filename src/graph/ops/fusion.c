#include "graph/ops/fusion.h"

void nl_read_through_load(nl_step *step, nl_node *x, bool reusable) {
  nl_operand map = nl_as_map(x), affine = {0};
  nl_node *normalized = x->op == &nl_activate_op ? x->inputs[0] : x;
  if (normalized->op == &nl_normalize_op && nl_is_pending(x) && nl_is_pending(normalized)) {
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
