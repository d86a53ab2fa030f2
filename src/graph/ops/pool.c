#include "backend/geometry.h"
#include "graph/ops.h"
#include "graph/ops/fusion.h"
#include "graph/ops/window.h"

static void lower_loaded(nl_step *step) { nl_read_through_load(step, step->main->inputs[0], false); }

static void lower_maps(nl_step *step) {
  for (int i = 0; i < step->main->input_count; i++) nl_read_operand(step, nl_as_map(step->main->inputs[i]));
}

/* Only in a replay: forward gets the taps along with the maxima. */
static nl_status run_taps(const nl_step *s) {
  nl_load x = nl_load_of(s, 0);
  nl_tensor maxima;
  NL_TRY(nl_tensor_new(&maxima, x.map->dtype, s->out.shape, NL_CHANNELS_LAST, s->err));
  nl_status status = nl_kernels_for(&maxima)->max_pool(&maxima, &s->out, &x, &s->main->attr.window);
  nl_tensor_release(&maxima);
  return status;
}

static const nl_op taps_op = {
    .name = "max pooling's winners", .lower = lower_loaded, .run = run_taps, .layout = NL_MAP_RESULT};

static nl_status run_max_grad(const nl_step *s) {
  return s->kernels->max_pool_grad(&s->out, nl_operand_value(s, 0), nl_operand_value(s, 1), &s->main->attr.window);
}

static const nl_op max_grad_op = {
    .name = "max pooling's gradient", .lower = lower_maps, .run = run_max_grad, .layout = NL_MAP_RESULT};

static void lower_max(nl_step *step) {
  lower_loaded(step);
  nl_take_companion(step, &taps_op);
}

static nl_status run_max(const nl_step *s) {
  nl_load x = nl_load_of(s, 0);
  return s->kernels->max_pool(&s->out, s->companion ? &s->companion_out : NULL, &x, &s->main->attr.window);
}

/* After an activation the maxima can gate their own gradients, and then the larger map need not be kept. */
static void derive_max(nl_record *r, nl_node *node, nl_node *g) {
  nl_node *x = node->inputs[0];
  if (x->op == &nl_activate_op) {
    g = nl_add_node(r, &nl_gate_op, node->dtype, node->shape, x->attr, NL_INPUTS(g, node));
    x = x->inputs[0];
  }
  nl_add_gradient(r, x, nl_add_node(r, &max_grad_op, x->dtype, x->shape, node->attr, NL_INPUTS(g, node->companion)));
}

static const nl_op max_op = {
    .name = "max pooling", .lower = lower_max, .run = run_max, .layout = NL_MAP_RESULT, .derive = derive_max};

static nl_status run_average_grad(const nl_step *s) {
  return s->kernels->average_pool_grad(&s->out, nl_operand_value(s, 0), &s->main->attr.window);
}

static const nl_op average_grad_op = {
    .name = "average pooling's gradient", .lower = lower_maps, .run = run_average_grad, .layout = NL_MAP_RESULT};

static nl_status run_average(const nl_step *s) {
  nl_load x = nl_load_of(s, 0);
  return s->kernels->average_pool(&s->out, &x, &s->main->attr.window);
}

static void derive_average(nl_record *r, nl_node *node, nl_node *g) {
  nl_node *x = node->inputs[0];
  nl_add_gradient(r, x, nl_add_node(r, &average_grad_op, x->dtype, x->shape, node->attr, 1, &g));
}

static const nl_op average_op = {.name = "average pooling",
                                 .lower = lower_loaded,
                                 .run = run_average,
                                 .layout = NL_MAP_RESULT,
                                 .derive = derive_average};

static nl_node *add_pool(nl_record *r, const nl_op *op, nl_node *x, nl_window window, bool round_up) {
  window.dilation[0] = window.dilation[1] = window.groups = 1;
  nl_shape shape = nl_window_shape(r, x, &window, round_up);
  for (int axis = 0; axis < 2; axis++)
    if (window.pad[axis] > window.kernel[axis] / 2)
      return nl_reject(r, "a padding of %d is more than half the window of %d", window.pad[axis], window.kernel[axis]);
  return nl_add_node(r, op, x->dtype, shape, (nl_attributes){.window = window}, 1, &x);
}

nl_node *nl_max_pool(nl_record *r, nl_node *x, nl_window window, bool round_up) {
  nl_node *y = add_pool(r, &max_op, x, window, round_up);
  nl_dtype dtype = nl_window_taps(&window) <= UINT8_MAX + 1 ? NL_U8 : NL_I32;
  nl_node *taps = nl_add_node(r, &taps_op, dtype, y->shape, y->attr, 1, &x);
  y->companion = taps;
  return r->status == NL_OK ? y : taps;
}

nl_node *nl_average_pool(nl_record *r, nl_node *x, nl_window window, bool round_up) {
  return add_pool(r, &average_op, x, window, round_up);
}
