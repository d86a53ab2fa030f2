#include "graph/describe.h"

#include "base/arith.h"
#include "graph/ops/fusion.h"
#include <math.h>
#include <stdio.h>
#include <string.h>

static double count_of(const nl_node *node) { return (double)nl_shape_count(node->shape); }

/* A broadcast element is read once. */
static double bytes_of(const nl_tensor *tensor) {
  double bytes = tensor->storage ? (double)nl_dtype_bytes(tensor->dtype) : 0;
  for (int d = 0; d < tensor->shape.rank; d++)
    if (tensor->stride[d] != 0) bytes *= (double)tensor->shape.size[d];
  return bytes;
}

static void add_shape(nl_trace_event *event, const char *separator, nl_shape shape) {
  NL_TRACE_APPEND(event->shapes, separator, shape.rank > 0 ? nl_shape_text(shape).text : "1");
}

void nl_describe_copy(nl_trace_event *event, const nl_tensor *copied) {
  add_shape(event, "", copied->shape);
  event->bytes = 2 * bytes_of(copied);
}

static bool is_a(const nl_node *node, const char *name) { return strcmp(node->op->name, name) == 0; }

static double convolution_products(const nl_node *y, const nl_node *weight) {
  return count_of(y) * count_of(weight) / (double)weight->shape.size[0];
}

double nl_multiply_adds(const nl_node *node) {
  nl_node *const *in = node->inputs;
  if (node->op == &nl_conv_op) return convolution_products(node, in[1]);
  if (is_a(node, "convolution's data gradient") || is_a(node, "transposed convolution"))
    return convolution_products(in[0], in[1]);
  if (is_a(node, "convolution's weight gradient")) return convolution_products(in[0], node);
  return is_a(node, "mm") ? count_of(node) * (double)in[0]->shape.size[1] : 0;
}

static double flops_of(const nl_node *node) {
  static const char *const moves[] = {"copy", "cat", "assign", "write to a view"};
  nl_node *const *in = node->inputs;
  if (node->input_count == 0 || !in[0]) return 0;
  for (int i = 0; i < NL_COUNT_OF(moves); i++)
    if (is_a(node, moves[i])) return 0;
  if (nl_multiply_adds(node) > 0) return 2 * nl_multiply_adds(node);
  return fmax(count_of(node), count_of(in[0]));
}

static bool is_operand(const nl_step *step, const nl_node *node) {
  for (int i = 0; i < step->count; i++)
    if (step->operands[i].node == node) return true;
  return false;
}

static void add_fused(nl_trace_event *event, const nl_node *node) {
  NL_TRACE_APPEND(event->fused, ", ", nl_is_sum(node) ? "sum" : node->op->name);
}

/* The maps on the way from the step's operands to its result are what it has fused. Says if `node` is on that way. */
static bool find_fused(nl_trace_event *event, const nl_step *step, const nl_node *node, int depth) {
  enum { DEEPEST = 6 };
  if (is_operand(step, node)) return true;
  if (depth > DEEPEST || (node->shape.rank != 4 && node != step->node && node != step->main)) return false;
  bool on_the_way = false;
  for (int i = 0; i < node->input_count; i++)
    if (node->inputs[i]) on_the_way |= find_fused(event, step, node->inputs[i], depth + 1);
  if (on_the_way && node != step->main) add_fused(event, node);
  return on_the_way;
}

static void add_shapes(nl_trace_event *event, const nl_node *node) {
  enum { MOST_SHOWN = 2 };
  for (int i = 0; i < nl_min(node->input_count, MOST_SHOWN); i++)
    if (node->inputs[i]) add_shape(event, ", ", node->inputs[i]->shape);
  add_shape(event, " -> ", node->shape);
}

void nl_describe_step(nl_trace_event *event, const nl_step *step) {
  const nl_node *node = step->main;
  if (node->op->elementwise && !is_a(node, node->label)) /* many layers are made of these, so say which */
    (void)snprintf(event->name, sizeof event->name, "%s (%s)", node->op->name, node->label);
  find_fused(event, step, step->node, 0);
  if (step->companion) add_fused(event, step->companion);
  if (step->twin) add_fused(event, step->twin);
  add_shapes(event, node);
  event->flops = flops_of(node) + (step->twin ? flops_of(step->twin) : 0);
  event->bytes = bytes_of(&step->out) + bytes_of(&step->companion_out) + bytes_of(&step->twin_out);
  for (int i = 0; i < step->count; i++) {
    const nl_tensor *value = &step->operands[i].value;
    bool again = false;
    for (int earlier = 0; earlier < i; earlier++) again |= nl_tensor_same_view(&step->operands[earlier].value, value);
    if (!again) event->bytes += bytes_of(value);
  }
}
