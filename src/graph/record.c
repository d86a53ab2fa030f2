#include "graph/record.h"

#include "graph/op.h"
#include "tensor/checks.h"
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const nl_op leaf_op = {.name = "leaf"}, live_leaf_op = {.name = "live leaf"};

/* Builders may write to the node they get, so each thread has its own, and it is wiped each time it is handed out. */
static nl_node *placeholder(void) {
  static _Thread_local nl_node node;
  node = (nl_node){.op = &leaf_op, .dtype = NL_F32, .given = true};
  return &node;
}

nl_node *nl_record_fail(nl_record *r, nl_status status, const nl_error *err) {
  if (r->status == NL_OK) {
    r->status = status;
    r->error = *err;
  }
  return placeholder();
}

nl_node *nl_reject(nl_record *r, const char *format, ...) {
  nl_error err;
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(err.text, sizeof err.text, format, arguments);
  va_end(arguments);
  return nl_record_fail(r, NL_INVALID, &err);
}

nl_status nl_record_take_error(nl_record *r, nl_error *err) {
  nl_status status = r->status;
  if (status != NL_OK) *err = r->error;
  r->status = NL_OK;
  return status;
}

nl_node *nl_add_node(nl_record *r, const nl_op *op, nl_dtype dtype, nl_shape shape, nl_attributes attr, int count,
                     nl_node *const *inputs) {
  if (r->status != NL_OK) return placeholder();
  if (r->running) return nl_reject(r, "the record cannot grow while it runs");
  nl_error err;
  if (nl_check_shape(shape, &err) != NL_OK) return nl_record_fail(r, NL_INVALID, &err);
  nl_node *node = nl_pile_take(&r->nodes, sizeof *node + count * sizeof(nl_node *));
  if (!node) return nl_record_fail(r, NL_NO_MEMORY, &(nl_error){"out of memory"});
  *node = (nl_node){.op = op, .attr = attr, .dtype = dtype, .shape = shape, .input_count = count};
  if (count > 0) memcpy(node->inputs, inputs, count * sizeof(nl_node *));
  node->label = r->label ? r->label : op->name;
  node->place = r->place;
  node->previous = r->newest;
  node->index = r->count++;
  return r->newest = node;
}

void nl_record_truncate(nl_record *r, const nl_node *mark) {
  while (r->newest != mark) {
    nl_node *node = r->newest;
    r->newest = node->previous;
    r->count--;
    free(node->anomaly);
    nl_node_drop_dense(node);
    if (node->value.storage) nl_tensor_release(&node->value);
  }
  nl_pile_free_from(&r->nodes, mark ? mark->inputs + mark->input_count : NULL);
  for (nl_node *node = r->newest; node; node = node->previous) node->gradient = NULL; /* they were among those */
}

void nl_record_forget(nl_record *r) {
  for (nl_node *node = r->newest; node && !r->running; node = node->previous) {
    node->kept = false;
    nl_node_drop_dense(node);
    if (!node->given && node->value.storage) nl_tensor_release(&node->value);
  }
}

static nl_node *add_leaf(nl_record *r, const nl_op *op, const nl_tensor *tensor) {
  nl_node *node = nl_add_node(r, op, tensor->dtype, tensor->shape, NL_NO_ATTRIBUTES, 0, NULL);
  if (r->status != NL_OK) return node;
  node->given = true;
  nl_node_set_value(node, tensor);
  return node;
}

nl_node *nl_leaf(nl_record *r, const nl_tensor *tensor) { return add_leaf(r, &leaf_op, tensor); }
nl_node *nl_live_leaf(nl_record *r, const nl_tensor *tensor) { return add_leaf(r, &live_leaf_op, tensor); }
bool nl_is_live_leaf(const nl_node *node) { return node->op == &live_leaf_op; }

nl_node *nl_constant(nl_record *r, nl_dtype dtype, nl_scalar value) {
  nl_tensor tensor;
  nl_error err;
  nl_status status = nl_tensor_new(&tensor, dtype, (nl_shape){0}, NL_CONTIGUOUS, &err);
  if (status != NL_OK) return nl_record_fail(r, status, &err);
  nl_tensor_set_first(&tensor, value);
  nl_node *node = nl_leaf(r, &tensor);
  nl_tensor_release(&tensor);
  return node;
}

void nl_node_set_value(nl_node *node, const nl_tensor *value) {
  nl_tensor shared = nl_tensor_share(value);
  nl_node_drop_dense(node);
  if (node->value.storage) nl_tensor_release(&node->value);
  node->value = shared;
  node->version = shared.storage->version;
}

void nl_node_drop_dense(nl_node *node) {
  if (!node->dense) return;
  nl_tensor_release(node->dense);
  free(node->dense);
  node->dense = NULL;
}

bool nl_node_has_value(const nl_node *node) {
  return node->value.storage && (nl_is_live_leaf(node) || node->version == node->value.storage->version);
}
