#include "graph/derive.h"

#include "graph/op.h"
#include "graph/ops.h"

void nl_add_gradient(nl_record *r, nl_node *input, nl_node *gradient) {
  if (!input || !input->needs_gradient) return;
  if (!(input->op->sums_gradient && nl_dtype_wide(gradient->dtype) == input->dtype))
    gradient = nl_cast(r, gradient, input->dtype);
  input->gradient = input->gradient ? nl_add(r, input->gradient, gradient) : gradient;
}

static nl_node *reverse(nl_node *node) {
  nl_node *reversed = NULL;
  for (nl_node *next; node; reversed = node, node = next) {
    next = node->previous;
    node->previous = reversed;
  }
  return reversed;
}

static void spread_need(nl_record *r) {
  nl_node *oldest = reverse(r->newest);
  for (nl_node *node = oldest; node; node = node->previous) {
    node->gradient = NULL;
    if (!node->op->derive || !nl_dtype_is_float(node->dtype)) continue;
    node->needs_gradient = node->op == &nl_foreign_op; /* it may have parameters of its own */
    for (int i = 0; i < node->input_count; i++)
      if (node->inputs[i] && node->inputs[i]->needs_gradient) node->needs_gradient = true;
  }
  reverse(oldest);
}

static void apply_rules(nl_record *r, nl_node *newest) {
  for (nl_node *node = newest; node && r->status == NL_OK; node = node->previous) {
    r->label = node->label;
    r->place = -node->place;
    if (node->gradient && node->op->derive) node->op->derive(r, node, node->gradient);
  }
  r->label = NULL;
}

void nl_derive(nl_record *r, nl_node *const *outputs, nl_node *const *gradients, int count) {
  nl_node *newest = r->newest;
  spread_need(r);
  for (int i = 0; i < count; i++)
    if (gradients[i]) nl_add_gradient(r, outputs[i], gradients[i]);
  apply_rules(r, newest);
}

void nl_keep_for_backward(nl_record *r, nl_node *const *outputs, int count) {
  nl_node *mark = r->newest;
  spread_need(r);
  for (int i = 0; i < count; i++) nl_add_gradient(r, outputs[i], nl_zeros_like(r, outputs[i]));
  apply_rules(r, mark);

  for (nl_node *node = mark; node; node = node->previous)
    if (node->gradient && (node->input_count == 0 || node->op == &nl_foreign_op)) node->gradient->kept = true;
  for (nl_node *node = r->newest; node != mark; node = node->previous)
    for (int i = 0; node->kept && i < node->input_count; i++)
      if (node->inputs[i]) node->inputs[i]->kept = true;
  nl_record_truncate(r, mark);
}
