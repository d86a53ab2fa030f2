#include "graph/plan.h"

#include "base/arith.h"
#include "graph/anomaly.h"

void nl_lower(nl_step *step, const nl_node *node) {
  step->main = node;
  if (node->op->lower) {
    node->op->lower(step);
    return;
  }
  for (int i = 0; i < node->input_count; i++)
    nl_read_operand(step, (nl_operand){.node = node->inputs[i], .reusable = node->op->elementwise});
}

bool nl_take_companion(nl_step *step, const nl_op *op) {
  nl_node *companion = step->node->companion;
  if (companion && companion->op == op && nl_is_pending(companion) && (companion->run.readers > 0 || companion->kept))
    step->companion = companion;
  return step->companion != NULL;
}

static void count_readers(nl_record *r, nl_node *const *roots, int count) {
  for (nl_node *node = r->newest; node; node = node->previous) {
    node->run.readers = node->run.uses = node->run.dense_uses = 0;
    node->run.reader = NULL;
    node->run.scheduled = false;
  }
  for (int i = 0; i < count; i++) roots[i]->run.uses = ++roots[i]->run.readers;
  for (nl_node *node = r->newest; node; node = node->previous) {
    if (node->run.readers == 0 || nl_node_has_value(node)) continue;
    for (int i = 0; i < node->input_count; i++) {
      if (!node->inputs[i]) continue;
      node->inputs[i]->run.readers++;
      node->inputs[i]->run.reader = node;
    }
  }
}

nl_status nl_refuse_changed_input(const nl_node *reader, const nl_node *input, nl_error *err) {
  return nl_fail(err, NL_INVALID, "an input of %s (size %s) has been changed in place since it was recorded",
                 reader->label, nl_shape_text(input->shape).text);
}

static nl_status push_step(nl_pile *pile, nl_step **stack, nl_node *node, nl_error *err) {
  if (node->given) return nl_refuse_changed_input(*stack ? (*stack)->node : node, node, err);
  nl_step *step = nl_pile_take(pile, sizeof *step + nl_max(node->input_count, NL_FUSED_OPERANDS) * sizeof(nl_operand));
  if (!step) return nl_fail(err, NL_NO_MEMORY, "out of memory");
  *step = (nl_step){.node = node, .next = *stack};
  nl_lower(step, node);
  nl_pile_free_from(pile, step->operands + step->count);
  *stack = step;
  return NL_OK;
}

static void append(nl_step ***end, nl_step *step) {
  if (step->node->run.scheduled) return; /* it is the companion or twin of one of its own operands */
  step->node->run.scheduled = true;
  if (step->companion) step->companion->run.scheduled = true;
  if (step->twin) step->twin->run.scheduled = true;
  for (const nl_operand *operand = step->operands; operand < step->operands + step->count; operand++) {
    if (!operand->node) continue;
    operand->node->run.uses++;
    operand->node->run.dense_uses += operand->dense;
  }
  step->next = NULL;
  **end = step;
  *end = &step->next;
}

/* Depth first, on a stack of steps and not of calls: a Lua loop can record a chain of any length. */
static nl_status schedule(nl_pile *pile, nl_step ***end, nl_node *root, nl_error *err) {
  nl_step *stack = NULL;
  nl_status status = nl_is_pending(root) ? push_step(pile, &stack, root, err) : NL_OK;
  while (stack && status == NL_OK) {
    nl_step *step = stack;
    if (step->visited == step->count) {
      stack = step->next;
      append(end, step);
      continue;
    }
    nl_node *operand = step->operands[step->visited++].node;
    if (operand && nl_is_pending(operand)) status = push_step(pile, &stack, operand, err);
  }
  return status;
}

/* In the record's order each node finds its inputs scheduled, and so fuses none. Nor may it write over them. */
static nl_status schedule_unfused(nl_pile *pile, nl_step ***end, const nl_record *r, nl_error *err) {
  nl_step **first = *end;
  nl_node **nodes = nl_pile_take(pile, r->count * sizeof(nl_node *));
  if (!nodes) return nl_fail(err, NL_NO_MEMORY, "out of memory");
  for (nl_node *node = r->newest; node; node = node->previous) nodes[node->index] = node;
  for (int64_t i = 0; i < r->count; i++)
    if (nl_is_wanted(nodes[i]) && !nodes[i]->given) NL_TRY(schedule(pile, end, nodes[i], err));
  for (nl_step *step = *first; step; step = step->next)
    for (int i = 0; i < step->count; i++) step->operands[i].reusable = false;
  return NL_OK;
}

nl_status nl_plan(nl_step **steps, nl_pile *pile, nl_record *r, nl_node *const *roots, int count, nl_error *err) {
  nl_step **end = steps;
  *steps = NULL;
  count_readers(r, roots, count);
  if (nl_current_watch && count > 0) NL_TRY(schedule_unfused(pile, &end, r, err));
  for (int i = 0; i < count; i++) NL_TRY(schedule(pile, &end, roots[i], err));
  return NL_OK;
}
