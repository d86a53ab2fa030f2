/* A foreign call is a hub node over its inputs, with one given node for each output. Its gradient mirrors that: one
 * node that calls backward, and one for each input's gradient. The hubs' own values mean nothing. */
#include "graph/op.h"
#include "graph/ops.h"
#include <stdlib.h>
#include <string.h>

static nl_foreign *foreign_of(const nl_node *node) { return node->attr.foreign.context; }

static nl_attributes part_of(nl_foreign *foreign, int index) { return (nl_attributes){.foreign = {foreign, index}}; }

static nl_status run_backward(const nl_step *s) {
  nl_foreign *foreign = foreign_of(s->main);
  nl_tensor *values = calloc(s->count + 1, sizeof *values);
  if (!values) return NL_NO_MEMORY;
  for (int i = 0; i < s->count; i++) values[i] = s->operands[i].value;
  for (int i = 0; i < foreign->input_count; i++) nl_tensor_release(&foreign->input_gradients[i]);
  nl_status status = foreign->backward(foreign, values, s->err);
  free(values);
  return status;
}

/* Lua code expects what Lua owns to be contiguous. */
static void lower_backward(nl_step *step) {
  for (int i = 0; i < step->main->input_count; i++) nl_read_operand(step, nl_as_contiguous(step->main->inputs[i]));
}

static const nl_op backward_op = {
    .name = "a hand-written backward", .lower = lower_backward, .run = run_backward, .no_value = true};

static nl_status run_input_gradient(const nl_step *s) {
  int index = s->main->attr.foreign.index;
  nl_tensor *given = &foreign_of(s->main)->input_gradients[index], gradient;
  if (!given->storage)
    return nl_fail(s->err, NL_INVALID, "%s gave no gradient for input %d", s->node->label, index + 1);
  if (nl_tensor_count(given) != nl_tensor_count(&s->out) || !nl_tensor_reshape(&gradient, given, s->out.shape))
    return nl_fail(s->err, NL_INVALID, "%s gave a gradient of size %s for an input of size %s", s->node->label,
                   nl_shape_text(given->shape).text, nl_shape_text(s->out.shape).text);
  nl_status status = s->kernels->copy(&s->out, &gradient);
  nl_tensor_release(given);
  return status;
}

static const nl_op input_gradient_op = {.name = "a hand-written gradient", .run = run_input_gradient};

static void derive_hub(nl_record *r, nl_node *hub, nl_node *g) {
  (void)g;
  nl_foreign *foreign = foreign_of(hub);
  int count = foreign->input_count + foreign->output_count;
  nl_node **inputs = calloc(count, sizeof(nl_node *));
  if (!inputs) {
    nl_record_fail(r, NL_NO_MEMORY, &(nl_error){"out of memory"});
    return;
  }
  memcpy(inputs, hub->inputs, foreign->input_count * sizeof(nl_node *));
  for (int i = 0; i < foreign->output_count; i++) {
    const nl_node *output = foreign->outputs[i];
    inputs[foreign->input_count + i] = output->gradient ? output->gradient : nl_zeros_like(r, output);
  }
  hub->gradient = nl_add_node(r, &backward_op, NL_F32, (nl_shape){0}, hub->attr, count, inputs);
  free(inputs);
  for (int i = 0; i < foreign->input_count; i++) {
    nl_node *x = hub->inputs[i];
    nl_add_gradient(r, x,
                    nl_add_node(r, &input_gradient_op, x->dtype, x->shape, part_of(foreign, i), 1, &hub->gradient));
  }
}

const nl_op nl_foreign_op = {.name = "a hand-written module", .derive = derive_hub};

/* Only wakes the hub, which reads each output's gradient itself. */
static void derive_output(nl_record *r, nl_node *node, nl_node *g) {
  (void)r;
  node->inputs[0]->gradient = g;
}

static const nl_op output_op = {.name = "a hand-written module's output", .derive = derive_output};

nl_node *nl_foreign_call(nl_record *r, nl_foreign *foreign, nl_node *const *inputs, const nl_tensor *outputs) {
  nl_node *hub =
      nl_add_node(r, &nl_foreign_op, NL_F32, (nl_shape){0}, part_of(foreign, 0), foreign->input_count, inputs);
  for (int i = 0; i < foreign->output_count; i++) {
    nl_node *output = nl_add_node(r, &output_op, outputs[i].dtype, outputs[i].shape, NL_NO_ATTRIBUTES, 1, &hub);
    output->given = true;
    if (r->status == NL_OK) nl_node_set_value(output, &outputs[i]);
    foreign->outputs[i] = output;
  }
  return hub;
}
