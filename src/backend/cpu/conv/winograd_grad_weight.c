/* The weight gradient of Winograd's convolution.
 *
 * A block of patches of the input and of the output's gradient is transformed. At each point the tile sums their
 * products over the patches, with input channels as its rows. The sums are turned into taps once, at the end.
 *
 * Small sums over many patches are kept for each chunk of blocks, which one thread takes through both steps. Others are
 * kept once, and all threads share each step of each block. */
#include "backend/cpu/conv/algorithms.h"
#include "backend/cpu/conv/winograd.h"

enum {
  CACHED_SUMS = 64 * 64, /* at each point */
  CACHED_BLOCK = 64,     /* patches */
  CHUNK_PATCHES = 64,    /* at least, to repay adding the chunk's sums to the others */
  SHARED_BLOCK = 192,
};

typedef struct {
  nl_plan plan;
  nl_loader loader;
  nl_patching patching;
  int64_t block, blocks, chunks;
  bool is_shared;
  nl_points sums; /* of the first chunk, which the others' follow */
  nl_points inputs, gradients;
  nl_per_thread room, packed, pieces;
  const nl_tensor *dweight;
} pass;

typedef struct {
  const pass *pass;
  bool opens_chunk;
  nl_range patches;
  nl_points inputs, gradients, sums;
  int64_t tasks;    /* of a step */
  int first_thread; /* a loop within a task numbers its one thread 0 */
} block;

static void transform_patches(void *context, int64_t task, int thread) {
  const block *b = context;
  const pass *p = b->pass;
  nl_lookahead ahead = nl_lookahead_in(p->pieces, b->first_thread + thread);
  nl_winograd_patches(&(nl_transform){&b->inputs, &p->plan, &p->loader, true}, b->patches, b->tasks, task, ahead);
  nl_winograd_patches(&(nl_transform){&b->gradients, &p->plan, NULL, true}, b->patches, b->tasks, task, ahead);
}

/* For the step after this one. */
static void look_ahead(nl_lookahead *ahead, const block *b, int64_t point, int64_t panel) {
  const nl_packing *packing = &b->pass->plan.packing;
  int64_t count = b->patches.end - b->patches.start;
  if (!nl_look_ahead_a_step(ahead, packing, &b->inputs, count, &point, &panel)) return;
  nl_lookahead_add_floats(ahead, nl_point(&b->gradients, point, panel, 0), count * packing->panel_width);
  nl_lookahead_add_floats(ahead, nl_point(&b->sums, point, panel, 0), packing->sources * packing->panel_width);
}

/* The next block's pixels, a share with each of this one's steps. */
static void look_ahead_at_maps(nl_lookahead *ahead, const block *b, int64_t step, int64_t steps) {
  const pass *p = b->pass;
  nl_range share = nl_part(nl_min(p->block, p->patching.count - b->patches.end), steps, step);
  for (int64_t patch = b->patches.end + share.start; patch < b->patches.end + share.end; patch++) {
    nl_lookahead_add(ahead, nl_winograd_new_sources(&p->plan, &p->patching, patch));
    nl_lookahead_add(ahead, nl_patch_grid(nl_patch_targets(&p->plan, &p->patching, patch), &p->plan.target, NL_PATCH));
  }
}

static void multiply_step(nl_tile *tile, const block *b, int64_t point, int64_t panel, nl_range channels) {
  int64_t count = b->patches.end - b->patches.start, parts = nl_ceil_div(count, TILE_CACHED_STEPS);
  for (int64_t part = 0; part < parts; part++) {
    nl_range rows = nl_part(count, parts, part);
    tile->runs->steps = rows.end - rows.start;
    tile->adds = !b->opens_chunk || part > 0;
    tile->b = nl_point(&b->gradients, point, panel, rows.start);
    tile->c = nl_point(&b->sums, point, panel, channels.start);
    nl_tile_multiply_rows(tile, nl_point(&b->inputs, point, 0, rows.start) + channels.start, 1,
                          channels.end - channels.start);
  }
}

/* With more tasks than steps, each takes some of a step's channels. */
static void multiply(void *context, int64_t task, int thread) {
  const block *b = context;
  const pass *p = b->pass;
  const nl_packing *packing = &p->plan.packing;
  nl_share share = nl_share_of(NL_POINTS * packing->panels, nl_tile_count(packing->sources), b->tasks, task);
  nl_range steps = share.items;
  nl_range channels = {share.within.start * TILE_ROWS, nl_min(share.within.end * TILE_ROWS, packing->sources)};
  nl_tile tile = {.a_step = b->inputs.per_row,
                  .b_step = b->gradients.per_row,
                  .runs = &(nl_run){0},
                  .run_count = 1,
                  .c_pitch = b->sums.per_row};
  for (int64_t step = steps.start; step < steps.end; step++) {
    int64_t point = step / packing->panels, panel = step % packing->panels;
    tile.vectors = nl_tile_vectors(nl_panel_channels(packing, 0, panel));
    tile.ahead = nl_lookahead_in(p->pieces, b->first_thread + thread);
    look_ahead(&tile.ahead, b, point, panel);
    look_ahead_at_maps(&tile.ahead, b, step, NL_POINTS * packing->panels);
    multiply_step(&tile, b, point, panel, channels);
  }
}

static void run_chunk(void *context, int64_t chunk, int thread) {
  const pass *p = context;
  block b = {p,
             .inputs = p->inputs,
             .gradients = p->gradients,
             .sums = p->sums,
             .tasks = nl_enough_tasks(),
             .first_thread = thread};
  b.inputs.data = nl_of_thread(p->room, thread);
  b.gradients.data = b.inputs.data + b.inputs.floats;
  b.sums.data += chunk * b.sums.floats;
  nl_range blocks = nl_part(p->blocks, p->chunks, chunk);
  for (int64_t i = blocks.start; i < blocks.end; i++) {
    b.opens_chunk = i == blocks.start;
    b.patches = (nl_range){i * p->block, nl_min((i + 1) * p->block, p->patching.count)};
    nl_parallel_for(b.tasks, transform_patches, &b);
    nl_parallel_for(b.tasks, multiply, &b);
  }
}

static void make_taps(void *context, int64_t index, int thread) {
  const pass *p = context;
  const nl_packing *packing = &p->plan.packing;
  nl_range channels = nl_slice_channels(packing, 0, index / packing->panels);
  int64_t floats = (channels.end - channels.start) * packing->panel_width, per_point = p->sums.per_point;
  float *sums = nl_point(&p->sums, 0, index % packing->panels, channels.start), *taps = nl_of_thread(p->packed, thread);
  for (int64_t chunk = 1; chunk < p->chunks; chunk++)
    for (int64_t point = 0; point < NL_POINTS; point++)
      vec_add_floats(sums + point * per_point, sums + chunk * p->sums.floats + point * per_point, floats);
  nl_winograd_taps(taps, nl_packed_tap_floats(packing), sums, per_point, floats);
  nl_unpack_block(p->dweight, taps, packing, index);
}

static void divide_work(pass *p) {
  nl_packing *packing = &p->plan.packing;
  nl_packing_slice(packing, LANES);
  p->is_shared =
      packing->sources * packing->targets > CACHED_SUMS || p->patching.count < NL_MOST_CHUNKS * CHUNK_PATCHES;
  p->chunks = p->is_shared ? 1 : NL_MOST_CHUNKS;
  p->block = nl_even_piece(p->patching.count, p->is_shared ? SHARED_BLOCK : CACHED_BLOCK);
  p->blocks = nl_ceil_div(p->patching.count, p->block);
}

nl_status nl_winograd_grad_weight(nl_plan plan, const nl_tensor *dweight, nl_loader x, nl_loader dy) {
  (void)dy;
  pass p = {.plan = plan, .loader = x, .patching = nl_patching_of(&plan, NL_SIDE), .dweight = dweight};
  divide_work(&p);
  const nl_packing *packing = &p.plan.packing;
  p.sums = nl_points_of(packing->panels, packing->sources, packing->panel_width);
  p.inputs = nl_points_of(1, p.block, nl_load_pitch(packing->sources));
  p.gradients = nl_points_of(packing->panels, p.block, packing->panel_width);
  nl_scratch scratch = {0};
  p.sums.data = nl_scratch_take(&scratch, p.chunks * p.sums.floats, sizeof(float));
  p.room = nl_winograd_room(&scratch, p.inputs.floats + p.gradients.floats, p.is_shared);
  p.pieces = nl_lookahead_rooms(&scratch);
  p.packed = nl_scratch_per_thread(&scratch, nl_packed_block_floats(packing), sizeof(float));
  if (scratch.failed) return nl_scratch_free(&scratch);

  nl_winograd_run(p.chunks, run_chunk, &p, p.is_shared);
  nl_parallel_for(nl_packed_blocks(packing), make_taps, &p);
  return nl_scratch_free(&scratch);
}
