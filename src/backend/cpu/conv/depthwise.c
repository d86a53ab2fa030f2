#include "backend/cpu/conv/depthwise.h"

/* The size of a group divides LANES, so it is a power of two. */
static void turn_lanes(float *values, int64_t floats, int64_t group) {
  vec_int from;
  for (int lane = 0; lane < LANES; lane++) from[lane] = lane;
  from = (from & -(int32_t)group) | ((from + 1) & (int32_t)(group - 1));
  for (int64_t i = 0; i < floats; i += LANES)
    vec_store(values + i, vec_permute(vec_load(values + i, LANES), from), LANES);
}

void nl_depthwise_multiply(nl_tile *tile, const nl_packing *packing, const float *const *pixels, int64_t count) {
  const float *weights = tile->b;
  float *sums = tile->c;
  for (int64_t round = 0; round < packing->rounds; round++, tile->b += packing->panel_width) {
    tile->adds = round > 0;
    tile->c = sums;
    if (round > 0) turn_lanes(sums, count * tile->c_pitch, packing->rounds);
    nl_tile_multiply_lanes(tile, pixels, count);
  }
  tile->b = weights;
}

/* A tile's rows are the taps of one row of the window, and its runs are the rows of pixels. */
static void multiply_spans(nl_tile *tile, const nl_plan *plan, const nl_grid *source, const nl_grid *target,
                           const nl_span *rows, const nl_span *columns, float *sums) {
  if (rows->taps == 0 || columns->taps == 0) return;
  nl_range images = nl_box_range(&target->box, NL_IMAGES);
  tile->run_count = 0;
  for (int64_t image = images.start; image < images.end; image++)
    for (int64_t i = 0; i < rows->count; i++)
      nl_tile_add_run(
          tile, (nl_run){nl_grid_offset(source, image, rows->source + i * nl_source_step(&plan->rows), columns->source),
                         nl_grid_offset(target, image, rows->target + i * nl_target_step(&plan->rows), columns->target),
                         columns->count});

  int64_t per_tap = nl_packed_tap_floats(&plan->packing);
  tile->c_pitch = columns->tap_step * per_tap;
  for (int64_t r = 0; r < rows->taps; r++)
    for (int64_t s = 0; s < columns->taps; s += TILE_ROWS) {
      const float *taps[TILE_ROWS];
      int64_t count = nl_min(TILE_ROWS, columns->taps - s);
      for (int m = 0; m < count; m++) taps[m] = source->floats + nl_tap_offset(source, rows, columns, r, s + m);
      tile->c = sums + nl_tap_of(plan, rows, columns, r, s) * per_tap;
      nl_tile_multiply_lanes(tile, taps, count);
    }
}

void nl_depthwise_correlate(nl_tile *tile, const nl_plan *plan, const nl_grid *source, const nl_grid *target,
                            nl_span *spans, float *sums) {
  const nl_packing *packing = &plan->packing;
  nl_span *columns = spans + nl_spans_of(spans, &plan->rows, nl_box_range(&target->box, NL_ROWS));
  nl_span *end = columns + nl_spans_of(columns, &plan->columns, nl_box_range(&target->box, NL_COLUMNS));
  if (!tile->adds) memset(sums, 0, nl_packed_block_floats(packing) * sizeof *sums);
  tile->adds = true;
  for (int64_t round = 0; round < packing->rounds; round++, sums += packing->panel_width) {
    if (packing->rounds > 1)
      turn_lanes(target->floats, nl_box_pixels(&target->box) * target->stride[NL_COLUMNS], packing->rounds);
    for (const nl_span *r = spans; r < columns; r++)
      for (const nl_span *c = columns; c < end; c++) multiply_spans(tile, plan, source, target, r, c, sums);
  }
}
