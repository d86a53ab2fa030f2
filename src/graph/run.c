#include "graph/run.h"

#include "base/interrupt.h"
#include "graph/anomaly.h"
#include "graph/describe.h"
#include "graph/plan.h"
#include "graph/recompute.h"
#include <stdlib.h>

/* [N,G,C,H,W] is a map whose channels are in groups, as on their way through a shuffle. It too can be channels-last. */
enum { GROUPED_RANK = 5 };

static nl_shape ungrouped(nl_shape s) { return NL_SHAPE(s.size[0], s.size[1] * s.size[2], s.size[3], s.size[4]); }

static bool has_channels_last(const nl_tensor *x) {
  int rank = x->shape.rank, width = rank - 1;
  if ((rank != 4 && rank != GROUPED_RANK) || x->shape.size[width - 1] * x->shape.size[width] <= 1) return false;
  for (int d = 1; d < width - 1; d++)
    if (x->shape.size[d] > 1 && x->stride[d] > 0 && (x->stride[d] == 1 || x->stride[d] < x->stride[width])) return true;
  return false;
}

static nl_status new_buffer(nl_tensor *tensor, nl_dtype dtype, nl_shape shape, nl_layout layout, nl_error *err) {
  if (shape.rank != GROUPED_RANK || layout != NL_CHANNELS_LAST) return nl_tensor_new(tensor, dtype, shape, layout, err);
  NL_TRY(nl_tensor_new(tensor, dtype, ungrouped(shape), layout, err));
  nl_tensor_reshape(tensor, tensor, shape);
  return NL_OK;
}

nl_status nl_make_copy(nl_tensor *tensor, nl_layout layout, nl_error *err) {
  int64_t start = nl_trace_begin();
  nl_tensor copy;
  NL_TRY(new_buffer(&copy, tensor->dtype, tensor->shape, layout, err));
  if (nl_kernels_for(&copy)->copy(&copy, tensor) != NL_OK) {
    nl_tensor_release(&copy);
    return nl_fail(err, NL_NO_MEMORY, "out of memory");
  }
  nl_tensor_release(tensor);
  *tensor = copy;
  nl_trace_event *event = nl_trace_end(start, "change of layout");
  if (event) nl_describe_copy(event, tensor);
  return NL_OK;
}

nl_status nl_make_dense(nl_tensor *tensor, nl_layout layout, nl_error *err) {
  return nl_tensor_has_layout(tensor, layout) ? NL_OK : nl_make_copy(tensor, layout, err);
}

/* An input's dense copy waits for backward. That of any other node would double what is kept. */
static bool wants_dense_copy(const nl_node *node) { return node->run.dense_uses > 0 || (node->given && node->kept); }

static void free_if_unused(nl_node *node, nl_retention retention) {
  if (node->dense && !wants_dense_copy(node)) nl_node_drop_dense(node);
  bool stays = node->kept || node->given || (retention == NL_KEEP_INTERMEDIATES && node->storing != NL_RECOMPUTE);
  if (node->run.uses == 0 && !stays && node->value.storage) nl_tensor_release(&node->value);
}

/* The node's own value stays as it is, so that no other reader's layout, and so its bits, depends on this one. */
static nl_status share_dense(nl_operand *operand, nl_error *err) {
  nl_node *node = operand->node;
  bool copied = node->dense && nl_tensor_has_layout(node->dense, operand->layout);
  operand->value = nl_tensor_share(copied ? node->dense : &node->value);
  node->run.dense_uses--;
  if (nl_tensor_has_layout(&operand->value, operand->layout)) return NL_OK;
  NL_TRY(nl_make_copy(&operand->value, operand->layout, err));
  if (!node->dense && wants_dense_copy(node)) node->dense = calloc(1, sizeof *node->dense);
  if (node->dense && !node->dense->storage) *node->dense = nl_tensor_share(&operand->value);
  return NL_OK;
}

/* Moves or shares each value into its operand, so that a buffer on its last use is the step's alone. */
static nl_status take_operands(nl_step *step, nl_retention retention) {
  for (nl_operand *operand = step->operands; operand < step->operands + step->count; operand++) {
    if (!operand->node) continue;
    if (!nl_node_has_value(operand->node)) /* a hook can write after the plan is made */
      return nl_refuse_changed_input(step->node, operand->node, step->err);
    if (operand->dense)
      NL_TRY(share_dense(operand, step->err));
    else
      operand->value = nl_tensor_share(&operand->node->value);
    operand->node->run.uses--;
    free_if_unused(operand->node, retention);
    if (step->target && nl_tensor_may_overlap(step->target, &operand->value) &&
        !nl_tensor_same_view(step->target, &operand->value))
      NL_TRY(nl_make_copy(&operand->value, NL_CONTIGUOUS, step->err));
  }
  return NL_OK;
}

static nl_layout result_layout(const nl_step *step) {
  if (step->main->op->layout == NL_MAP_RESULT) return NL_CHANNELS_LAST;
  for (int i = 0; step->main->op->layout == NL_RESULT_LIKE_OPERANDS && i < step->count; i++)
    if (has_channels_last(&step->operands[i].value)) return NL_CHANNELS_LAST;
  return NL_CONTIGUOUS;
}

static const nl_tensor *spare_buffer(const nl_step *step, nl_layout layout) {
  for (int i = 0; i < step->count; i++) {
    const nl_tensor *x = &step->operands[i].value;
    if (step->operands[i].reusable && x->storage && x->storage->references == 1 && x->dtype == step->node->dtype &&
        nl_shape_equal(x->shape, step->node->shape) && nl_tensor_has_layout(x, layout))
      return x;
  }
  return NULL;
}

static nl_status make_outputs(nl_step *step) {
  nl_layout layout = result_layout(step);
  const nl_tensor *place = step->target ? step->target : spare_buffer(step, layout);
  if (place)
    step->out = nl_tensor_share(place);
  else
    NL_TRY(new_buffer(&step->out, step->node->dtype, step->node->shape, layout, step->err));
  if (step->twin)
    NL_TRY(nl_tensor_new(&step->twin_out, step->twin->dtype, step->twin->shape, NL_CONTIGUOUS, step->err));
  if (!step->companion) return NL_OK;
  return nl_tensor_new(&step->companion_out, step->companion->dtype, step->companion->shape, layout, step->err);
}

static nl_status make_view(nl_step *step) {
  nl_tensor view, *input = &step->operands[0].value;
  if (!step->main->op->view(&view, step->main, input)) {
    bool ends_shuffle = input->shape.rank == GROUPED_RANK && has_channels_last(input) &&
                        nl_shape_equal(ungrouped(input->shape), step->main->shape);
    NL_TRY(nl_make_copy(input, ends_shuffle ? NL_CHANNELS_LAST : NL_CONTIGUOUS, step->err));
    step->main->op->view(&view, step->main, input);
  }
  step->out = nl_tensor_share(&view);
  return NL_OK;
}

static nl_status call_kernel(nl_step *step) {
  int64_t start = nl_trace_begin();
  NL_TRY(make_outputs(step));
  step->kernels = nl_kernels_for(&step->out);
  nl_tensor_changed(&step->out); /* a spare buffer too, which may have been a weight with a packed copy */
  step->err->text[0] = '\0';
  nl_status status = step->main->op->run(step);
  if (status != NL_OK)
    return step->err->text[0] ? status : nl_fail(step->err, status, "out of memory in %s", step->node->label);
  nl_trace_event *event = nl_trace_end(start, step->main->op->name);
  if (event) nl_describe_step(event, step);
  return NL_OK;
}

static nl_status run_step(nl_step *step, nl_retention retention, nl_error *err) {
  NL_TRY(nl_check_interrupt(err));
  step->err = err;
  nl_status status = take_operands(step, retention);
  if (status == NL_OK) status = step->main->op->view ? make_view(step) : call_kernel(step);
  if (status == NL_OK && nl_current_watch) status = nl_watch_step(step);
  if (status == NL_OK) nl_node_set_value(step->node, &step->out);
  if (status == NL_OK && step->twin) nl_node_set_value(step->twin, &step->twin_out);
  if (status == NL_OK && step->companion) {
    nl_node_set_value(step->companion, &step->companion_out);
    free_if_unused(step->companion, retention);
  }
  for (int i = 0; i < step->count; i++)
    if (step->operands[i].node) nl_tensor_release(&step->operands[i].value);
  nl_tensor_release(&step->out);
  nl_tensor_release(&step->companion_out);
  nl_tensor_release(&step->twin_out);
  return status;
}

nl_status nl_run(nl_record *r, nl_node *const *roots, int count, nl_retention retention, nl_error *err) {
  NL_TRY(nl_record_take_error(r, err));
  if (r->running) return nl_fail(err, NL_INVALID, "a value cannot be read while its record runs");
  r->running = true;
  nl_step *steps;
  nl_pile pile = {0};
  nl_status status = nl_plan(&steps, &pile, r, roots, count, err);
  if (status == NL_OK && r->recomputes && retention == NL_FREE_INTERMEDIATES) status = nl_keep_sources_instead(r, err);
  for (nl_node *node = r->newest; node && status == NL_OK; node = node->previous) free_if_unused(node, retention);
  for (nl_step *step = steps; step && status == NL_OK; step = step->next) status = run_step(step, retention, err);
  nl_pile_free_from(&pile, NULL);
  r->running = false;
  return status;
}
