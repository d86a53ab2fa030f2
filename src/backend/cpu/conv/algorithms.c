/* Chooses each pass's algorithm from its shapes alone, so that a run can be repeated. */
#include "backend/cpu/conv/algorithms.h"

#include "backend/cpu/conv/fft.h"
#include "backend/cpu/conv/winograd.h"
#include "backend/cpu/table.h"

/* Costs are in multiply-adds of the register tile, and infinite where an algorithm does not apply. */
static double direct_cost(const nl_plan *plan) {
  const nl_packing *packing = &plan->packing;
  double each = plan->pass == NL_WEIGHT_GRADIENT || !nl_plan_pairs_channels(plan) ? 1 : 0.5;
  return each * (double)nl_box_pixels(&plan->target.box) *
         (double)(packing->taps * packing->sources * packing->targets);
}

static bool has_patches(const nl_plan *plan) {
  const nl_axis *rows = &plan->rows, *columns = &plan->columns;
  return plan->packing.groups == 1 && rows->stride == 1 && columns->stride == 1 && rows->dilation == 1 &&
         columns->dilation == 1;
}

static double winograd_cost(const nl_plan *plan) {
  /* Fitted to bench_layers. Many weights cost more each, since their transforms fit no cache. But the forward pass may
   * find them transformed already. */
  enum { PER_PATCH_CHANNEL = 1000, FEW_WEIGHTS = 128 * 128, PER_CHEAP_WEIGHT = 1000, PER_WEIGHT = 3000 };
  if (!has_patches(plan) || plan->rows.taps != 3 || plan->columns.taps != 3) return INFINITY;
  double sources = (double)plan->source.channels, targets = (double)plan->target.channels;
  double patches = (double)nl_patching_of(plan, NL_SIDE).count;
  double per_weight = plan->pass == NL_FORWARD || sources * targets <= FEW_WEIGHTS ? PER_CHEAP_WEIGHT : PER_WEIGHT;
  return (patches * NL_POINTS + per_weight) * sources * targets + patches * PER_PATCH_CHANNEL * (sources + targets);
}

static double fft_cost(const nl_plan *plan) {
  return has_patches(plan) && nl_min(plan->rows.taps, plan->columns.taps) > 3 ? nl_fourier_of(plan).cost : INFINITY;
}

typedef struct {
  double (*cost)(const nl_plan *plan);
  nl_convolve *convolve;
  nl_grad_weight *grad_weight;
} algorithm;

static const algorithm algorithms[NL_CONV_ALGORITHM_END] = {
    [NL_DIRECT] = {direct_cost, nl_direct, nl_direct_grad_weight},
    [NL_WINOGRAD] = {winograd_cost, nl_winograd, nl_winograd_grad_weight},
    [NL_FFT] = {fft_cost, nl_fft, nl_fft_grad_weight},
};

static const algorithm *algorithm_for(const nl_plan *plan, const nl_loader *gradient) {
  const algorithm *best = &algorithms[NL_DIRECT];
  if (gradient->terms) return best;
  nl_conv_algorithm chosen = nl_conv_algorithm_chosen();
  if (chosen != NL_CHEAPEST_ALGORITHM) return isfinite(algorithms[chosen].cost(plan)) ? &algorithms[chosen] : best;
  for (const algorithm *each = best + 1; each < algorithms + NL_CONV_ALGORITHM_END; each++)
    if (each->cost(plan) < best->cost(plan)) best = each;
  return best;
}

static nl_status convolve(nl_plan plan, nl_destination target, nl_loader source, const nl_tensor *weight) {
  if (plan.pass == NL_FORWARD && nl_slides(&plan)) return nl_sliding(plan, target, source, weight);
  return algorithm_for(&plan, &source)->convolve(plan, target, source, weight);
}

static nl_status conv(const nl_store *y, const nl_load *x, const nl_tensor *weight, const nl_window *window) {
  return convolve(nl_plan_of(x->map, y->map, weight, window, NL_FORWARD), (nl_destination){.store = y}, nl_loader_of(x),
                  weight);
}

static nl_status conv_grad_input(const nl_gate_grad *dx, const nl_normalize_grad *dy, const nl_tensor *weight,
                                 const nl_window *window) {
  return convolve(nl_plan_of(dx->g, dy->g, weight, window, NL_DATA_GRADIENT), (nl_destination){.gate = dx},
                  nl_gradient_loader_of(dy), weight);
}

static nl_status conv_grad_weight(const nl_tensor *dweight, const nl_normalize_grad *dy, const nl_load *x,
                                  const nl_window *window) {
  nl_plan plan = nl_plan_of(x->map, dy->g, dweight, window, NL_WEIGHT_GRADIENT);
  nl_loader gradient = nl_gradient_loader_of(dy);
  return algorithm_for(&plan, &gradient)->grad_weight(plan, dweight, nl_loader_of(x), gradient);
}

static nl_status conv_grads(const nl_gate_grad *dx, const nl_tensor *dweight, const nl_normalize_grad *dy,
                            const nl_load *x, const nl_tensor *weight, const nl_window *window) {
  nl_plan plan = nl_plan_of(dx->g, dy->g, weight, window, NL_DATA_GRADIENT);
  nl_both_grads *both = nl_slides(&plan) ? nl_sliding_both : nl_direct_takes_both(plan) ? nl_direct_both : NULL;
  if (both)
    return both(plan, (nl_destination){.gate = dx}, nl_gradient_loader_of(dy), weight, nl_loader_of(x), dweight);
  NL_TRY(conv_grad_weight(dweight, dy, x, window));
  return conv_grad_input(dx, dy, weight, window);
}

void nl_cpu_add_conv(nl_kernels *table) {
  table->conv_grads = conv_grads;
  table->conv = conv;
  table->conv_grad_input = conv_grad_input;
  table->conv_grad_weight = conv_grad_weight;
}
