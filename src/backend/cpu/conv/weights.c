#include "backend/cpu/conv/weights.h"

#include "backend/cpu/move.h"
#include "tensor/memo.h"

nl_packing nl_packing_of(const nl_tensor *weight, int groups, bool backward) {
  const int64_t *size = weight->shape.size;
  int64_t filters = size[0] / groups, channels = size[1];
  nl_packing p = {.slices = 1,
                  .taps = size[2] * size[3],
                  .group_sources = backward ? filters : channels,
                  .group_targets = backward ? channels : filters,
                  .groups = groups,
                  .backward = backward};
  if (groups > 1 && filters == channels && channels < LANES && LANES % channels == 0) {
    p.rounds = channels;
    p.sources = p.targets = p.slice_depth = p.panel_width = nl_round_up(nl_even_piece(size[0], TILE_WIDTH), LANES);
    p.bundles = nl_ceil_div(size[0], p.panel_width);
    p.panels = 1;
    return p;
  }
  int64_t bundled = nl_max(1, LANES / p.group_targets);
  while (groups % bundled != 0) bundled--;
  p.bundles = groups / bundled;
  p.sources = p.slice_depth = bundled * p.group_sources;
  p.targets = bundled * p.group_targets;
  p.panel_width = nl_round_up(nl_even_piece(p.targets, TILE_WIDTH), LANES);
  p.panels = nl_ceil_div(p.targets, p.panel_width);
  return p;
}

typedef struct {
  const nl_packing *packing;
  float *packed, *weight;
  nl_range sources, targets;
} block;

static block block_at(float *packed, const nl_tensor *weight, const nl_packing *p, int64_t index) {
  int64_t panel = index % p->panels, slice = index / p->panels % p->slices, bundle = index / p->panels / p->slices;
  return (block){p, packed, nl_tensor_data(weight), nl_slice_channels(p, bundle, slice),
                 nl_panel_channels(p, bundle, panel)};
}

static nl_range part_in_group(nl_range channels, int64_t group, int64_t size) {
  return (nl_range){nl_max(channels.start, group * size), nl_min(channels.end, (group + 1) * size)};
}

static nl_move_axis reversed(nl_move_axis axis) { return (nl_move_axis){axis.size, axis.from_stride, axis.to_stride}; }

static void move_depthwise_block(const block *b, bool unpacking) {
  const nl_packing *p = b->packing;
  for (int64_t source = b->sources.start; source < b->sources.end; source++)
    for (int64_t round = 0; round < p->rounds; round++) {
      int64_t own = source % p->rounds, met = (own + round + 1) % p->rounds;
      int64_t filter = p->backward ? source : source - own + met;
      float *weight = b->weight + (filter * p->rounds + (p->backward ? met : own)) * p->taps;
      float *packed = b->packed + round * p->panel_width + (source - b->sources.start);
      for (int64_t tap = 0; tap < p->taps; tap++, packed += nl_packed_tap_floats(p))
        *(unpacking ? weight + tap : packed) = unpacking ? *packed : weight[tap];
    }
}

static void move_block(const block *b, bool unpacking) {
  const nl_packing *p = b->packing;
  int64_t per_filter = (p->backward ? p->group_targets : p->group_sources) * p->taps;
  for (int64_t group = b->targets.start / p->group_targets; group * p->group_targets < b->targets.end; group++) {
    nl_range s = part_in_group(b->sources, group, p->group_sources);
    nl_range t = part_in_group(b->targets, group, p->group_targets);
    if (s.start >= s.end) continue;
    nl_move_axis targets = {t.end - t.start, 1, p->backward ? p->taps : per_filter};
    nl_move_axis sources = {s.end - s.start, p->panel_width, p->backward ? per_filter : p->taps};
    nl_move_axis taps = {p->taps, nl_packed_tap_floats(p), 1};
    float *packed = b->packed + (s.start - b->sources.start) * p->panel_width + (t.start - b->targets.start);
    float *weight = b->weight + group * p->group_sources * p->group_targets * p->taps +
                    s.start % p->group_sources * sources.from_stride + t.start % p->group_targets * targets.from_stride;
    if (!unpacking)
      nl_move(packed, weight, targets, sources, taps);
    else if (p->taps > 1)
      nl_move(weight, packed, reversed(taps), reversed(targets), reversed(sources));
    else if (p->backward)
      nl_move(weight, packed, reversed(targets), reversed(sources), reversed(taps));
    else
      nl_move(weight, packed, reversed(sources), reversed(targets), reversed(taps));
  }
}

static int64_t rows_of(const block *b) {
  return b->packing->rounds ? b->packing->rounds : b->sources.end - b->sources.start;
}

static void pack_block(block b) {
  const nl_packing *p = b.packing;
  bool has_gaps = p->targets != p->group_targets || b.targets.end - b.targets.start != p->panel_width;
  for (int64_t tap = 0; has_gaps && tap < p->taps; tap++)
    memset(b.packed + tap * nl_packed_tap_floats(p), 0, rows_of(&b) * p->panel_width * sizeof(float));
  (p->rounds ? move_depthwise_block : move_block)(&b, false);
}

static void unpack_block(block b) { (b.packing->rounds ? move_depthwise_block : move_block)(&b, true); }

void nl_pack_block(float *packed, const nl_tensor *weight, const nl_packing *packing, int64_t block_index) {
  pack_block(block_at(packed, weight, packing, block_index));
}

void nl_unpack_block(const nl_tensor *weight, float *packed, const nl_packing *packing, int64_t block_index) {
  unpack_block(block_at(packed, weight, packing, block_index));
}

typedef struct {
  const nl_packing *packing;
  const nl_tensor *weight;
  float *packed;
  int64_t parts;        /* of each block, a task each */
  int64_t copies;       /* when unpacking */
  nl_per_thread blocks; /* before their channels are paired */
} exchange;

static void run_exchange(exchange *e, nl_task *task) {
  const nl_packing *p = e->packing;
  e->parts =
      nl_min(nl_ceil_div(nl_enough_tasks(), nl_packed_blocks(p)), p->rounds ? 1 : nl_ceil_div(p->slice_depth, LANES));
  nl_parallel_for(nl_packed_blocks(p) * e->parts, task, e);
}

/* Some whole vectors of a block's sources, which may be none. */
static block part_of_task(const exchange *e, int64_t task, bool in_pairs) {
  const nl_packing *p = e->packing;
  int64_t index = task / e->parts;
  block b = block_at(e->packed, e->weight, p, index);
  nl_range vectors = nl_part(nl_ceil_div(b.sources.end - b.sources.start, LANES), e->parts, task % e->parts);
  b.packed += (index * nl_packed_block_floats(p) + vectors.start * LANES * p->panel_width) / (in_pairs ? 2 : 1);
  b.sources =
      (nl_range){b.sources.start + vectors.start * LANES, nl_min(b.sources.start + vectors.end * LANES, b.sources.end)};
  return b;
}

static void pack(void *context, int64_t task, int thread) {
  (void)thread;
  pack_block(part_of_task(context, task, false));
}

static void pack_in_pairs(void *context, int64_t task, int thread) {
  const exchange *e = context;
  int64_t width = e->packing->panel_width, per_tap = nl_packed_tap_floats(e->packing);
  block b = part_of_task(e, task, true);
  float *pairs = b.packed;
  b.packed = nl_of_thread(e->blocks, thread);
  pack_block(b);
  for (int64_t tap = 0; tap < e->packing->taps; tap++)
    for (int64_t row = 0; row < rows_of(&b); row += 2) {
      int64_t at = tap * per_tap + row * width;
      for (int64_t c = 0; c < width; c += LANES)
        vec_store(pairs + at / 2 + c,
                  vec_pairs(vec_load(b.packed + at + c, LANES), vec_load(b.packed + at + width + c, LANES)), LANES);
    }
}

static void add_and_unpack(void *context, int64_t task, int thread) {
  (void)thread;
  const exchange *e = context;
  const nl_packing *p = e->packing;
  block b = part_of_task(e, task, false);
  for (int64_t copy = 1; copy < e->copies; copy++)
    for (int64_t tap = 0; tap < p->taps; tap++) {
      float *sum = b.packed + tap * nl_packed_tap_floats(p);
      const float *term = sum + copy * nl_packed_floats(p);
      for (int64_t row = 0; row < rows_of(&b); row++, sum += p->panel_width, term += p->panel_width)
        vec_add_floats(sum, term, b.targets.end - b.targets.start);
    }
  unpack_block(b);
}

void nl_unpack_weights(const nl_tensor *weight, float *packed, int64_t copies, const nl_packing *packing) {
  run_exchange(&(exchange){packing, weight, packed, .copies = copies}, add_and_unpack);
}

float *nl_weights_in_form(nl_scratch *scratch, const nl_tensor *weight, const nl_packing *p, nl_weight_form form) {
  const int64_t *size = weight->shape.size;
  nl_memo_key key = {
      {size[0], size[1], size[2], size[3], p->groups, p->slice_depth, p->panel_width, p->in_pairs, form.side, LANES}};
  if (scratch->failed) return NULL;
  if (p->backward) nl_memo_forget(weight);
  nl_memo_state state = p->backward ? NL_MEMO_NEW : nl_memo_find(&scratch->weights, weight, key);
  if (state == NL_MEMO_FOUND) return nl_floats(&scratch->weights);

  scratch->failed = nl_tensor_new(&scratch->weights, NL_F32, NL_SHAPE(form.floats), NL_CONTIGUOUS, NULL) != NL_OK;
  if (!scratch->failed) form.write(nl_floats(&scratch->weights), weight, form.context);
  if (scratch->failed) return NULL;
  if (state == NL_MEMO_REPEATED) nl_memo_keep(&scratch->weights, weight, key);
  return nl_floats(&scratch->weights);
}

static void write_packed(float *to, const nl_tensor *weight, void *context) {
  exchange *e = context;
  e->packed = to;
  e->weight = weight;
  run_exchange(e, e->packing->in_pairs && vec_has_bfloat() ? pack_in_pairs : pack);
}

float *nl_packed_weights(nl_scratch *scratch, const nl_tensor *weight, const nl_packing *p) {
  exchange e = {.packing = p};
  if (p->in_pairs) e.blocks = nl_scratch_per_thread(scratch, nl_packed_block_floats(p), sizeof(float));
  return nl_weights_in_form(scratch, weight, p,
                            (nl_weight_form){0, nl_in_weights(p, nl_packed_floats(p)), write_packed, &e});
}
