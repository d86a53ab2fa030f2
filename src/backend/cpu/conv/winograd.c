/* Winograd's convolution and its data gradient.
 *
 * A block of patches is transformed. At each point the tile multiplies, with the patches as its rows. Then the products
 * are turned into pixels and stored. Where there are many small blocks each thread takes its own through all three
 * steps, and otherwise all threads share each step. */
#include "backend/cpu/conv/winograd.h"

#include "backend/cpu/conv/algorithms.h"

enum {
  CACHED_WEIGHTS = 64 * 64,        /* at each point, that stay in the second-level cache */
  CACHED_BLOCK = 2 * TILE_ROWS,    /* patches that fit beside them */
  OWN_WEIGHTS = 128 * 128,         /* that each thread can afford to read for itself */
  STREAMED_BLOCK = 12 * TILE_ROWS, /* enough to repay fetching larger weights for each block */
};

typedef struct {
  nl_plan plan;
  nl_patching patching;
  nl_loader loader;
  nl_storer storer;
  /* A part is one chunk of the store stage, cut into blocks, or one block of several chunks. */
  int64_t chunks, parts, block;
  bool is_cached, is_shared;
  const nl_tensor *weight;
  nl_points weights, sources, products;
  nl_per_thread room, packed, pieces;
} pass;

typedef struct {
  const pass *pass;
  nl_range chunks, patches;
  nl_points sources, products;
  int64_t tasks;    /* of a step */
  int first_thread; /* a loop within a task numbers its one thread 0 */
} block;

static void transform_weights(void *context, int64_t index, int thread) {
  const pass *p = context;
  const nl_packing *packing = &p->plan.packing;
  int64_t per_tap = nl_packed_tap_floats(packing);
  nl_range channels = nl_slice_channels(packing, 0, index / packing->panels);
  float *taps = nl_of_thread(p->packed, thread);
  nl_pack_block(taps, p->weight, packing, index);
  nl_winograd_weights(nl_point(&p->weights, 0, index % packing->panels, channels.start), p->weights.per_point,
                      packing->backward ? taps + 8 * per_tap : taps, packing->backward ? -per_tap : per_tap,
                      (channels.end - channels.start) * packing->panel_width);
}

static void write_weights(float *to, const nl_tensor *weight, void *context) {
  pass *p = context;
  p->weights.data = to;
  p->weight = weight;
  nl_parallel_for(nl_packed_blocks(&p->plan.packing), transform_weights, p);
}

static void transform_sources(void *context, int64_t task, int thread) {
  const block *b = context;
  const pass *p = b->pass;
  nl_transform sources = {&b->sources, &p->plan, &p->loader, .fetches = p->is_shared};
  nl_winograd_patches(&sources, b->patches, b->tasks, task, nl_lookahead_in(p->pieces, b->first_thread + thread));
}

/* This block's targets and the next one's sources: a share with each of its `steps`. */
static void look_ahead_at_maps(nl_lookahead *ahead, const block *b, int64_t step, int64_t steps) {
  const pass *p = b->pass;
  int64_t count = b->patches.end - b->patches.start;
  nl_range share = nl_part(2 * count, steps, step);
  for (int64_t i = share.start; i < share.end; i++) {
    int64_t patch = b->patches.start + i / 2;
    if (i % 2 == 0)
      nl_lookahead_add_store(ahead, &p->storer,
                             nl_patch_grid(nl_patch_targets(&p->plan, &p->patching, patch), &p->plan.target, NL_PATCH));
    else if (patch + count < p->patching.count)
      nl_lookahead_add(ahead, nl_winograd_new_sources(&p->plan, &p->patching, patch + count));
  }
}

/* For the step after this one. */
static void look_ahead_at_points(nl_lookahead *ahead, const block *b, int64_t point, int64_t panel) {
  const nl_packing *packing = &b->pass->plan.packing;
  int64_t count = b->patches.end - b->patches.start;
  if (!nl_look_ahead_a_step(ahead, packing, &b->sources, count, &point, &panel)) return;
  nl_lookahead_add_floats(ahead, nl_point(&b->pass->weights, point, panel, 0), packing->sources * packing->panel_width);
  nl_lookahead_add_rows(ahead, nl_point(&b->products, point, panel, 0), count, b->products.per_row,
                        packing->panel_width);
}

static void multiply(void *context, int64_t task, int thread) {
  const block *b = context;
  const pass *p = b->pass;
  const nl_packing *packing = &p->plan.packing;
  int64_t count = b->patches.end - b->patches.start, all_steps = NL_POINTS * packing->panels;
  nl_tile tile = {.a_step = 1,
                  .b_step = packing->panel_width,
                  .runs = &(nl_run){.steps = packing->sources},
                  .run_count = 1,
                  .c_pitch = b->products.per_row};
  nl_range steps = nl_part(all_steps, b->tasks, task);
  for (int64_t step = steps.start; step < steps.end; step++) {
    int64_t point = nl_quotient(step, packing->panels), panel = step - point * packing->panels;
    tile.ahead = nl_lookahead_in(p->pieces, b->first_thread + thread);
    if (!p->is_cached) look_ahead_at_points(&tile.ahead, b, point, panel);
    look_ahead_at_maps(&tile.ahead, b, step, all_steps);
    tile.vectors = nl_tile_vectors(nl_panel_channels(packing, 0, panel));
    tile.b = nl_point(&p->weights, point, panel, 0);
    tile.c = nl_point(&b->products, point, panel, 0);
    nl_tile_multiply_rows(&tile, nl_point(&b->sources, point, 0, 0), b->sources.per_row, count);
  }
}

/* Pixels wait here until there are enough for the store stage. */
typedef struct {
  _Alignas(NL_ALIGNMENT) float values[NL_RESULT_PIXELS + NL_PATCH_PIXELS][TILE_WIDTH];
  int64_t pixels[NL_RESULT_PIXELS + NL_PATCH_PIXELS];
  int64_t count;
} waiting;

static void find_places(float **places, waiting *w, nl_patch patch) {
  int64_t count = w->count;
  float *nowhere = w->values[NL_COUNT_OF(w->values) - 1];
  NL_UNROLL for (int i = 0; i < NL_PATCH_PIXELS; i++) {
    int row = i / NL_PATCH, column = i % NL_PATCH;
    bool is_inside = row < patch.rows.end && column < patch.columns.end;
    places[i] = is_inside ? w->values[count] : nowhere;
    w->pixels[count] = nl_patch_offset(&patch, row, column);
    count += is_inside;
  }
  w->count = count;
}

static void store_waiting(waiting *w, const pass *p, nl_results results, nl_lookahead *ahead) {
  results.values = w->values[0];
  results.pixels = w->pixels;
  results.count = (int)w->count;
  nl_store_results(&p->storer, &results, ahead);
  w->count = 0;
}

/* Chunks hold whole tiles of patches if there are enough. */
static int64_t first_patch(const pass *p, int64_t chunk) {
  int64_t count = p->patching.count, unit = count >= p->chunks * TILE_ROWS ? TILE_ROWS : 1;
  return nl_min(count, nl_part(nl_ceil_div(count, unit), p->chunks, chunk).start * unit);
}

static void store_products(void *context, int64_t task, int thread) {
  const block *b = context;
  const pass *p = b->pass;
  int64_t panel = task % p->plan.packing.panels, chunk = b->chunks.start + task / p->plan.packing.panels;
  nl_results results = {.pitch = TILE_WIDTH, .channels = nl_panel_channels(&p->plan.packing, 0, panel), .chunk = chunk};
  waiting w;
  w.count = 0;
  int64_t end = nl_min(first_patch(p, chunk + 1), b->patches.end);
  for (int64_t i = nl_max(first_patch(p, chunk), b->patches.start); i < end; i++) {
    nl_patch patch = nl_patch_targets(&p->plan, &p->patching, i);
    const float *products = nl_point(&b->products, 0, panel, i - b->patches.start);
    nl_lookahead ahead = nl_lookahead_in(p->pieces, b->first_thread + thread);
    if (!p->is_cached && i + 1 < end)
      nl_lookahead_add_run(&ahead, products + b->products.per_row, NL_POINTS, b->products.per_point);
    if (p->is_shared) {
      nl_grid pixels = nl_patch_grid(patch, &p->plan.target, NL_PATCH);
      nl_lookahead_add_store(&ahead, &p->storer, nl_grid_part(&pixels, &pixels.box, results.channels));
    }
    float *places[NL_PATCH_PIXELS];
    find_places(places, &w, patch);
    nl_winograd_targets(places, products, b->products.per_point, nl_tile_vectors(results.channels), &ahead);
    if (w.count >= NL_RESULT_PIXELS || i + 1 == end) store_waiting(&w, p, results, &ahead);
  }
}

static void run_part(void *context, int64_t part, int thread) {
  const pass *p = context;
  block b = {p,
             nl_part(p->chunks, p->parts, part),
             .sources = p->sources,
             .products = p->products,
             .tasks = nl_enough_tasks(),
             .first_thread = thread};
  b.sources.data = nl_of_thread(p->room, thread);
  b.products.data = b.sources.data + b.sources.floats;
  int64_t panels = p->plan.packing.panels, end = first_patch(p, b.chunks.end);
  for (int64_t first = first_patch(p, b.chunks.start); first < end; first += p->block) {
    b.patches = (nl_range){first, nl_min(first + p->block, end)};
    nl_parallel_for(b.tasks, transform_sources, &b);
    nl_parallel_for(b.tasks, multiply, &b);
    nl_parallel_for((b.chunks.end - b.chunks.start) * panels, store_products, &b);
  }
}

static void divide_work(pass *p) {
  nl_packing *packing = &p->plan.packing;
  nl_packing_slice(packing, LANES);
  int64_t patches = p->patching.count, weights = packing->sources * packing->targets;
  p->is_cached = weights <= CACHED_WEIGHTS;
  int64_t wanted = p->is_cached ? CACHED_BLOCK : weights <= OWN_WEIGHTS ? STREAMED_BLOCK / 2 : STREAMED_BLOCK;
  p->parts = nl_min(nl_ceil_div(patches, wanted), NL_MOST_CHUNKS);
  p->is_shared = p->parts < nl_min(NL_MOST_CHUNKS, nl_enough_tasks() / 2) || weights > OWN_WEIGHTS;
  p->chunks = nl_min(patches, NL_MOST_CHUNKS / p->parts * p->parts);
  int64_t largest = 0;
  for (int64_t part = 0; part < p->parts; part++) {
    nl_range chunks = nl_part(p->chunks, p->parts, part);
    largest = nl_max(largest, first_patch(p, chunks.end) - first_patch(p, chunks.start));
  }
  p->block = p->parts < NL_MOST_CHUNKS ? largest : nl_round_up(nl_even_piece(largest, wanted), TILE_ROWS);
}

nl_status nl_winograd(nl_plan plan, nl_destination target, nl_loader source, const nl_tensor *weight) {
  pass p = {.plan = plan, .patching = nl_patching_of(&plan, NL_SIDE), .loader = source};
  divide_work(&p);
  const nl_packing *packing = &p.plan.packing;
  p.weights = nl_points_of(packing->panels, packing->sources, packing->panel_width);
  p.sources = nl_points_of(1, p.block, nl_load_pitch(packing->sources));
  p.products = nl_points_of(packing->panels, p.block, packing->panel_width);
  nl_scratch scratch = {0};
  p.storer = nl_storer_new(&scratch, target, p.chunks);
  p.room = nl_winograd_room(&scratch, p.sources.floats + p.products.floats, p.is_shared);
  p.packed = nl_scratch_per_thread(&scratch, nl_packed_block_floats(packing), sizeof(float));
  p.pieces = nl_lookahead_rooms(&scratch);
  p.weights.data =
      nl_weights_in_form(&scratch, weight, packing, (nl_weight_form){NL_SIDE, p.weights.floats, write_weights, &p});
  if (scratch.failed) return nl_scratch_free(&scratch);

  nl_winograd_run(p.parts, run_part, &p, p.is_shared);
  nl_storer_finish(&p.storer, &scratch);
  return nl_scratch_free(&scratch);
}
