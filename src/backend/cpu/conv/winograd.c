/* Winograd's convolution and its data gradient.
 *
 * A block of patches is transformed once. Then, for each panel of the target's channels, the tile multiplies at each
 * point, with the patches as its rows, and the products are turned into pixels and stored. */
#include "backend/cpu/conv/winograd.h"

#include "backend/cpu/conv/algorithms.h"

enum {
  CACHED_WEIGHTS = 160 << 10,           /* floats, once transformed, that stay in the second-level cache */
  CACHED_BLOCK = 4 * TILE_ROWS,         /* patches that fit beside them */
  STREAMED_BLOCK = 12 * TILE_ROWS,      /* enough to repay fetching larger weights for each block */
  WAITING_PIXELS = 3 * NL_PATCH_PIXELS, /* a whole number of tiles' worth */
  TASKS_PER_THREAD = 4,
};

typedef struct {
  nl_plan plan;
  nl_patching patching;
  nl_loader loader;
  nl_storer storer;
  int64_t block, blocks, chunks, panel_parts;
  bool fetches;
  float *packed;
  nl_points weights; /* of the first panel, which the others' follow */
  nl_points sources, products;
  nl_per_thread source_room, product_room, pieces;
} pass;

static nl_points panel_weights(const pass *p, int64_t panel, int64_t channel) {
  return nl_points_in(p->weights, p->weights.data + panel * nl_points_floats(p->weights), channel);
}

static void transform_weights(void *context, int64_t task, int thread) {
  (void)thread;
  const pass *p = context;
  const nl_packing *packing = &p->plan.packing;
  int64_t panel = task % packing->panels, slice = task / packing->panels, per_tap = nl_packed_tap_floats(packing);
  nl_range channels = nl_slice_channels(packing, 0, slice);
  const float *taps = p->packed + nl_packed_offset(packing, 0, slice, panel);
  nl_winograd_weights(panel_weights(p, panel, channels.start), packing->backward ? taps + 8 * per_tap : taps,
                      packing->backward ? -per_tap : per_tap, (channels.end - channels.start) * packing->panel_width);
}

static void multiply_points(const pass *p, nl_tile *tile, nl_points products, nl_points sources, int64_t patches,
                            int64_t panel, int thread) {
  nl_points weights = panel_weights(p, panel, 0);
  for (int point = 0; point < NL_POINTS; point++) {
    const float *a = sources.data + point * sources.per_point;
    tile->b = weights.data + point * weights.per_point;
    tile->c = products.data + point * products.per_point;
    tile->ahead = nl_lookahead_in(nl_of_thread(p->pieces, thread));
    if (p->fetches) {
      nl_lookahead_add_floats(&tile->ahead, tile->b + weights.per_point, weights.per_point);
      nl_lookahead_add_floats(&tile->ahead, point + 1 < NL_POINTS ? a + sources.per_point : sources.data,
                              patches * sources.per_row);
      nl_lookahead_spread(&tile->ahead, nl_ceil_div(patches, TILE_ROWS));
    }
    nl_tile_multiply_rows(tile, a, sources.per_row, patches);
  }
}

/* Pixels wait here until they fill tiles, which is how the store stage likes them. */
typedef struct {
  _Alignas(NL_ALIGNMENT) float values[WAITING_PIXELS + NL_PATCH_PIXELS][TILE_WIDTH];
  int64_t pixels[WAITING_PIXELS + NL_PATCH_PIXELS];
  int64_t count;
} waiting;

static void add_patch(waiting *w, const pass *p, nl_patch patch, nl_points products, nl_range channels) {
  int64_t count = w->count;
  float *places[NL_PATCH_PIXELS], *nowhere = w->values[NL_COUNT_OF(w->values) - 1];
  NL_UNROLL for (int i = 0; i < NL_PATCH_PIXELS; i++) {
    int row = i / NL_PATCH, column = i % NL_PATCH;
    bool is_inside = row < patch.rows.end && column < patch.columns.end;
    places[i] = is_inside ? w->values[count] : nowhere;
    w->pixels[count] = nl_patch_offset(&patch, row, column);
    count += is_inside;
  }
  nl_store_fetch(&p->storer, w->pixels + w->count, count - w->count, channels.start);
  w->count = count;
  nl_winograd_targets(places, products, channels.end - channels.start);
}

static void store_products(const pass *p, nl_points products, nl_range patches, nl_results results) {
  waiting w;
  w.count = 0;
  for (int64_t i = patches.start; i < patches.end; i++, products.data += products.per_row) {
    add_patch(&w, p, nl_patch_targets(&p->plan, &p->patching, i), products, results.channels);
    if (w.count < WAITING_PIXELS && i + 1 < patches.end) continue;
    for (int64_t first = 0; first < w.count; first += results.count) {
      results.values = w.values[first];
      results.pixels = w.pixels + first;
      results.count = (int)nl_min(TILE_ROWS, w.count - first);
      nl_store_results(&p->storer, &results);
    }
    w.count = 0;
  }
}

static void run_task(void *context, int64_t task, int thread) {
  const pass *p = context;
  const nl_packing *packing = &p->plan.packing;
  nl_range panels = nl_part(packing->panels, p->panel_parts, task % p->panel_parts);
  nl_results results = {.pitch = TILE_WIDTH, .chunk = task / p->panel_parts};
  nl_range blocks = nl_part(p->blocks, p->chunks, results.chunk);
  nl_points sources = nl_points_in(p->sources, nl_of_thread(p->source_room, thread), 0);
  nl_points products = nl_points_in(p->products, nl_of_thread(p->product_room, thread), 0);
  nl_tile tile = {.a_step = 1,
                  .b_step = packing->panel_width,
                  .runs = &(nl_run){.steps = packing->sources},
                  .run_count = 1,
                  .c_pitch = products.per_row};

  for (int64_t block = blocks.start; block < blocks.end; block++) {
    nl_range patches = {block * p->block, nl_min((block + 1) * p->block, p->patching.count)};
    nl_winograd_sources(sources, &p->plan, &p->loader, patches);
    for (int64_t panel = panels.start; panel < panels.end; panel++) {
      results.channels = nl_panel_channels(packing, 0, panel);
      tile.vectors = (int)nl_ceil_div(results.channels.end - results.channels.start, LANES);
      multiply_points(p, &tile, products, sources, patches.end - patches.start, panel, thread);
      store_products(p, products, patches, results);
    }
  }
  vec_end_streams();
}

static void divide_work(pass *p) {
  nl_packing *packing = &p->plan.packing;
  nl_packing_slice(packing, TILE_WIDTH);
  p->fetches = NL_POINTS * packing->sources * packing->targets > CACHED_WEIGHTS;
  p->block = nl_round_up(nl_even_piece(p->patching.count, p->fetches ? STREAMED_BLOCK : CACHED_BLOCK), TILE_ROWS);
  p->blocks = nl_ceil_div(p->patching.count, p->block);
  p->chunks = nl_min(p->blocks, NL_MOST_CHUNKS);
  int64_t wanted = nl_pool_threads() > 1 ? TASKS_PER_THREAD * nl_pool_threads() : 1;
  p->panel_parts = nl_min(packing->panels, nl_ceil_div(wanted, p->chunks));
}

nl_status nl_winograd(nl_plan plan, nl_destination target, nl_loader source, const nl_tensor *weight) {
  pass p = {.plan = plan, .patching = nl_patching_of(&plan, NL_SIDE), .loader = source};
  divide_work(&p);
  const nl_packing *packing = &p.plan.packing;
  p.weights = nl_points_of(packing->sources, packing->panel_width);
  p.sources = nl_points_of(p.block, nl_load_pitch(packing->sources));
  p.products = nl_points_of(p.block, packing->panel_width);
  nl_scratch scratch = {0};
  p.storer = nl_storer_new(&scratch, target, p.chunks);
  p.packed = nl_scratch_take(&scratch, nl_packed_floats(packing), sizeof(float));
  p.weights.data = nl_scratch_take(&scratch, packing->panels * nl_points_floats(p.weights), sizeof(float));
  p.source_room = nl_scratch_per_thread(&scratch, nl_points_floats(p.sources), sizeof(float));
  p.product_room = nl_scratch_per_thread(&scratch, nl_points_floats(p.products), sizeof(float));
  p.pieces = nl_scratch_per_thread(&scratch, NL_LOOKAHEAD_ROOM, sizeof(float *));
  if (scratch.failed) return nl_scratch_free(&scratch);

  nl_pack_weights(p.packed, weight, packing);
  nl_parallel_for(packing->slices * packing->panels, transform_weights, &p);
  nl_parallel_for(p.chunks * p.panel_parts, run_task, &p);
  nl_storer_finish(&p.storer);
  return nl_scratch_free(&scratch);
}
