/* Direct convolution and its data gradient, which are one computation with the maps' roles exchanged.
 *
 * A tile's rows are target pixels and its vectors a panel of their channels. The pixels come from one row span and one
 * column span, so they all meet the same taps, and each tap is a run over the slice's channels. */
#include "backend/cpu/conv/algorithms.h"
#include "backend/cpu/conv/correlate.h"
#include "backend/cpu/conv/depthwise.h"

enum {
  BOX_PIXELS = 256,          /* enough that the pixels along each border fill tiles */
  POINT_BOX_PIXELS = 120,    /* with a single tap, which has no borders */
  SLICE_STEPS = 1152,        /* taps times channels, which is the depth of one tile's sums */
  TASK_CHANNELS = 512,       /* of the target, when their sums wait between slices */
  CACHED_WEIGHTS = 32 << 10, /* floats that stay in the second-level cache from box to box, beside their gradient */
};

typedef struct {
  nl_plan plan;
  nl_loader loader;
  nl_storer storer;
  nl_correlator correlator;
  float *weights;
  nl_per_thread workers, loaded, paired, sums, spans, runs, pieces, sources, targets;
} pass;

/* What one thread has in hand. */
typedef struct {
  const pass *pass;
  nl_stage stage;
  nl_grid source, correlated; /* the same, unless they are paired differently */
  nl_tile tile;
  nl_results results;
  const float **sources; /* of the stage's pixels, in the order of their tiles */
  int64_t *targets;
  nl_span *spans; /* of its rows, and then of its columns */
  int64_t row_spans, column_spans;
} worker;

static void list_runs(worker *w, const nl_span *rows, const nl_span *columns) {
  const nl_plan *plan = &w->pass->plan;
  int64_t steps = plan->packing.rounds ? 1 : w->source.channels;
  int64_t per_tap = nl_in_weights(&plan->packing, nl_packed_tap_floats(&plan->packing));
  w->tile.run_count = 0;
  for (int64_t r = 0; r < rows->taps; r++)
    for (int64_t s = 0; s < columns->taps; s++)
      nl_tile_add_run(&w->tile, (nl_run){nl_tap_offset(&w->source, rows, columns, r, s),
                                         nl_tap_of(plan, rows, columns, r, s) * per_tap, steps});
}

/* Lists the pixels of two spans from `first` on, and returns the place after them. */
static int64_t list_pixels(const worker *w, const nl_span *rows, const nl_span *columns, int64_t first) {
  const nl_plan *plan = &w->pass->plan;
  nl_range images = nl_box_range(&w->stage.target, NL_IMAGES);
  bool reads = rows->taps > 0 && columns->taps > 0;
  int64_t source_step = reads ? nl_source_step(&plan->columns) * w->source.stride[NL_COLUMNS] : 0;
  int64_t target_step = nl_target_step(&plan->columns) * plan->target.stride[NL_COLUMNS];
  const float **sources = w->sources + first;
  int64_t *targets = w->targets + first, count = columns->count;
  for (int64_t image = images.start; image < images.end; image++)
    for (int64_t i = 0; i < rows->count; i++, sources += count, targets += count) {
      int64_t source_row = rows->source + i * nl_source_step(&plan->rows);
      int64_t target_row = rows->target + i * nl_target_step(&plan->rows);
      const float *source =
          w->source.floats + (reads ? nl_grid_offset(&w->source, image, source_row, columns->source) : 0);
      int64_t target = nl_grid_offset(&plan->target, image, target_row, columns->target);
      for (int64_t j = 0; j < count; j++) {
        sources[j] = source + j * source_step;
        targets[j] = target + j * target_step;
      }
    }
  return targets - w->targets;
}

static void list_box(worker *w) {
  const nl_plan *plan = &w->pass->plan;
  w->row_spans = nl_spans_of(w->spans, &plan->rows, nl_box_range(&w->stage.target, NL_ROWS));
  nl_span *columns = w->spans + w->row_spans;
  w->column_spans = nl_spans_of(columns, &plan->columns, nl_box_range(&w->stage.target, NL_COLUMNS));
  for (int64_t r = 0, first = 0; r < w->row_spans; r++)
    for (int64_t c = 0; c < w->column_spans; c++) first = list_pixels(w, &w->spans[r], &columns[c], first);
}

/* The source is loaded in pairs of channels, and the weight gradient sums over pixels. */
static nl_grid pair_pixels(worker *w, int lane) {
  nl_grid from = w->source;
  for (int axis = 0; axis < NL_AXES; axis++) from.stride[axis] *= 2;
  from.channels *= 2;
  from.type = NL_BF16;
  nl_loader loader = {from.data, from.type, .pairing = NL_PIXEL_PAIRS};
  nl_portion portion = {&loader, &from, from.box, {0, from.channels}};
  return nl_load_portion(nl_of_thread(w->pass->paired, lane), portion, true, &w->tile.ahead);
}

/* Loads and lists no more than differs from the thread's stage before. */
static void take_stage(worker *w, const nl_stage *stage, int lane) {
  const pass *p = w->pass;
  const nl_plan *plan = &p->plan;
  bool is_same_box = nl_box_equal(&stage->target, &w->stage.target);
  bool is_loaded = is_same_box && stage->channels.start == w->stage.channels.start;
  w->stage = *stage;
  if (is_loaded) return;
  bool copies = plan->packing.rounds ? !nl_suits_lanes(&plan->source, stage->channels)
                                     : p->correlator.sums && nl_is_scattered(&plan->source, stage->channels);
  nl_grid before = w->source;
  nl_portion portion = {&p->loader, &plan->source, stage->source, stage->channels};
  w->source = nl_load_portion(nl_of_thread(p->loaded, lane), portion, copies, &w->tile.ahead);
  w->correlated = p->correlator.sums && plan->packing.in_pairs ? pair_pixels(w, lane) : w->source;
  if (!is_same_box || w->source.data != before.data || w->source.stride[NL_COLUMNS] != before.stride[NL_COLUMNS])
    list_box(w);
}

/* The pixels up to `end` that have not been stored. With several slices, each keeps a place of its own in the sums. */
static void store_pixels(worker *w, int64_t end) {
  const nl_packing *packing = &w->pass->plan.packing;
  w->results.count = (int)(w->targets + end - w->results.pixels);
  if (w->stage.slice == packing->slices - 1) nl_store_results(&w->pass->storer, &w->results, &w->tile.ahead);
  if (packing->slices == 1) w->tile.c -= w->results.count * w->tile.c_pitch;
  w->results.values = w->tile.c;
  w->results.pixels = w->targets + end;
}

static void multiply_pixels(worker *w, nl_range pixels) {
  const nl_packing *packing = &w->pass->plan.packing;
  for (int64_t first = pixels.start, count; first < pixels.end; first += count) {
    count = pixels.end - first;
    if (count >= NL_RESULT_PIXELS + TILE_ROWS) count = NL_RESULT_PIXELS;
    if (packing->rounds)
      nl_depthwise_multiply(&w->tile, packing, w->sources + first, count);
    else
      nl_tile_multiply(&w->tile, w->sources + first, count);
    if (w->targets + first + count - w->results.pixels >= NL_RESULT_PIXELS / 2) store_pixels(w, first + count);
  }
}

static const float *weights_of(const pass *p, const nl_stage *stage, int64_t panel) {
  const nl_packing *packing = &p->plan.packing;
  return p->weights + nl_in_weights(packing, nl_packed_offset(packing, stage->bundle, stage->slice, panel));
}

static void multiply_panel(worker *w, int64_t panel) {
  const nl_packing *packing = &w->pass->plan.packing;
  const nl_span *rows = w->spans, *columns = rows + w->row_spans, *end = columns + w->column_spans;
  w->results = (nl_results){
      w->tile.c, w->tile.c_pitch, w->targets, 0, nl_panel_channels(packing, w->stage.bundle, panel), w->stage.chunk};
  w->tile.vectors = nl_tile_vectors(w->results.channels);
  w->tile.b = weights_of(w->pass, &w->stage, panel);
  w->tile.adds = w->stage.slice > 0;
  nl_range pixels = {0, 0};
  for (const nl_span *r = rows; r < columns; r++)
    for (const nl_span *c = columns; c < end; c++) {
      pixels = (nl_range){pixels.end, pixels.end + w->stage.target.size[NL_IMAGES] * r->count * c->count};
      list_runs(w, r, c);
      multiply_pixels(w, pixels);
    }
  if (w->results.pixels < w->targets + pixels.end) store_pixels(w, pixels.end);
}

/* For the panel after this one. Its part of the target comes in two steps: from memory with the rest of its pixels,
 * a stage early, and then again in case that has left the second-level cache. */
static void look_ahead(nl_lookahead *ahead, const pass *p, const nl_stage *stage, int64_t panel, const nl_stage *next) {
  const nl_packing *packing = &p->plan.packing;
  if (next && next->slice == packing->slices - 1)
    nl_lookahead_add_store(ahead, &p->storer, nl_share_of_next_target(&p->plan, stage, panel, next));
  const nl_stage *owner = nl_stage_after(stage, &panel, next);
  if (!owner) return;
  if (nl_in_weights(packing, nl_packed_floats(packing)) > CACHED_WEIGHTS)
    nl_lookahead_add_floats(ahead, weights_of(p, owner, panel),
                            nl_in_weights(packing, nl_packed_block_floats(packing)));
  nl_range channels = nl_panel_channels(packing, owner->bundle, panel);
  if (owner->slice == packing->slices - 1)
    nl_lookahead_add_store(ahead, &p->storer, nl_grid_part(&p->plan.target, &owner->target, channels));
}

static void run_stage(void *context, const nl_stage *stage, const nl_stage *next, int lane) {
  const pass *p = context;
  worker *w = nl_of_thread(p->workers, lane);
  nl_lookahead *ahead = &w->tile.ahead;
  w->tile.c = nl_of_thread(p->sums, lane);
  for (int64_t panel = stage->panels.start; panel < stage->panels.end; panel++) {
    *ahead = nl_lookahead_in(p->pieces, lane);
    look_ahead(ahead, p, stage, panel, next);
    nl_lookahead_add_next_source(ahead, &p->plan, &p->loader, stage, panel, next);
    if (panel == stage->panels.start) take_stage(w, stage, lane);
    multiply_panel(w, panel);
    if (p->correlator.sums) nl_correlate(&p->correlator, &p->plan, stage, panel, &w->correlated, ahead, lane);
    nl_fetch_rest(ahead);
  }
}

static int64_t usual_box_pixels(const nl_plan *plan) {
  /* Going back through strides, neighbouring pixels meet different taps, so it takes more of them to fill tiles. */
  bool is_interleaved = nl_target_step(&plan->rows) * nl_target_step(&plan->columns) > 1;
  return (is_interleaved ? 2 : 1) * (plan->packing.taps > 1 ? BOX_PIXELS : POINT_BOX_PIXELS);
}

static void cut_into_boxes(nl_plan *plan, int64_t pixels) {
  plan->boxes = nl_cut_into_boxes(plan->target.box, pixels);
  plan->chunks = nl_min(plan->boxes.count, NL_MOST_CHUNKS);
}

/* As far as the shapes decide. */
static void cut(nl_plan *plan) {
  nl_packing *packing = &plan->packing;
  nl_packing_slice(packing, (packing->in_pairs ? 2 : 1) * SLICE_STEPS / packing->taps);
  cut_into_boxes(plan, usual_box_pixels(plan));
  plan->slices_per_task = packing->slices;
  plan->panels_per_task = packing->bundles * packing->panels;
  if (packing->slices > 1) plan->panels_per_task = nl_min(plan->panels_per_task, TASK_CHANNELS / packing->panel_width);
}

static bool suits_many_threads(const nl_plan *plan) { return nl_plan_finest_tasks(plan) >= NL_MOST_CHUNKS; }

static void share_panels(nl_plan *plan) {
  while (plan->panels_per_task > 1 && nl_plan_is_coarse(plan)) plan->panels_per_task /= 2;
}

/* Only where no sum runs over pixels, as the boxes then change no bits. */
static void share_pixels(nl_plan *plan) {
  for (int64_t pixels = usual_box_pixels(plan) / 2; pixels >= TILE_ROWS / 2 && nl_plan_is_coarse(plan); pixels /= 2) {
    if (pixels < 4 * TILE_ROWS && nl_plan_finest_tasks(plan) >= nl_pool_threads()) return;
    cut_into_boxes(plan, pixels);
  }
}

static void run(pass *p, nl_scratch *scratch, const nl_tensor *weight) {
  nl_packing *packing = &p->plan.packing;
  const nl_box *box = &p->plan.boxes.first;
  int64_t width = packing->panel_width;
  int64_t sum_rows = packing->slices > 1 ? nl_box_pixels(box) * p->plan.panels_per_task : 2 * NL_RESULT_PIXELS;
  p->workers = nl_scratch_per_thread(scratch, 1, sizeof(worker));
  p->loaded = nl_scratch_per_thread(scratch, nl_plan_source_floats(&p->plan), sizeof(float));
  if (packing->in_pairs) p->loader.pairing = NL_CHANNEL_PAIRS;
  if (packing->in_pairs && p->correlator.sums)
    p->paired = nl_scratch_per_thread(scratch, nl_plan_source_floats(&p->plan), sizeof(float));
  p->sums = nl_scratch_per_thread(scratch, sum_rows * width, sizeof(float));
  p->spans = nl_scratch_per_thread(scratch, box->size[NL_ROWS] + box->size[NL_COLUMNS], sizeof(nl_span));
  p->runs = nl_scratch_per_thread(scratch, packing->taps, sizeof(nl_run));
  p->pieces = nl_lookahead_rooms(scratch);
  p->sources = nl_scratch_per_thread(scratch, nl_box_pixels(box), sizeof(float *));
  p->targets = nl_scratch_per_thread(scratch, nl_box_pixels(box), sizeof(int64_t));
  p->weights = nl_packed_weights(scratch, weight, packing);
  if (scratch->failed) return;

  for (int lane = 0; lane < nl_pool_threads(); lane++)
    *(worker *)nl_of_thread(p->workers, lane) = (worker){.pass = p,
                                                         .tile = {.a_step = packing->rounds ? 0 : 1,
                                                                  .b_step = width,
                                                                  .runs = nl_of_thread(p->runs, lane),
                                                                  .c_pitch = width,
                                                                  .dots = packing->in_pairs},
                                                         .spans = nl_of_thread(p->spans, lane),
                                                         .sources = nl_of_thread(p->sources, lane),
                                                         .targets = nl_of_thread(p->targets, lane)};
  nl_plan_run(&p->plan, run_stage, p);
  nl_storer_finish(&p->storer, scratch);
}

nl_status nl_direct(nl_plan plan, nl_destination target, nl_loader source, const nl_tensor *weight) {
  plan.packing.in_pairs = nl_plan_pairs_channels(&plan);
  cut(&plan);
  bool is_small = !suits_many_threads(&plan);
  share_panels(&plan);
  if (is_small) share_pixels(&plan);
  nl_scratch scratch = {0};
  pass p = {.plan = plan, .loader = source, .storer = nl_storer_new(&scratch, target, is_small ? 0 : plan.chunks)};
  run(&p, &scratch, weight);
  return nl_scratch_free(&scratch);
}

static void cut_for_both(nl_plan *plan) {
  plan->packing.in_pairs = nl_plan_pairs_channels(plan) && nl_plan_pairs_pixels(plan);
  cut(plan);
  plan->chunks = nl_correlation_chunks(plan, plan->packing.bundles * plan->packing.panels);
}

bool nl_direct_takes_both(nl_plan plan) {
  cut_for_both(&plan);
  const nl_packing *packing = &plan.packing;
  bool is_light = packing->rounds || (packing->taps == 1 && nl_packed_floats(packing) <= CACHED_WEIGHTS);
  return is_light && suits_many_threads(&plan);
}

nl_status nl_direct_both(nl_plan plan, nl_destination dx, nl_loader dy, const nl_tensor *weight, nl_loader x,
                         const nl_tensor *dweight) {
  cut_for_both(&plan);
  share_panels(&plan);
  nl_scratch scratch = {0};
  pass p = {.plan = plan, .loader = dy, .storer = nl_storer_new(&scratch, dx, plan.chunks)};
  nl_storer_touches(&p.storer, x.data);
  if (plan.packing.in_pairs) x.pairing = NL_PIXEL_PAIRS;
  p.correlator = nl_correlator_new(&scratch, &plan, x);
  run(&p, &scratch, weight);
  if (!scratch.failed) nl_unpack_weights(dweight, p.correlator.sums, plan.chunks, &plan.packing);
  return nl_scratch_free(&scratch);
}
