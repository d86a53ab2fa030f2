/* The weight gradient of direct convolution, as a pass of its own. */
#include "backend/cpu/conv/algorithms.h"
#include "backend/cpu/conv/correlate.h"
#include "backend/cpu/conv/depthwise.h"

enum {
  BOX_PIXELS = 512, /* enough to repay fetching the sums, which need not fit the cache */
  SLICE_ROWS = 576, /* taps times channels */
  SLICE_CHANNELS = 256,
};

typedef struct {
  nl_plan plan;
  nl_loader loader;
  nl_correlator correlator;
  nl_per_thread loaded, pieces;
} pass;

static void look_ahead(nl_lookahead *ahead, const pass *p, const nl_stage *stage, int64_t panel, const nl_stage *next) {
  const nl_plan *plan = &p->plan;
  const nl_stage *owner = nl_stage_after(stage, &panel, next);
  if (!owner) return;
  nl_range channels = nl_panel_channels(&plan->packing, owner->bundle, panel);
  nl_lookahead_add_load(ahead, (nl_portion){&p->correlator.loader, &plan->target, owner->target, channels});
}

static void run_stage(void *context, const nl_stage *stage, const nl_stage *next, int lane) {
  const pass *p = context;
  const nl_plan *plan = &p->plan;
  bool copies = plan->packing.rounds ? !nl_suits_lanes(&plan->source, stage->channels)
                                     : nl_is_scattered(&plan->source, stage->channels);
  nl_portion portion = {&p->loader, &plan->source, stage->source, stage->channels};
  nl_grid x = {0};
  for (int64_t panel = stage->panels.start; panel < stage->panels.end; panel++) {
    nl_lookahead ahead = nl_lookahead_in(p->pieces, lane);
    look_ahead(&ahead, p, stage, panel, next);
    nl_lookahead_add_next_source(&ahead, plan, &p->loader, stage, panel, next);
    if (panel == stage->panels.start) x = nl_load_portion(nl_of_thread(p->loaded, lane), portion, copies, &ahead);
    nl_correlate(&p->correlator, plan, stage, panel, &x, &ahead, lane);
    nl_fetch_rest(&ahead);
  }
}

static void divide_work(nl_plan *plan) {
  nl_packing *packing = &plan->packing;
  plan->boxes = nl_cut_into_boxes(plan->target.box, BOX_PIXELS);
  int64_t thinnest_slices = packing->rounds ? 1 : nl_ceil_div(packing->sources, LANES);
  plan->chunks = nl_correlation_chunks(plan, packing->bundles * packing->panels * thinnest_slices);

  nl_packing_slice(packing, nl_min(SLICE_CHANNELS, SLICE_ROWS / packing->taps));
  plan->slices_per_task = 1;
  plan->panels_per_task = packing->bundles * packing->panels;
  /* The squarer a task's part of the weights, the less it loads. */
  while (nl_plan_is_coarse(plan)) {
    if (!packing->rounds && packing->slice_depth > LANES &&
        (plan->panels_per_task == 1 || packing->slice_depth > plan->panels_per_task * packing->panel_width))
      nl_packing_slice(packing, packing->slice_depth / 2);
    else if (plan->panels_per_task > 1)
      plan->panels_per_task /= 2;
    else
      break;
  }
}

nl_status nl_direct_grad_weight(nl_plan plan, const nl_tensor *dweight, nl_loader x, nl_loader dy) {
  if (nl_plan_pairs_pixels(&plan)) x.pairing = dy.pairing = NL_PIXEL_PAIRS;
  divide_work(&plan);
  nl_scratch scratch = {0};
  pass p = {.plan = plan, .loader = x, .correlator = nl_correlator_new(&scratch, &plan, dy)};
  p.loaded = nl_scratch_per_thread(&scratch, nl_plan_source_floats(&plan), sizeof(float));
  p.pieces = nl_lookahead_rooms(&scratch);
  if (scratch.failed) return nl_scratch_free(&scratch);

  nl_plan_run(&plan, run_stage, &p);
  nl_unpack_weights(dweight, p.correlator.sums, plan.chunks, &plan.packing);
  return nl_scratch_free(&scratch);
}
