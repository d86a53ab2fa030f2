/* The weight gradient of Winograd's convolution.
 *
 * A block of patches of the input and of the output's gradient is transformed. At each point the tile sums their
 * products over the patches, with input channels as its rows. The sums are turned into taps once, at the end.
 *
 * Small sums are kept for each chunk of blocks, which one thread takes through both steps inside its cache. Large ones
 * are kept once, and all threads share each step of each block. */
#include "backend/cpu/conv/algorithms.h"
#include "backend/cpu/conv/winograd.h"

enum {
  CACHED_SUMS = 160 << 10, /* floats */
  CACHED_BLOCK = 24,       /* patches */
  CHUNK_BLOCKS = 16,       /* at least, to repay adding the chunk's sums to the others */
  SHARED_BLOCK = 192,
  PATCHES_PER_TASK = 4,
};

typedef struct {
  nl_plan plan;
  nl_loader loader;
  int64_t patches, block, blocks, chunks;
  nl_points sums; /* of the first panel of the first chunk, which the others' follow */
  nl_points inputs, gradients;
  nl_per_thread room, pieces;
  float *packed;
} pass;

typedef struct {
  const pass *pass;
  int64_t chunk;
  bool opens_chunk;
  nl_range patches;
  nl_points inputs, gradients;
  int first_thread; /* a loop within a task numbers its one thread 0 */
} block;

static nl_points sums_of(const pass *p, int64_t chunk, int64_t panel, int64_t channel) {
  return nl_points_in(p->sums, p->sums.data + (chunk * p->plan.packing.panels + panel) * nl_points_floats(p->sums),
                      channel);
}

static void transform_patches(void *context, int64_t task, int thread) {
  (void)thread;
  const block *b = context;
  int64_t row = task * PATCHES_PER_TASK;
  nl_range patches = {b->patches.start + row, nl_min(b->patches.start + row + PATCHES_PER_TASK, b->patches.end)};
  nl_winograd_sources(nl_points_in(b->inputs, b->inputs.data, row), &b->pass->plan, &b->pass->loader, patches);
  nl_winograd_gradients(nl_points_in(b->gradients, b->gradients.data, row), &b->pass->plan, patches);
}

static void multiply_point(void *context, int64_t point, int thread) {
  const block *b = context;
  const pass *p = b->pass;
  const nl_packing *packing = &p->plan.packing;
  int64_t patches = b->patches.end - b->patches.start;
  nl_tile tile = {.a_step = b->inputs.per_row,
                  .b_step = b->gradients.per_row,
                  .runs = &(nl_run){.steps = patches},
                  .run_count = 1,
                  .c_pitch = p->sums.per_row,
                  .adds = !b->opens_chunk};
  for (int64_t panel = 0; panel < packing->panels; panel++) {
    nl_range filters = nl_panel_channels(packing, 0, panel);
    tile.vectors = (int)nl_ceil_div(filters.end - filters.start, LANES);
    tile.b = b->gradients.data + point * b->gradients.per_point + filters.start;
    tile.c = sums_of(p, b->chunk, panel, 0).data + point * p->sums.per_point;
    tile.ahead = nl_lookahead_in(nl_of_thread(p->pieces, b->first_thread + thread));
    if (p->chunks == 1) {
      nl_lookahead_add_floats(&tile.ahead, tile.c, p->sums.per_point);
      tile.ahead.per_tile = nl_ceil_div(TILE_ROWS * tile.c_pitch, NL_PIECE);
      tile.b_ahead = packing->panel_width;
    }
    nl_tile_multiply_rows(&tile, b->inputs.data + point * b->inputs.per_point, 1, packing->sources);
  }
}

static void run_chunk(void *context, int64_t chunk, int thread) {
  const pass *p = context;
  float *room = nl_of_thread(p->room, thread);
  block b = {.pass = p,
             .chunk = chunk,
             .first_thread = thread,
             .inputs = nl_points_in(p->inputs, room, 0),
             .gradients = nl_points_in(p->gradients, room + nl_points_floats(p->inputs), 0)};
  nl_range blocks = nl_part(p->blocks, p->chunks, chunk);
  for (int64_t i = blocks.start; i < blocks.end; i++) {
    b.opens_chunk = i == blocks.start;
    b.patches = (nl_range){i * p->block, nl_min((i + 1) * p->block, p->patches)};
    nl_parallel_for(nl_ceil_div(b.patches.end - b.patches.start, PATCHES_PER_TASK), transform_patches, &b);
    nl_parallel_for(NL_POINTS, multiply_point, &b);
  }
}

static void make_taps(void *context, int64_t task, int thread) {
  (void)thread;
  const pass *p = context;
  const nl_packing *packing = &p->plan.packing;
  int64_t panel = task % packing->panels, slice = task / packing->panels;
  nl_range channels = nl_slice_channels(packing, 0, slice);
  int64_t floats = (channels.end - channels.start) * packing->panel_width;
  nl_points sums = sums_of(p, 0, panel, channels.start);
  for (int64_t chunk = 1; chunk < p->chunks; chunk++)
    for (int64_t point = 0; point < NL_POINTS; point++)
      vec_add_floats(sums.data + point * sums.per_point,
                     sums_of(p, chunk, panel, channels.start).data + point * sums.per_point, floats);
  nl_winograd_taps(p->packed + nl_packed_offset(packing, 0, slice, panel), nl_packed_tap_floats(packing), sums, floats);
}

static void divide_work(pass *p) {
  nl_packing *packing = &p->plan.packing;
  nl_packing_slice(packing, LANES);
  bool is_small = NL_POINTS * packing->sources * packing->targets <= CACHED_SUMS;
  p->chunks = is_small ? nl_min(p->patches / (CACHED_BLOCK * CHUNK_BLOCKS), NL_MOST_CHUNKS) : 1;
  if (p->chunks < 4) p->chunks = 1; /* they would leave threads idle */
  p->block = nl_even_piece(p->patches, p->chunks > 1 ? CACHED_BLOCK : SHARED_BLOCK);
  p->blocks = nl_ceil_div(p->patches, p->block);
}

nl_status nl_winograd_grad_weight(nl_plan plan, const nl_tensor *dweight, nl_loader x, nl_loader dy) {
  (void)dy;
  pass p = {.plan = plan, .loader = x, .patches = nl_patching_of(&plan, NL_SIDE).count};
  divide_work(&p);
  const nl_packing *packing = &p.plan.packing;
  p.sums = nl_points_of(packing->sources, packing->panel_width);
  p.inputs = nl_points_of(p.block, nl_load_pitch(packing->sources));
  p.gradients = nl_points_of(p.block, nl_load_pitch(packing->targets));
  int64_t room = nl_points_floats(p.inputs) + nl_points_floats(p.gradients);
  nl_scratch scratch = {0};
  p.sums.data = nl_scratch_take(&scratch, p.chunks * packing->panels * nl_points_floats(p.sums), sizeof(float));
  p.room = p.chunks > 1 ? nl_scratch_per_thread(&scratch, room, sizeof(float))
                        : (nl_per_thread){nl_scratch_take(&scratch, room, sizeof(float)), 0};
  p.pieces = nl_scratch_per_thread(&scratch, NL_LOOKAHEAD_ROOM, sizeof(float *));
  p.packed = nl_scratch_take(&scratch, nl_packed_floats(packing), sizeof(float));
  if (scratch.failed) return nl_scratch_free(&scratch);

  if (p.chunks > 1)
    nl_parallel_for(p.chunks, run_chunk, &p);
  else
    run_chunk(&p, 0, 0);
  nl_parallel_for(packing->slices * packing->panels, make_taps, &p);
  nl_unpack_weights(dweight, p.packed, 1, packing);
  return nl_scratch_free(&scratch);
}
