/* The weight gradient of direct convolution.
 *
 * A tile's rows are input channels and its vectors a panel of filters, for one tap. Its runs are the rows of pixels
 * that the tap joins. Each chunk of boxes sums into a packed gradient of its own. */
#include "backend/cpu/conv/algorithms.h"
#include "backend/cpu/conv/depthwise.h"

enum {
  BOX_PIXELS = 256,
  POINT_BOX_PIXELS = 64, /* with a single tap, which loads more for each pixel */
  SLICE_ROWS = 576,      /* taps times channels */
  SLICE_CHANNELS = 256,
  TASK_SUMS = 80 << 10, /* floats, which stay in the second-level cache */
  CHUNK_PIXELS = 2048,  /* at least, to repay adding the chunk's gradient to the others */
  ALL_SUMS = 2 << 20,   /* floats in all the chunks' gradients, unless one alone is larger */
};

typedef struct {
  nl_plan plan;
  nl_loader loader, gradient_loader;
  float *sums;
  nl_per_thread inputs, gradients, spans, runs, pieces;
} pass;

/* A tile steps from pixel to pixel. If they lie far apart they crowd a few of the cache's sets, and a copy is faster.
 */
static bool is_scattered(const nl_grid *map, nl_range channels) {
  enum { FARTHEST = 512, NARROWEST = TILE_WIDTH };
  int64_t width = channels.end - channels.start;
  return map->stride[NL_COLUMNS] > FARTHEST || width < nl_min(NARROWEST, map->channels);
}

static void list_runs(nl_tile *tile, const nl_plan *plan, const nl_grid *x, const nl_grid *dy, nl_pairs rows,
                      nl_pairs columns) {
  nl_range images = nl_box_range(&dy->box, NL_IMAGES);
  tile->run_count = 0;
  for (int64_t image = images.start; columns.count > 0 && image < images.end; image++)
    for (int64_t i = 0; i < rows.count; i++)
      nl_tile_add_run(tile, (nl_run){nl_grid_offset(x, image, rows.source + i * plan->rows.stride, columns.source),
                                     nl_grid_offset(dy, image, rows.target + i, columns.target), columns.count});
}

/* How many taps from `tap` on reach just these targets. */
static int64_t taps_alike(const nl_axis *axis, int64_t tap, nl_range targets, nl_pairs pairs) {
  int64_t end = tap + 1;
  for (; end < axis->taps; end++) {
    nl_pairs next = nl_pairs_of_tap(axis, end, targets);
    if (next.target != pairs.target || next.count != pairs.count) break;
  }
  return end - tap;
}

static void multiply_taps(nl_tile *tile, const nl_plan *plan, const nl_grid *x, const nl_grid *dy, float *sums) {
  /* Where one tap's channels follow another's, in the input as in the sums, they share tiles. An image's 3 need to. */
  bool taps_adjoin = x->stride[NL_COLUMNS] * plan->columns.dilation == x->channels && plan->packing.slices == 1;
  nl_range targets = nl_box_range(&dy->box, NL_COLUMNS);
  for (int64_t s = 0, taps; s < plan->columns.taps; s += taps) {
    nl_pairs columns = nl_pairs_of_tap(&plan->columns, s, targets);
    taps = taps_adjoin ? taps_alike(&plan->columns, s, targets, columns) : 1;
    for (int64_t r = 0; r < plan->rows.taps; r++) {
      list_runs(tile, plan, x, dy, nl_pairs_of_tap(&plan->rows, r, nl_box_range(&dy->box, NL_ROWS)), columns);
      tile->c = sums + (r * plan->columns.taps + s) * nl_packed_tap_floats(&plan->packing);
      nl_tile_multiply_rows(tile, x->data, 1, taps * x->channels);
    }
  }
}

static void run_stage(const pass *p, const nl_stage *stage, nl_tile *tile, int thread) {
  const nl_plan *plan = &p->plan;
  const nl_packing *packing = &plan->packing;
  bool copies =
      packing->rounds ? !nl_suits_lanes(&plan->source, stage->channels) : is_scattered(&plan->source, stage->channels);
  nl_grid x = (copies ? nl_load_into : nl_load_box)(nl_of_thread(p->inputs, thread), &p->loader, &plan->source,
                                                    &stage->source, stage->channels);
  tile->a_step = x.stride[NL_COLUMNS] * plan->columns.stride;
  tile->adds = !stage->opens_chunk;

  for (int64_t panel = stage->panels.start; panel < stage->panels.end; panel++) {
    nl_range filters = nl_panel_channels(packing, stage->bundle, panel);
    bool is_ragged = (filters.end - filters.start) % LANES != 0; /* the tile reads whole vectors */
    nl_grid dy =
        (is_ragged || packing->rounds > 1 || is_scattered(&plan->target, filters) ? nl_load_into : nl_load_box)(
            nl_of_thread(p->gradients, thread), &p->gradient_loader, &plan->target, &stage->target, filters);
    tile->b = dy.data;
    tile->b_step = dy.stride[NL_COLUMNS];
    tile->vectors = (int)nl_ceil_div(dy.channels, LANES);
    float *sums = p->sums + stage->chunk * nl_packed_floats(packing) +
                  nl_packed_offset(packing, stage->bundle, stage->slice, panel);
    if (packing->rounds)
      nl_depthwise_grad_weight(tile, plan, &x, &dy, nl_of_thread(p->spans, thread), sums);
    else
      multiply_taps(tile, plan, &x, &dy, sums);
  }
}

static void look_ahead(nl_lookahead *ahead, const pass *p, const nl_stage *next) {
  const nl_plan *plan = &p->plan;
  nl_range filters = {nl_panel_channels(&plan->packing, next->bundle, next->panels.start).start,
                      nl_panel_channels(&plan->packing, next->bundle, next->panels.end - 1).end};
  nl_lookahead_add(ahead, nl_grid_part(&plan->source, &next->source, next->channels));
  nl_lookahead_add_load(ahead, &p->gradient_loader, nl_grid_part(&plan->target, &next->target, filters));
}

static void run_task(void *context, int64_t task, int thread) {
  const pass *p = context;
  const nl_packing *packing = &p->plan.packing;
  nl_tile tile = {.runs = nl_of_thread(p->runs, thread), .c_pitch = packing->panel_width};
  nl_stage next;
  bool more = nl_plan_stage(&p->plan, task, 0, &next);
  for (int64_t index = 1; more; index++) {
    nl_stage stage = next;
    tile.ahead = nl_lookahead_in(nl_of_thread(p->pieces, thread));
    more = nl_plan_stage(&p->plan, task, index, &next);
    if (more) look_ahead(&tile.ahead, p, &next);
    int64_t rows = packing->taps * (stage.channels.end - stage.channels.start);
    int64_t tiles = (stage.panels.end - stage.panels.start) * nl_ceil_div(rows, TILE_ROWS);
    nl_lookahead_spread(&tile.ahead, packing->rounds ? packing->rounds * p->plan.rows.taps : tiles);
    run_stage(p, &stage, &tile, thread);
  }
}

static void divide_work(nl_plan *plan) {
  nl_packing *packing = &plan->packing;
  plan->boxes = nl_cut_into_boxes(plan->target.box, packing->taps > 1 ? BOX_PIXELS : POINT_BOX_PIXELS);
  plan->chunks = nl_min(nl_box_pixels(&plan->target.box) / CHUNK_PIXELS, ALL_SUMS / nl_packed_floats(packing));
  plan->chunks = nl_max(1, nl_min(plan->chunks, nl_min(plan->boxes.count, NL_MOST_CHUNKS)));

  nl_packing_slice(packing, nl_min(SLICE_CHANNELS, SLICE_ROWS / packing->taps));
  plan->slices_per_task = 1;
  plan->panels_per_task = nl_max(1, TASK_SUMS / (packing->taps * nl_packed_tap_floats(packing)));
  plan->panels_per_task = nl_min(plan->panels_per_task, packing->bundles * packing->panels);
  /* The squarer a task's part of the weights, the less it loads. */
  while (nl_plan_is_coarse(plan)) {
    if (!packing->rounds && packing->slice_depth >= 2 * LANES &&
        (plan->panels_per_task == 1 || packing->slice_depth > plan->panels_per_task * packing->panel_width))
      nl_packing_slice(packing, packing->slice_depth / 2);
    else if (plan->panels_per_task > 1)
      plan->panels_per_task /= 2;
    else
      break;
  }
}

nl_status nl_direct_grad_weight(nl_plan plan, const nl_tensor *dweight, nl_loader x, nl_loader dy) {
  pass p = {.plan = plan, .loader = x, .gradient_loader = dy};
  divide_work(&p.plan);
  const nl_packing *packing = &p.plan.packing;
  const nl_box *box = &p.plan.boxes.first;
  nl_scratch scratch = {0};
  p.sums = nl_scratch_take(&scratch, p.plan.chunks * nl_packed_floats(packing), sizeof(float));
  p.inputs = nl_scratch_per_thread(&scratch, nl_plan_source_floats(&p.plan), sizeof(float));
  p.gradients = nl_scratch_per_thread(&scratch, nl_box_pixels(box) * nl_load_pitch(TILE_WIDTH), sizeof(float));
  p.runs = nl_scratch_per_thread(&scratch, box->size[NL_IMAGES] * box->size[NL_ROWS], sizeof(nl_run));
  p.pieces = nl_scratch_per_thread(&scratch, NL_LOOKAHEAD_ROOM, sizeof(float *));
  p.spans = nl_scratch_per_thread(&scratch, box->size[NL_ROWS] + box->size[NL_COLUMNS], sizeof(nl_span));
  if (scratch.failed) return nl_scratch_free(&scratch);

  nl_parallel_for(nl_plan_tasks(&p.plan), run_task, &p);
  nl_unpack_weights(dweight, p.sums, p.plan.chunks, packing);
  return nl_scratch_free(&scratch);
}
