/* The moments that normalisation uses: a batch's own, those of all ranks, and the running ones. */
#include "graph/ops/statistics.h"
#include "backend/channels.h"
#include "graph/ops.h"
#include "graph/ops/fusion.h"
#include "graph/ops/window.h"

static void lower_moments(nl_step *step) { nl_read_operand(step, nl_as_map(step->main->inputs[0])); }

static nl_status run_moments(const nl_step *s) {
  const nl_tensor *x = nl_operand_value(s, 0);
  return nl_kernels_for(x)->moments(&s->out, x);
}

const nl_op nl_moments_op = {.name = "moments", .lower = lower_moments, .run = run_moments, .per_channel = true};

nl_node *nl_add_statistics(nl_record *r, const nl_op *op, int count, nl_node *const *inputs) {
  nl_node *x = inputs[0];
  nl_node *statistics = nl_add_node(r, op, NL_F64, NL_SHAPE(2, x->shape.size[1]), NL_NO_ATTRIBUTES, count, inputs);
  if (r->status == NL_OK && !x->companion) x->companion = statistics;
  return statistics;
}

nl_node *nl_moments(nl_record *r, nl_node *x) {
  nl_check_map(r, x);
  return nl_add_statistics(r, &nl_moments_op, 1, &x);
}

static nl_node *row(nl_record *r, nl_node *rows, int index) { return nl_narrow(r, rows, 0, index, 1); }

nl_node *nl_moments_over_ranks(nl_record *r, nl_node *moments, nl_exchange exchange) {
  nl_node *mean = row(r, moments, 0), *square = nl_add(r, row(r, moments, 1), nl_mul(r, mean, mean));
  nl_node *all = nl_average_over_ranks(r, nl_cat(r, (nl_node *[]){mean, square}, 2, 0), exchange);
  mean = row(r, all, 0);
  nl_node *variance = nl_clamp(r, nl_sub(r, row(r, all, 1), nl_mul(r, mean, mean)), nl_number(r, all, 0), NULL);
  return nl_cat(r, (nl_node *[]){mean, variance}, 2, 0);
}

static nl_status run_running_moments(const nl_step *s) {
  for (int i = 0; i < 2; i++) {
    nl_tensor place = nl_tensor_select(&s->out, 0, i);
    NL_TRY(s->kernels->copy(&place, nl_operand_value(s, i)));
  }
  return NL_OK;
}

static const nl_op running_moments_op = {.name = "running moments", .run = run_running_moments, .per_channel = true};

static void check_running(nl_record *r, const nl_running *running, int64_t channels) {
  if (!nl_shape_equal(running->mean->shape, NL_SHAPE(channels)) ||
      !nl_shape_equal(running->variance->shape, NL_SHAPE(channels)))
    nl_reject(r, "a running mean of size %s and variance of size %s do not fit %.0f channels",
              nl_shape_text(running->mean->shape).text, nl_shape_text(running->variance->shape).text, (double)channels);
}

nl_node *nl_running_moments(nl_record *r, const nl_running *running) {
  int64_t channels = nl_tensor_count(running->mean);
  check_running(r, running, channels);
  nl_node *mean = nl_leaf(r, running->mean), *variance = nl_leaf(r, running->variance);
  return nl_add_node(r, &running_moments_op, NL_F64, NL_SHAPE(2, channels), NL_NO_ATTRIBUTES,
                     NL_INPUTS(mean, variance));
}

void nl_read_moments(nl_step *step, nl_node *moments) {
  bool apart = moments->op == &running_moments_op && nl_is_pending(moments) && !moments->kept;
  nl_read_operand(step, (nl_operand){.node = apart ? moments->inputs[0] : moments});
  nl_read_operand(step, (nl_operand){.node = apart ? moments->inputs[1] : NULL});
}

nl_channel_norm nl_moments_of(const nl_step *step) {
  const nl_tensor *first = nl_operand_value(step, 0), *second = nl_operand_value(step, 1);
  if (second) return (nl_channel_norm){.mean = *first, .variance = *second};
  return (nl_channel_norm){.mean = nl_tensor_select(first, 0, 0), .variance = nl_tensor_select(first, 0, 1)};
}

enum { MOMENTS, MEAN, VARIANCE, BATCHES }; /* a tracking node's inputs */

static nl_status run_tracking(const nl_step *s) {
  double factors[] = {1, s->main->attr.tracking.correction};
  for (int i = 0; i < 2; i++) {
    nl_tensor batch = nl_tensor_select(nl_operand_value(s, MOMENTS), 0, i);
    nl_channel_move_towards(nl_operand_value(s, MEAN + i), &batch, factors[i], s->main->attr.tracking.momentum);
  }
  const nl_tensor *batches = nl_operand_value(s, BATCHES);
  nl_tensor_set_first(batches, nl_real(nl_tensor_first(batches).real + 1));
  for (int i = MEAN; i <= BATCHES; i++) nl_tensor_changed(nl_operand_value(s, i));
  return NL_OK;
}

static const nl_op tracking_op = {.name = "running statistics", .run = run_tracking, .no_value = true};

nl_node *nl_track_moments(nl_record *r, nl_node *moments, const nl_running *running, double values, double momentum) {
  check_running(r, running, moments->shape.size[1]);
  if (nl_tensor_count(running->batches) != 1)
    return nl_reject(r, "a count of batches cannot have size %s", nl_shape_text(running->batches->shape).text);
  nl_node *mean = nl_target(r, running->mean), *variance = nl_target(r, running->variance);
  nl_node *batches = nl_target(r, running->batches);
  return nl_add_node(r, &tracking_op, NL_F32, (nl_shape){0},
                     (nl_attributes){.tracking = {momentum, values / (values - 1)}},
                     NL_INPUTS(moments, mean, variance, batches));
}
