/* Direct convolution and its data gradient, which are one computation with the maps' roles exchanged.
 *
 * A tile's rows are target pixels and its vectors a panel of their channels. The pixels come from one row span and one
 * column span, so they all meet the same taps, and each tap is a run over the slice's channels. */
#include "backend/cpu/conv/algorithms.h"
#include "backend/cpu/conv/depthwise.h"

enum {
  BOX_PIXELS = 256,       /* enough that the pixels along each border fill tiles */
  POINT_BOX_PIXELS = 120, /* with a single tap, which has no borders */
  SLICE_STEPS = 1152,     /* taps times channels, which is the depth of one tile's sums */
  TASK_CHANNELS = 512,    /* of the target, when their sums wait between slices */
};

typedef struct {
  nl_plan plan;
  nl_loader loader;
  nl_storer storer;
  float *weights;
  nl_per_thread loaded, sums, spans, runs, pieces, sources, targets;
} pass;

/* What one thread has in hand. */
typedef struct {
  const pass *pass;
  nl_stage stage;
  nl_grid source;
  nl_tile tile;
  nl_results results;
  int64_t to_next_panel; /* in the weights */
  uint64_t tiles;        /* done in this panel */
  const float **sources; /* of the stage's pixels, in the order of their tiles */
  int64_t *targets;
  nl_box listed;
  nl_span *spans; /* of its rows, and then of its columns */
  int64_t row_spans, column_spans;
} worker;

static void list_runs(worker *w, const nl_span *rows, const nl_span *columns) {
  const nl_plan *plan = &w->pass->plan;
  int64_t steps = plan->packing.rounds ? 1 : w->source.channels;
  w->tile.run_count = 0;
  for (int64_t r = 0; r < rows->taps; r++)
    for (int64_t s = 0; s < columns->taps; s++)
      nl_tile_add_run(&w->tile,
                      (nl_run){nl_tap_offset(&w->source, rows, columns, r, s),
                               nl_tap_of(plan, rows, columns, r, s) * nl_packed_tap_floats(&plan->packing), steps});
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
          w->source.data + (reads ? nl_grid_offset(&w->source, image, source_row, columns->source) : 0);
      int64_t target = nl_grid_offset(&plan->target, image, target_row, columns->target);
      for (int64_t j = 0; j < count; j++) {
        sources[j] = source + j * source_step;
        targets[j] = target + j * target_step;
      }
    }
  return targets - w->targets;
}

/* Lists the stage's spans and pixels, unless it differs from the one before only in its channels. */
static void take_box(worker *w, nl_grid source) {
  const nl_plan *plan = &w->pass->plan;
  const nl_box *box = &w->stage.target;
  bool is_listed = memcmp(box, &w->listed, sizeof *box) == 0 && source.data == w->source.data &&
                   source.stride[NL_COLUMNS] == w->source.stride[NL_COLUMNS];
  w->source = source;
  if (is_listed) return;
  w->listed = *box;
  w->row_spans = nl_spans_of(w->spans, &plan->rows, nl_box_range(box, NL_ROWS));
  nl_span *columns = w->spans + w->row_spans;
  w->column_spans = nl_spans_of(columns, &plan->columns, nl_box_range(box, NL_COLUMNS));
  for (int64_t r = 0, first = 0; r < w->row_spans; r++)
    for (int64_t c = 0; c < w->column_spans; c++) first = list_pixels(w, &w->spans[r], &columns[c], first);
}

/* With several slices, each tile keeps a place of its own in the sums until the last is done. */
static void multiply_pixels(worker *w, nl_range pixels) {
  const pass *p = w->pass;
  const nl_packing *packing = &p->plan.packing;
  bool is_last = w->stage.slice == packing->slices - 1;
  for (int64_t first = pixels.start, rows; first < pixels.end; first += rows) {
    rows = w->tile.rows = w->results.count = nl_tile_rows(pixels.end - first);
    memcpy(w->tile.a, w->sources + first, sizeof w->tile.a);
    w->results.values = w->tile.c;
    w->results.pixels = w->targets + first;
    /* Of the lines between two fetches, each tile takes a different one. */
    w->tile.b_ahead = w->to_next_panel + (int64_t)(w->tiles++ % (TILE_STEPS * TILE_WIDTH / NL_LINE)) * NL_LINE;
    if (is_last) nl_store_look_ahead(&p->storer, &w->results, &w->tile.ahead);
    if (packing->rounds)
      nl_depthwise_multiply(&w->tile, packing);
    else
      nl_tile_multiply(&w->tile);
    if (is_last) nl_store_results(&p->storer, &w->results);
    if (packing->slices > 1) w->tile.c += rows * w->tile.c_pitch;
  }
}

static int64_t panel_after(const nl_packing *packing, const nl_stage *stage, int64_t panel, const nl_stage *next) {
  return panel + 1 < stage->panels.end ? nl_packed_offset(packing, stage->bundle, stage->slice, panel + 1)
                                       : nl_packed_offset(packing, next->bundle, next->slice, next->panels.start);
}

static void run_stage(worker *w, const nl_stage *next, int thread) {
  const pass *p = w->pass;
  const nl_plan *plan = &p->plan;
  const nl_stage *stage = &w->stage;
  bool copies = plan->packing.rounds && !nl_suits_lanes(&plan->source, stage->channels);
  nl_grid source = (copies ? nl_load_into : nl_load_box)(nl_of_thread(p->loaded, thread), &p->loader, &plan->source,
                                                         &stage->source, stage->channels);
  take_box(w, source);
  const nl_span *rows = w->spans, *columns = rows + w->row_spans, *end = columns + w->column_spans;
  w->tile.c = nl_of_thread(p->sums, thread);
  w->tile.adds = stage->slice > 0;
  w->results.chunk = stage->chunk;
  for (int64_t panel = stage->panels.start; panel < stage->panels.end; panel++) {
    w->results.channels = nl_panel_channels(&plan->packing, stage->bundle, panel);
    w->tile.vectors = (int)nl_ceil_div(w->results.channels.end - w->results.channels.start, LANES);
    int64_t weights = nl_packed_offset(&plan->packing, stage->bundle, stage->slice, panel);
    w->tile.b = p->weights + weights;
    w->to_next_panel = panel_after(&plan->packing, stage, panel, next) - weights;
    w->tiles = 0;
    nl_range pixels = {0, 0};
    for (const nl_span *r = rows; r < columns; r++)
      for (const nl_span *c = columns; c < end; c++) {
        pixels = (nl_range){pixels.end, pixels.end + stage->target.size[NL_IMAGES] * r->count * c->count};
        list_runs(w, r, c);
        multiply_pixels(w, pixels);
      }
  }
}

static void run_task(void *context, int64_t task, int thread) {
  const pass *p = context;
  int64_t width = p->plan.packing.panel_width;
  worker w = {.pass = p,
              .tile = {.a_step = 1, .b_step = width, .runs = nl_of_thread(p->runs, thread), .c_pitch = width},
              .results = {.pitch = width},
              .spans = nl_of_thread(p->spans, thread),
              .sources = nl_of_thread(p->sources, thread),
              .targets = nl_of_thread(p->targets, thread)};
  /* A short tile looks ahead at the pixels after its own. */
  memset(w.targets, 0, (nl_box_pixels(&p->plan.boxes.first) + TILE_ROWS) * sizeof *w.targets);
  nl_stage next;
  bool more = nl_plan_stage(&p->plan, task, 0, &next);
  for (int64_t index = 1; more; index++) {
    w.stage = next;
    w.tile.ahead = nl_lookahead_in(nl_of_thread(p->pieces, thread));
    more = nl_plan_stage(&p->plan, task, index, &next);
    if (more)
      nl_lookahead_add_load(&w.tile.ahead, &p->loader, nl_grid_part(&p->plan.source, &next.source, next.channels));
    nl_lookahead_spread(&w.tile.ahead, (w.stage.panels.end - w.stage.panels.start) *
                                           nl_ceil_div(nl_box_pixels(&w.stage.target), TILE_ROWS));
    run_stage(&w, more ? &next : &w.stage, thread);
  }
  vec_end_streams();
}

static void divide_work(nl_plan *plan) {
  nl_packing *packing = &plan->packing;
  nl_packing_slice(packing, SLICE_STEPS / packing->taps);
  /* Going back through strides, neighbouring pixels meet different taps, so it takes more of them to fill tiles. */
  bool is_interleaved = nl_target_step(&plan->rows) * nl_target_step(&plan->columns) > 1;
  int64_t pixels = packing->taps > 1 ? BOX_PIXELS : POINT_BOX_PIXELS;
  plan->boxes = nl_cut_into_boxes(plan->target.box, is_interleaved ? 2 * pixels : pixels);
  plan->chunks = nl_min(plan->boxes.count, NL_MOST_CHUNKS);
  plan->slices_per_task = packing->slices;
  plan->panels_per_task = packing->bundles * packing->panels;
  if (packing->slices > 1) plan->panels_per_task = nl_min(plan->panels_per_task, TASK_CHANNELS / packing->panel_width);
  while (plan->panels_per_task > 1 && nl_plan_is_coarse(plan)) plan->panels_per_task /= 2;
}

nl_status nl_direct(nl_plan plan, nl_destination target, nl_loader source, const nl_tensor *weight) {
  divide_work(&plan);
  const nl_packing *packing = &plan.packing;
  const nl_box *box = &plan.boxes.first;
  int64_t sum_rows = packing->slices > 1 ? nl_box_pixels(box) * plan.panels_per_task : TILE_ROWS;
  nl_scratch scratch = {0};
  pass p = {.plan = plan, .loader = source};
  p.storer = nl_storer_new(&scratch, target, plan.chunks);
  p.weights = nl_scratch_take(&scratch, nl_packed_floats(packing), sizeof(float));
  p.loaded = nl_scratch_per_thread(&scratch, nl_plan_source_floats(&plan), sizeof(float));
  p.sums = nl_scratch_per_thread(&scratch, sum_rows * packing->panel_width, sizeof(float));
  p.spans = nl_scratch_per_thread(&scratch, box->size[NL_ROWS] + box->size[NL_COLUMNS], sizeof(nl_span));
  p.runs = nl_scratch_per_thread(&scratch, packing->taps, sizeof(nl_run));
  p.pieces = nl_scratch_per_thread(&scratch, NL_LOOKAHEAD_ROOM, sizeof(float *));
  p.sources = nl_scratch_per_thread(&scratch, nl_box_pixels(box) + TILE_ROWS, sizeof(float *));
  p.targets = nl_scratch_per_thread(&scratch, nl_box_pixels(box) + TILE_ROWS, sizeof(int64_t));
  if (scratch.failed) return nl_scratch_free(&scratch);

  nl_pack_weights(p.weights, weight, packing);
  nl_parallel_for(nl_plan_tasks(&plan), run_task, &p);
  nl_storer_finish(&p.storer);
  return nl_scratch_free(&scratch);
}
