/* A tile's rows are source channels and its vectors a panel of target channels, for one tap. Its runs are the rows of
 * pixels that the tap joins. */
#include "backend/cpu/conv/correlate.h"

#include "backend/cpu/conv/depthwise.h"

enum {
  CHUNK_PIXELS = 2048,
  ALL_SUMS = 2 << 20, /* floats in all the chunks' gradients, unless one alone is larger */
};

int64_t nl_correlation_chunks(const nl_plan *plan, int64_t tasks_per_chunk) {
  int64_t chunks = nl_min(nl_box_pixels(&plan->target.box) / CHUNK_PIXELS, ALL_SUMS / nl_packed_floats(&plan->packing));
  chunks = nl_max(chunks, nl_ceil_div(NL_MOST_CHUNKS, tasks_per_chunk));
  return nl_min(chunks, nl_min(plan->boxes.count, NL_MOST_CHUNKS));
}

nl_correlator nl_correlator_new(nl_scratch *scratch, const nl_plan *plan, nl_loader target) {
  const nl_box *box = &plan->boxes.first;
  nl_correlator k = {.loader = target};
  k.sums = nl_scratch_take(scratch, plan->chunks * nl_packed_floats(&plan->packing), sizeof(float));
  k.targets =
      nl_scratch_per_thread(scratch, nl_box_pixels(box) * nl_load_pitch(plan->packing.panel_width), sizeof(float));
  k.spans = nl_scratch_per_thread(scratch, box->size[NL_ROWS] + box->size[NL_COLUMNS], sizeof(nl_span));
  k.runs = nl_scratch_per_thread(scratch, box->size[NL_IMAGES] * box->size[NL_ROWS], sizeof(nl_run));
  return k;
}

static void list_runs(nl_tile *tile, const nl_plan *plan, const nl_grid *source, const nl_grid *target, nl_pairs rows,
                      nl_pairs columns) {
  nl_range images = nl_box_range(&target->box, NL_IMAGES);
  int64_t source_step = nl_source_step(&plan->rows), target_step = nl_target_step(&plan->rows);
  tile->run_count = 0;
  for (int64_t image = images.start; columns.count > 0 && image < images.end; image++)
    for (int64_t i = 0; i < rows.count; i++)
      nl_tile_add_run(tile, (nl_run){nl_grid_offset(source, image, rows.source + i * source_step, columns.source),
                                     nl_grid_offset(target, image, rows.target + i * target_step, columns.target),
                                     columns.count});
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

static void multiply_taps(nl_tile *tile, const nl_plan *plan, const nl_grid *source, const nl_grid *target,
                          float *sums) {
  const nl_packing *packing = &plan->packing;
  /* Where one tap's channels follow another's, in the source as in the sums, they share tiles. An image's 3 need to. */
  bool taps_adjoin = source->stride[NL_COLUMNS] * plan->columns.dilation == source->channels && packing->slices == 1 &&
                     !packing->backward;
  nl_range rows = nl_box_range(&target->box, NL_ROWS), targets = nl_box_range(&target->box, NL_COLUMNS);
  for (int64_t s = 0, taps; s < plan->columns.taps; s += taps) {
    nl_pairs columns = nl_pairs_of_tap(&plan->columns, s, targets);
    taps = taps_adjoin ? taps_alike(&plan->columns, s, targets, columns) : 1;
    for (int64_t r = 0; r < plan->rows.taps; r++) {
      list_runs(tile, plan, source, target, nl_pairs_of_tap(&plan->rows, r, rows), columns);
      tile->c = sums + (r * plan->columns.taps + s) * nl_packed_tap_floats(packing);
      nl_tile_multiply_rows(tile, source->floats, 1, taps * source->channels);
    }
  }
}

/* Both grids are dense, and have the same pixels. */
static void multiply_pairs(nl_tile *tile, const nl_grid *source, float *sums) {
  tile->runs[0] = (nl_run){.steps = nl_box_pixels(&source->box)};
  tile->run_count = 1;
  tile->c = sums;
  nl_tile_multiply_rows(tile, source->floats, 1, source->channels);
}

/* With one tap, the panel is taken in parts that stay in the first-level cache. In pairs, all of it does. */
static int64_t parts_of(const nl_correlator *k, const nl_plan *plan, const nl_stage *stage) {
  if (plan->packing.taps > 1 || k->loader.pairing) return 1;
  int64_t longest = nl_max(stage->target.size[NL_ROWS], stage->target.size[NL_COLUMNS]);
  return nl_min(longest, nl_ceil_div(nl_box_pixels(&stage->target), TILE_CACHED_STEPS));
}

void nl_correlate(const nl_correlator *k, const nl_plan *plan, const nl_stage *stage, int64_t panel,
                  const nl_grid *source, nl_lookahead *ahead, int lane) {
  const nl_packing *packing = &plan->packing;
  nl_range channels = nl_panel_channels(packing, stage->bundle, panel);
  float *sums = nl_correlator_sums(k, packing, stage, panel);
  nl_tile tile = {.vectors = nl_tile_vectors(channels),
                  .a_step = source->stride[NL_COLUMNS] * nl_source_step(&plan->columns),
                  .runs = nl_of_thread(k->runs, lane),
                  .c_pitch = packing->panel_width,
                  .dots = k->loader.pairing,
                  .ahead = *ahead};
  bool copies = packing->rounds > 1 || plan->target.stride[NL_COLUMNS] != tile.vectors * LANES ||
                channels.end - channels.start != tile.vectors * LANES;
  for (int64_t part = 0, parts = parts_of(k, plan, stage); part < parts; part++) {
    nl_portion portion = {&k->loader, &plan->target, nl_box_part(stage->target, parts, part), channels};
    nl_grid target = nl_load_portion(nl_of_thread(k->targets, lane), portion, copies, &tile.ahead);
    tile.b = target.floats;
    tile.b_step = target.stride[NL_COLUMNS] * nl_target_step(&plan->columns);
    tile.adds = !stage->opens_chunk || part > 0;
    if (packing->rounds)
      nl_depthwise_correlate(&tile, plan, source, &target, nl_of_thread(k->spans, lane), sums);
    else if (tile.dots)
      multiply_pairs(&tile, source, sums);
    else
      multiply_taps(&tile, plan, source, &target, sums);
  }
  *ahead = tile.ahead;
}
