/* Chooses each pass's algorithm from its shapes alone, so that a run can be repeated. */
#include "backend/cpu/conv/algorithms.h"

#include "backend/cpu/conv/winograd.h"
#include "backend/cpu/table.h"

static bool is_plain_three(const nl_axis *axis) { return axis->taps == 3 && axis->stride == 1 && axis->dilation == 1; }

/* Costs are in multiply-adds of the register tile, and were fitted to bench_layers. */
static bool prefers_winograd(const nl_plan *plan) {
  enum { PER_PATCH_CHANNEL = 1300, PER_WEIGHT = 900 };
  if (!is_plain_three(&plan->rows) || !is_plain_three(&plan->columns) || plan->packing.groups > 1) return false;
  if (nl_conv_algorithm_chosen() != NL_CHEAPEST_ALGORITHM) return nl_conv_algorithm_chosen() == NL_WINOGRAD;
  double sources = (double)plan->source.channels, targets = (double)plan->target.channels;
  double patches = (double)nl_patching_of(plan).count;
  double direct = (double)nl_box_pixels(&plan->target.box) * 9 * sources * targets;
  return (patches * NL_POINTS + PER_WEIGHT) * sources * targets + patches * PER_PATCH_CHANNEL * (sources + targets) <
         direct;
}

static nl_status convolve(nl_plan plan, nl_destination target, const nl_load *source, const nl_tensor *weight) {
  return (prefers_winograd(&plan) ? nl_winograd : nl_direct)(plan, target, source, weight);
}

static nl_status conv(const nl_store *y, const nl_load *x, const nl_tensor *weight, const nl_window *window) {
  return convolve(nl_plan_of(x->map, y->map, weight, window, false), (nl_destination){.store = y}, x, weight);
}

static nl_status conv_grad_input(const nl_gate_grad *dx, const nl_tensor *dy, const nl_tensor *weight,
                                 const nl_window *window) {
  return convolve(nl_plan_of(dx->g, dy, weight, window, true), (nl_destination){.gate = dx}, &(nl_load){.map = dy},
                  weight);
}

static nl_status conv_grad_weight(const nl_tensor *dweight, const nl_tensor *dy, const nl_load *x,
                                  const nl_window *window) {
  nl_plan plan = nl_plan_of(x->map, dy, dweight, window, false);
  return (prefers_winograd(&plan) ? nl_winograd_grad_weight : nl_direct_grad_weight)(plan, dweight, x);
}

void nl_cpu_add_conv(nl_kernels *table) {
  table->conv = conv;
  table->conv_grad_input = conv_grad_input;
  table->conv_grad_weight = conv_grad_weight;
}
