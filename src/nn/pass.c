#include "nn/pass.h"

#include "graph/alias.h"
#include "graph/anomaly.h"
#include "graph/derive.h"
#include "graph/run.h"
#include <stdlib.h>

void nl_nodes_add(nl_record *r, nl_nodes *list, nl_node *node) {
  if (r->status != NL_OK) return;
  if (list->count == list->room) {
    int room = 2 * list->room + 4;
    nl_node **at = realloc(list->at, room * sizeof(nl_node *));
    if (!at) {
      nl_record_fail(r, NL_NO_MEMORY, &(nl_error){"out of memory"});
      return;
    }
    *list = (nl_nodes){at, list->count, room};
  }
  list->at[list->count++] = node;
}

static nl_parameter *parameter_of(const nl_node *sink) {
  return sink->op == &nl_foreign_op ? NULL : sink->attr.foreign.context;
}

void nl_pass_free(nl_pass *pass) {
  for (int i = 0; i < pass->sinks.count; i++) nl_parameter_release(parameter_of(pass->sinks.at[i]));
  nl_record_truncate(&pass->record, NULL);
  free(pass->inputs.at);
  free(pass->outputs.at);
  free(pass->effects.at);
  free(pass->sinks.at);
  free(pass->overlays.at);
  *pass = (nl_pass){0};
}

nl_node *nl_pass_input(nl_pass *pass, const nl_tensor *tensor, bool needs_gradient) {
  nl_node *leaf = nl_leaf(&pass->record, tensor);
  leaf->needs_gradient = needs_gradient && nl_dtype_is_float(tensor->dtype);
  nl_nodes_add(&pass->record, &pass->inputs, leaf);
  return leaf;
}

nl_node *nl_pass_parameter(nl_pass *pass, const nl_tensor *value, nl_parameter *parameter) {
  nl_node *leaf = nl_leaf(&pass->record, value);
  nl_nodes_add(&pass->record, &pass->sinks, leaf);
  if (pass->record.status == NL_OK)
    leaf->attr = (nl_attributes){.foreign = {nl_parameter_share(parameter), parameter->form}};
  return leaf;
}

bool nl_pass_is_parameter(const nl_pass *pass, const nl_node *node) {
  for (int i = 0; node->given && i < pass->sinks.count; i++)
    if (pass->sinks.at[i] == node) return true;
  return false;
}

void nl_pass_foreign_call(nl_pass *pass, nl_foreign *foreign, nl_node *const *inputs, const nl_tensor *outputs) {
  nl_nodes_add(&pass->record, &pass->sinks, nl_foreign_call(&pass->record, foreign, inputs, outputs));
}

/* An overlay is two leaves in a row: the storage itself, to write back to, and its contents before the first write. */
static nl_node *find_overlay(const nl_pass *pass, const nl_tensor *tensor) {
  for (int i = 0; i + 1 < pass->overlays.count; i += 2)
    if (pass->overlays.at[i]->value.storage == tensor->storage) return pass->overlays.at[i + 1];
  return NULL;
}

bool nl_pass_overlays(const nl_pass *pass, const nl_tensor *tensor) { return find_overlay(pass, tensor) != NULL; }

nl_node *nl_pass_overlay(nl_pass *pass, const nl_tensor *tensor) {
  nl_record *r = &pass->record;
  nl_node *contents = find_overlay(pass, tensor);
  if (!contents) {
    nl_tensor whole = {.storage = tensor->storage, .dtype = tensor->dtype, .stride = {1}};
    whole.shape = NL_SHAPE((int64_t)(tensor->storage->bytes / nl_dtype_bytes(tensor->dtype)));
    nl_node *storage = nl_live_leaf(r, &whole);
    contents = nl_leaf(r, &whole);
    nl_preserve_leaves(r, tensor->storage);
    nl_tensor_changed(tensor); /* a reading writes it, and an error may then end the pass */
    nl_nodes_add(r, &pass->overlays, storage);
    nl_nodes_add(r, &pass->overlays, contents);
  }
  return nl_strided(r, nl_latest(r, contents), tensor);
}

static void mark_trainable(nl_pass *pass, bool accumulate) {
  for (int i = 0; i < pass->sinks.count; i++) {
    nl_node *sink = pass->sinks.at[i];
    const nl_parameter *parameter = parameter_of(sink);
    if (parameter) sink->needs_gradient = accumulate && !parameter->frozen && nl_dtype_is_float(sink->dtype);
  }
}

nl_status nl_pass_finish(nl_pass *pass, bool for_backward, nl_error *err) {
  nl_record *r = &pass->record;
  for (int i = 0; i + 1 < pass->overlays.count; i += 2)
    nl_nodes_add(r, &pass->effects, nl_assign(r, &pass->overlays.at[i]->value, nl_latest(r, pass->overlays.at[i + 1])));
  pass->overlays.count = 0;
  pass->finished = true;
  mark_trainable(pass, true);
  if (for_backward) nl_keep_for_backward(r, pass->outputs.at, pass->outputs.count);

  nl_nodes roots = {0};
  for (int i = 0; i < pass->outputs.count; i++) nl_nodes_add(r, &roots, pass->outputs.at[i]);
  for (int i = 0; i < pass->effects.count; i++) nl_nodes_add(r, &roots, pass->effects.at[i]);
  pass->effects.count = 0;
  nl_status status = nl_run(r, roots.at, roots.count, NL_FREE_INTERMEDIATES, err);
  /* An op in place has only its effect. A module's effects write scratch space, which may hold anything. */
  if (status == NL_OK)
    status = nl_watch_results(roots.at, pass->outputs.count ? pass->outputs.count : roots.count, err);
  free(roots.at);
  return status;
}

nl_status nl_pass_read(nl_pass *pass, nl_node *node, nl_tensor *value, nl_error *err) {
  *value = (nl_tensor){0};
  NL_TRY(nl_record_take_error(&pass->record, err));
  if (!nl_node_has_value(node))
    NL_TRY(nl_run(&pass->record, &node, 1, pass->finished ? NL_FREE_INTERMEDIATES : NL_KEEP_INTERMEDIATES, err));
  *value = nl_tensor_share(&node->value);
  return NL_OK;
}

static void add_output_gradients(nl_pass *pass, const nl_tensor *gradients, nl_nodes *seeds) {
  nl_record *r = &pass->record;
  for (int i = 0; i < pass->outputs.count; i++) {
    const nl_node *output = pass->outputs.at[i];
    if (gradients[i].storage && !nl_shape_equal(gradients[i].shape, output->shape))
      nl_reject(r, "a gradient of size %s does not fit an output of size %s", nl_shape_text(gradients[i].shape).text,
                nl_shape_text(output->shape).text);
    nl_nodes_add(r, seeds, gradients[i].storage ? nl_cast(r, nl_leaf(r, &gradients[i]), output->dtype) : NULL);
  }
}

/* The node that adds a leaf's gradient to its parameter's. */
static nl_node *accumulation(nl_record *r, const nl_node *leaf, double scale) {
  nl_parameter *parameter = parameter_of(leaf);
  if (parameter->form != leaf->attr.foreign.index)
    return nl_reject(r, "a parameter of %s (size %s) has changed its type or size since forward", leaf->label,
                     nl_shape_text(leaf->shape).text);
  nl_error err;
  nl_status status = nl_parameter_fit_gradient(parameter, leaf->dtype, leaf->shape, &err);
  if (status != NL_OK) return nl_record_fail(r, status, &err);
  nl_node *share = scale == 1 ? leaf->gradient : nl_scale(r, leaf->gradient, scale);
  return nl_assign(r, &parameter->gradient, nl_add(r, nl_live_leaf(r, &parameter->gradient), share));
}

/* Nothing earlier in the pass adds to the sink's gradient. A foreign call might, with any parameter. */
static bool is_first_use(const nl_pass *pass, int sink) {
  const nl_parameter *parameter = parameter_of(pass->sinks.at[sink]);
  for (int i = 0; i < sink; i++)
    if (!parameter_of(pass->sinks.at[i]) || parameter_of(pass->sinks.at[i]) == parameter) return false;
  return parameter != NULL;
}

/* The last layer's come first, so that each layer's buffers go as soon as it is done. Input gradients end the list. */
static void add_backward_roots(nl_pass *pass, const nl_backward *request, nl_nodes *roots) {
  nl_record *r = &pass->record;
  for (int i = pass->sinks.count - 1; i >= 0 && r->status == NL_OK; i--) {
    const nl_node *sink = pass->sinks.at[i];
    r->place = -sink->place;
    if (sink->gradient)
      nl_nodes_add(r, roots, parameter_of(sink) ? accumulation(r, sink, request->scale) : sink->gradient);
    nl_notice ready = {request->when_ready.call, request->when_ready.context, parameter_of(sink)};
    if (ready.call && is_first_use(pass, i)) nl_nodes_add(r, roots, nl_notify(r, ready));
  }
  for (int i = 0; request->input_gradients && i < pass->inputs.count; i++) {
    nl_node *input = pass->inputs.at[i];
    nl_nodes_add(r, roots, nl_copy(r, input->gradient ? input->gradient : nl_zeros_like(r, input), input->dtype));
  }
}

nl_status nl_pass_backward(nl_pass *pass, const nl_backward *request, nl_error *err) {
  nl_record *r = &pass->record;
  if (!pass->finished || r->running) return nl_fail(err, NL_INVALID, "backward needs a forward that has finished");
  const nl_node *mark = r->newest;
  for (int i = 0; i < pass->inputs.count; i++)
    pass->inputs.at[i]->needs_gradient = request->input_gradients && nl_dtype_is_float(pass->inputs.at[i]->dtype);
  mark_trainable(pass, request->accumulate);
  for (nl_node *node = r->newest; node; node = node->previous) node->kept = false;

  nl_nodes seeds = {0}, roots = {0};
  add_output_gradients(pass, request->output_gradients, &seeds);
  if (r->status == NL_OK) nl_derive(r, pass->outputs.at, seeds.at, seeds.count);
  add_backward_roots(pass, request, &roots);
  nl_status status = nl_run(r, roots.at, roots.count, NL_FREE_INTERMEDIATES, err);
  if (status == NL_OK) status = nl_watch_results(roots.at, roots.count, err);
  for (int i = 0; status == NL_OK && roots.at && request->input_gradients && i < pass->inputs.count; i++)
    request->input_gradients[i] = nl_tensor_share(&roots.at[roots.count - pass->inputs.count + i]->value);

  free(seeds.at);
  free(roots.at);
  nl_record_truncate(r, mark);
  nl_record_forget(r);
  return status;
}
