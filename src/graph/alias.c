#include "graph/alias.h"

#include "graph/op.h"
#include "graph/ops.h"
#include "graph/run.h"

enum { DEEPEST_VIEW = 1000 };

static bool is_alias(const nl_node *node) { return node->op->write_through != NULL; }

nl_node *nl_expose(nl_record *r, nl_node *result) {
  const nl_node *viewed = nl_viewed(result);
  if (viewed->exposed || viewed->given)
    result = nl_copy(r, result, result->dtype);
  else if (viewed != result)
    result = nl_identity(r, result); /* to the program it is no view */
  result->exposed = true;
  return result;
}

static nl_node *latest(nl_record *r, nl_node *node, int depth) {
  if (!is_alias(node)) {
    nl_node *last = node;
    while (last->successor) last = last->successor;
    if (last != node) node->successor = last; /* keeps a long run of writes linear */
    return last;
  }
  if (depth == DEEPEST_VIEW) return nl_reject(r, "views of views go more than %d deep", DEEPEST_VIEW);
  nl_node *input = latest(r, node->inputs[0], depth + 1);
  return input == node->inputs[0] ? node : nl_add_node(r, node->op, node->dtype, node->shape, node->attr, 1, &input);
}

nl_node *nl_latest(nl_record *r, nl_node *node) { return latest(r, node, 0); }

const nl_node *nl_viewed(const nl_node *node) {
  while (is_alias(node)) node = node->inputs[0];
  return node;
}

static nl_tensor apparent_layout(const nl_node *node, int depth) {
  nl_tensor view = {0};
  if (is_alias(node) && depth < DEEPEST_VIEW) {
    nl_tensor input = apparent_layout(node->inputs[0], depth + 1);
    if (node->op->view(&view, node, &input)) return view;
  }
  return nl_tensor_dense_view(&view, node->shape, NL_CONTIGUOUS);
}

nl_tensor nl_apparent_layout(const nl_node *node) { return apparent_layout(node, 0); }

void nl_overwrite(nl_record *r, nl_node *node, nl_node *value) {
  value = nl_expand(r, nl_cast(r, value, node->dtype), node->shape);
  for (; is_alias(node); node = node->inputs[0]) value = node->op->write_through(r, node, value);
  value = nl_expose(r, value);
  if (r->status == NL_OK) node->successor = value;
}

void nl_preserve_leaves(nl_record *r, const nl_storage *storage) {
  for (nl_node *node = r->newest; node; node = node->previous) {
    if (!node->given || node->value.storage != storage || node->version != storage->version) continue;
    nl_error err;
    nl_status status = nl_is_live_leaf(node) ? NL_OK : nl_make_copy(&node->value, NL_CONTIGUOUS, &err);
    if (status != NL_OK) nl_record_fail(r, status, &err);
    node->version = node->value.storage->version;
  }
}
