#include "graph/anomaly.h"

#include <math.h>
#include <stdlib.h>

_Thread_local nl_watch *nl_current_watch;

static bool is_faulty(const nl_census *census) { return census->nans + census->infinities > 0; }

static bool holds_reals(const nl_node *node) { return node && !node->op->no_value && nl_dtype_is_float(node->dtype); }

static nl_status take_census(nl_census *census, const nl_tensor *x, nl_error *err) {
  *census = (nl_census){.shape = x->shape, .least = INFINITY, .greatest = -INFINITY};
  nl_tensor copy;
  NL_TRY(nl_tensor_new(&copy, NL_F64, x->shape, NL_CONTIGUOUS, err));
  nl_status status = nl_kernels_for(&copy)->copy(&copy, x);
  const double *values = nl_tensor_data(&copy);
  for (int64_t i = 0, count = nl_tensor_count(x); i < count && status == NL_OK; i++) {
    if (isfinite(values[i])) {
      census->least = fmin(census->least, values[i]);
      census->greatest = fmax(census->greatest, values[i]);
      continue;
    }
    if (!is_faulty(census)) census->first = i;
    ++*(isnan(values[i]) ? &census->nans : &census->infinities);
  }
  nl_tensor_release(&copy);
  return status == NL_OK ? NL_OK : nl_fail(err, status, "out of memory");
}

/* One fast pass, which clears nearly every value. */
static bool is_surely_finite(const nl_tensor *x) {
  nl_tensor sum;
  if (!nl_tensor_has_layout(x, NL_CONTIGUOUS) && !nl_tensor_has_layout(x, NL_CHANNELS_LAST)) return false;
  if (nl_tensor_new(&sum, NL_F64, (nl_shape){0}, NL_CONTIGUOUS, NULL) != NL_OK) return false;
  nl_tensor flat = nl_tensor_dense_view(x, NL_SHAPE(nl_tensor_count(x)), NL_CONTIGUOUS);
  bool finite = nl_kernels_for(x)->sum_of_squares(&sum, &flat) == NL_OK && isfinite(nl_tensor_first(&sum).real);
  nl_tensor_release(&sum);
  return finite;
}

static const nl_anomaly *recall(const nl_census *census) {
  const nl_watch *watch = nl_current_watch;
  for (int age = 1; age <= NL_ANOMALIES_REMEMBERED && is_faulty(census); age++) {
    int i = (watch->next_recent + NL_ANOMALIES_REMEMBERED - age) % NL_ANOMALIES_REMEMBERED;
    if (watch->recent[i].nans == census->nans && watch->recent[i].infinities == census->infinities)
      return &watch->recent[i].anomaly;
  }
  return NULL;
}

static void remember(const nl_census *census, const nl_anomaly *anomaly) {
  nl_watch *watch = nl_current_watch;
  watch->recent[watch->next_recent].nans = census->nans;
  watch->recent[watch->next_recent].infinities = census->infinities;
  watch->recent[watch->next_recent].anomaly = *anomaly;
  watch->next_recent = (watch->next_recent + 1) % NL_ANOMALIES_REMEMBERED;
}

static const nl_anomaly *graver(const nl_anomaly *a, const nl_anomaly *b) {
  if (!a || !b) return a ? a : b;
  if (a->intended != b->intended) return a->intended ? b : a;
  return a->order <= b->order ? a : b;
}

static nl_status set_anomaly(nl_node *node, const nl_anomaly *anomaly, nl_error *err) {
  if (!node->anomaly) node->anomaly = malloc(sizeof *node->anomaly);
  if (!node->anomaly) return nl_fail(err, NL_NO_MEMORY, "out of memory");
  *node->anomaly = *anomaly;
  return NL_OK;
}

static nl_anomaly start_anomaly(const nl_node *node, const nl_census *result) {
  return (nl_anomaly){.label = node->label,
                      .op = node->op->name,
                      .place = node->place,
                      .order = nl_current_watch->count++,
                      .result = *result};
}

/* Describes an operand in `own`, and gives it the anomaly that it brought from outside the record, if any. */
static nl_status examine_operand(nl_anomaly *own, const nl_operand *operand, nl_error *err) {
  nl_node *node = operand->node;
  nl_census census;
  NL_TRY(take_census(&census, &operand->value, err));
  if (own->operand_count < NL_OPERANDS_DESCRIBED) own->operands[own->operand_count++] = census;
  if (node->anomaly || !is_faulty(&census)) return NL_OK;
  const nl_anomaly *earlier = recall(&census);
  if (earlier) return set_anomaly(node, earlier, err);
  if (node->input_count > 0) { /* a hand-written module's output */
    nl_anomaly foreign = start_anomaly(node, &census);
    return set_anomaly(node, &foreign, err);
  }
  own->intended |= node->shape.rank == 0 && own->result.nans == 0;
  return NL_OK;
}

static nl_status examine(nl_node *node, const nl_tensor *value, const nl_step *step) {
  if (!holds_reals(node) || is_surely_finite(value)) return NL_OK;
  nl_census result;
  NL_TRY(take_census(&result, value, step->err));
  if (!is_faulty(&result)) return NL_OK;

  nl_anomaly own = start_anomaly(node, &result);
  const nl_anomaly *inherited = NULL;
  for (const nl_operand *operand = step->operands; operand < step->operands + step->count; operand++) {
    if (!holds_reals(operand->node)) continue;
    NL_TRY(examine_operand(&own, operand, step->err));
    inherited = graver(inherited, operand->node->anomaly);
  }
  if (own.operand_count == 0) inherited = recall(&result); /* a hand-written gradient */
  if (inherited && inherited->intended && result.nans > 0) inherited = NULL;
  return set_anomaly(node, inherited ? inherited : &own, step->err);
}

nl_status nl_watch_step(const nl_step *step) {
  NL_TRY(examine(step->node, &step->out, step));
  NL_TRY(examine(step->twin, &step->twin_out, step));
  if (step->companion && step->node->anomaly) return set_anomaly(step->companion, step->node->anomaly, step->err);
  return examine(step->companion, &step->companion_out, step);
}

nl_status nl_watch_results(nl_node *const *results, int count, nl_error *err) {
  if (!nl_current_watch) return NL_OK;
  const nl_anomaly *gravest = NULL;
  for (int i = 0; i < count; i++) {
    const nl_anomaly *anomaly = results[i]->anomaly;
    if (!anomaly || !holds_reals(results[i]) || !results[i]->value.storage) continue;
    nl_census census;
    NL_TRY(take_census(&census, &results[i]->value, err));
    remember(&census, anomaly);
    bool is_loss = nl_shape_count(census.shape) == 1;
    if (is_loss || !anomaly->intended) gravest = graver(gravest, anomaly);
  }
  nl_current_watch->found = gravest ? *gravest : (nl_anomaly){0};
  return NL_OK;
}
