/* Depthwise 3 by 3 convolution, which multiplies so little that only memory limits it.
 *
 * It goes through the maps in their own order, a row at a time, and fetches the next row meanwhile. Within a row the
 * window slides along one vector of channels, with its weights in registers. Both gradients come from one pass. */
#include "backend/cpu/conv/algorithms.h"
#include "backend/cpu/strip.h"

enum { SIDE = 3, TAPS = SIDE * SIDE, FEWEST_ROWS = 2 /* in a chunk */ };

typedef struct {
  nl_plan plan;
  nl_loader source, x; /* going back, x is the input, which the weight gradient reads */
  nl_storer storer;
  int64_t rows, chunks, parts; /* rows of the target in all the images; parts of the channels */
  float *weights, *sums;       /* [tap][channel]; the sums for each chunk */
  nl_per_thread rings, pieces;
} pass;

/* One row of the target. */
typedef struct {
  int64_t chunk, image, row;
  nl_range channels;
  const void *sources[SIDE]; /* for each row of the window; going back, the rows as loaded, from column 0 */
  int64_t pitch;
  nl_lookahead ahead;
} line;

/* A constant wherever the functions that take it are inlined. */
typedef struct {
  int stride;
  nl_store_work work;
  bool loads;  /* the input through a loader that changes it */
  bool is_odd; /* the row, going back through a stride of 2 */
  nl_dtype type;
} form;

typedef vec window[SIDE][SIDE]; /* [row][column] */

NL_INLINE void read_window(window w, const float *taps, int64_t per_tap) {
  NL_UNROLL for (int tap = 0; tap < TAPS; tap++) w[tap / SIDE][tap % SIDE] = vec_load(taps + tap * per_tap, LANES);
}

NL_INLINE void read_column(vec *column, const void *const *rows, int64_t offset, const nl_vector_loader *loader,
                           form f) {
  NL_UNROLL for (int r = 0; r < SIDE; r++) column[r] =
      nl_vector_loaded(loader, vec_read(rows[r], offset, LANES, f.type));
}

NL_INLINE vec add_column(vec sum, window w, int s, const vec *column) {
  NL_UNROLL for (int r = 0; r < SIDE; r++) sum = vec_fma(w[r][s], column[r], sum);
  return sum;
}

/* Each column of the source is read once, and adds to every output that it meets. */
NL_INLINE void slide_forward(const pass *restrict p, line *restrict l, int64_t channel, form f) {
  const nl_grid *target = &p->plan.target;
  const int64_t pitch = l->pitch, end = channel + p->plan.columns.inputs * pitch, step = target->stride[NL_COLUMNS];
  const nl_vector_loader loader = nl_vector_loader_of(f.loads ? &p->source : NULL, channel, LANES);
  const void *rows[SIDE];
  window w;
  read_window(w, p->weights + channel, target->channels);
  NL_UNROLL for (int r = 0; r < SIDE; r++) {
    rows[r] = l->sources[r] ? l->sources[r] : l->sources[1];
    NL_UNROLL for (int s = 0; s < SIDE; s++) w[r][s] = l->sources[r] ? w[r][s] : vec_all(0);
  }
  nl_strip strip;
  nl_strip_open(&strip, &p->storer, l->chunk, channel, LANES, f.work, f.type);
  nl_lookahead ahead = l->ahead;

  vec column[SIDE] = {0}, y, next = vec_all(0);
  int64_t at = channel, pixel = nl_grid_offset(target, l->image, l->row, 0);
  for (int64_t left = target->box.size[NL_COLUMNS]; left > 0; left--, pixel += step) {
    if (f.stride == 2 || left % 2 == 0) nl_fetch_next(&ahead);
    if (f.stride == 2 || at == channel) {
      read_column(column, rows, at, &loader, f);
      at += pitch;
    }
    y = add_column(next, w, 1, column);
    if (f.stride == 1) next = add_column(vec_all(0), w, 0, column);
    if (at < end) {
      read_column(column, rows, at, &loader, f);
      at += pitch;
      y = add_column(y, w, 2, column);
      if (f.stride == 2) next = add_column(vec_all(0), w, 0, column);
    }
    nl_strip_put(&strip, &p->storer, &y, pixel);
  }
  l->ahead.next = ahead.next;
  nl_strip_close(&strip, &p->storer, target->box.size[NL_COLUMNS]);
}

/* Whether a tap joins an output to an even or an odd row or column of the input. */
NL_INLINE bool meets(int tap, bool is_odd, form f) { return f.stride == 1 || (tap != 1) == is_odd; }

/* `at` is the place in the rows of the output under the window's centre, or just left of it. */
NL_INLINE vec gather_gradients(window sums, window w, const float *const *rows, int64_t at, int64_t pitch, vec x,
                               bool is_odd, form f) {
  vec dx = vec_all(0);
  NL_UNROLL for (int tap = 0; tap < TAPS; tap++) {
    int r = tap / SIDE, s = tap % SIDE;
    if (!meets(r, f.is_odd, f) || !meets(s, is_odd, f)) continue;
    vec dy = vec_load(rows[r] + at + (is_odd + 1 - s) / f.stride * pitch, LANES);
    dx = vec_fma(dy, w[r][s], dx);
    sums[r][s] = vec_fma(dy, x, sums[r][s]);
  }
  return dx;
}

NL_INLINE void slide_backward(const pass *restrict p, line *restrict l, int64_t channel, form f) {
  const nl_grid *target = &p->plan.target;
  const int64_t pitch = l->pitch, step = target->stride[NL_COLUMNS], channels = target->channels;
  const nl_vector_loader loader = nl_vector_loader_of(&p->x, channel, LANES);
  const float *const rows[SIDE] = {l->sources[0], l->sources[1], l->sources[2]};
  const void *map = nl_element(p->x.data, channel, f.type);
  window w, sums = {0};
  read_window(w, p->weights + channel, channels);
  nl_strip strip;
  nl_strip_open(&strip, &p->storer, l->chunk, channel, LANES, NL_GATES, f.type);
  nl_lookahead ahead = l->ahead;

  int64_t pixel = nl_grid_offset(target, l->image, l->row, 0), end = pixel + target->box.size[NL_COLUMNS] * step;
  for (int64_t at = channel - l->channels.start; pixel < end; at += pitch) {
    nl_fetch_next(&ahead);
    NL_UNROLL for (int is_odd = 0; is_odd < f.stride; is_odd++, pixel += step) {
      if (is_odd && pixel == end) break;
      vec x = nl_vector_loaded(&loader, vec_read(map, pixel, LANES, f.type));
      vec dx = gather_gradients(sums, w, rows, at, pitch, x, is_odd, f);
      nl_strip_put(&strip, &p->storer, &dx, pixel);
    }
  }
  l->ahead.next = ahead.next;
  nl_strip_close(&strip, &p->storer, target->box.size[NL_COLUMNS]);
  float *total = p->sums + l->chunk * TAPS * channels + channel;
  NL_UNROLL for (int tap = 0; tap < TAPS; tap++, total += channels) {
    if (meets(tap / SIDE, f.is_odd, f)) vec_store(total, vec_load(total, LANES) + sums[tap / SIDE][tap % SIDE], LANES);
  }
}

NL_INLINE void slide_vectors_of(const pass *p, line *l, form f, nl_dtype type) {
  f.type = type;
  for (int64_t c = l->channels.start; c < l->channels.end; c += LANES)
    (f.work == NL_GATES ? slide_backward : slide_forward)(p, l, c, f);
}

NL_INLINE void slide_vectors(const pass *p, line *l, form f) {
  NL_WITH_TYPE(p->storer.type, slide_vectors_of, p, l, f);
}

NL_INLINE void forward_with_stride(const pass *p, line *l, int stride) {
  if (!p->storer.changes)
    slide_vectors(p, l, (form){stride, NL_TALLIES, .loads = true});
  else if (p->source.changes)
    slide_vectors(p, l, (form){stride, NL_CHANGES, .loads = true});
  else
    slide_vectors(p, l, (form){stride, NL_CHANGES, .loads = false});
}

NL_APART void forward_by_one(const pass *p, line *l) { forward_with_stride(p, l, 1); }
NL_APART void forward_by_two(const pass *p, line *l) { forward_with_stride(p, l, 2); }
NL_APART void back_by_one(const pass *p, line *l) { slide_vectors(p, l, (form){1, .work = NL_GATES}); }
NL_APART void back_to_even_row(const pass *p, line *l) { slide_vectors(p, l, (form){2, .work = NL_GATES}); }
NL_APART void back_to_odd_row(const pass *p, line *l) { slide_vectors(p, l, (form){2, NL_GATES, .is_odd = true}); }

/* Rows count on from one image to the next. */
static nl_box rows_of(const nl_grid *map, int64_t first, int64_t count) {
  return (nl_box){{0, first, 0}, {1, count, map->box.size[NL_COLUMNS]}};
}

/* The last row of the source that a row of the target reads. */
static int64_t last_source(const nl_plan *plan, int64_t target) {
  int64_t height = plan->source.box.size[NL_ROWS], image = nl_quotient(target, plan->target.box.size[NL_ROWS]);
  int64_t row = target - image * plan->target.box.size[NL_ROWS], stride = plan->rows.stride;
  return image * height + nl_min(height - 1, plan->rows.backward ? (row + 1) >> (stride - 1) : row * stride + 1);
}

static void start_line(line *l, const pass *p, int64_t row, int thread) {
  const nl_plan *plan = &p->plan;
  l->image = nl_quotient(row, plan->target.box.size[NL_ROWS]);
  l->row = row - l->image * plan->target.box.size[NL_ROWS];
  l->ahead = nl_lookahead_in(p->pieces, thread);
  if (row + 1 == p->rows) return;
  int64_t read = last_source(plan, row);
  nl_box sources = rows_of(&plan->source, read + 1, last_source(plan, row + 1) - read);
  nl_box targets = rows_of(&plan->target, row + 1, 1);
  nl_lookahead_add_load(&l->ahead, (nl_portion){&p->source, &plan->source, sources, l->channels});
  nl_lookahead_add_store(&l->ahead, &p->storer, nl_grid_part(&plan->target, &targets, l->channels));
}

static line line_of_task(const pass *p, int64_t task) {
  int64_t channels = p->plan.target.channels;
  nl_range lines = nl_part(nl_ceil_div(channels, NL_LINE), p->parts, task % p->parts);
  return (line){.chunk = task / p->parts, .channels = {lines.start * NL_LINE, nl_min(lines.end * NL_LINE, channels)}};
}

static void forward_task(void *context, int64_t task, int thread) {
  const pass *p = context;
  const nl_grid *source = &p->plan.source;
  line l = line_of_task(p, task);
  l.pitch = source->stride[NL_COLUMNS];
  nl_range rows = nl_part(p->rows, p->chunks, l.chunk);
  for (int64_t row = rows.start; row < rows.end; row++) {
    start_line(&l, p, row, thread);
    for (int r = 0; r < SIDE; r++) {
      int64_t met = l.row * p->plan.rows.stride + r - 1;
      bool exists = met >= 0 && met < source->box.size[NL_ROWS];
      l.sources[r] = exists ? nl_element(source->data, nl_grid_offset(source, l.image, met, 0), source->type) : NULL;
    }
    (p->plan.rows.stride == 1 ? forward_by_one : forward_by_two)(p, &l);
    nl_fetch_rest(&l.ahead);
  }
}

/* A ring holds the last three rows of the output's gradient, loaded, and then a row of zeros. A pixel of zeros stands
 * at each end of each. */
static int64_t ring_floats(const pass *p, int64_t pitch) {
  return ((SIDE + 1) * (p->plan.source.box.size[NL_COLUMNS] + 1) + 1) * pitch;
}

static void backward_task(void *context, int64_t task, int thread) {
  const pass *p = context;
  const nl_grid *dy = &p->plan.source;
  line l = line_of_task(p, task);
  l.pitch = nl_load_pitch(l.channels.end - l.channels.start);
  float *ring = (float *)memset(nl_of_thread(p->rings, thread), 0, ring_floats(p, l.pitch) * sizeof(float)) + l.pitch;
  int64_t per_row = (dy->box.size[NL_COLUMNS] + 1) * l.pitch, height = dy->box.size[NL_ROWS], loaded = -1;
  int stride = (int)p->plan.rows.stride;
  nl_range rows = nl_part(p->rows, p->chunks, l.chunk);
  for (int64_t row = rows.start; row < rows.end; row++) {
    start_line(&l, p, row, thread);
    for (int r = SIDE - 1; r >= 0; r--) {
      int64_t met = (l.row + 1 - r) >> (stride - 1), index = l.image * height + met;
      bool exists = met >= 0 && met < height;
      float *place = ring + (exists ? index % SIDE : SIDE) * per_row;
      l.sources[r] = place;
      if (!exists || index <= loaded) continue;
      nl_load_portion(place, (nl_portion){&p->source, dy, rows_of(dy, index, 1), l.channels}, true, &l.ahead);
      loaded = index;
    }
    (stride == 1 ? back_by_one : l.row % 2 ? back_to_odd_row : back_to_even_row)(p, &l);
    nl_fetch_rest(&l.ahead);
  }
}

static bool is_usual(const nl_axis *axis) {
  return axis->taps == SIDE && axis->pad == 1 && axis->dilation == 1 && axis->stride <= 2 &&
         axis->outputs == nl_ceil_div(axis->inputs, axis->stride);
}

bool nl_slides(const nl_plan *plan) {
  return plan->packing.rounds == 1 && plan->target.channels % LANES == 0 && is_usual(&plan->rows) &&
         is_usual(&plan->columns) && plan->rows.stride == plan->columns.stride;
}

static void prepare(pass *p, nl_scratch *scratch, nl_destination target, const nl_tensor *weight) {
  nl_packing *packing = &p->plan.packing;
  const nl_grid *map = &p->plan.target;
  packing->sources = packing->targets = packing->slice_depth = packing->panel_width = map->channels;
  packing->bundles = 1;
  p->rows = map->box.size[NL_IMAGES] * map->box.size[NL_ROWS];
  p->chunks = nl_min(nl_ceil_div(p->rows, FEWEST_ROWS), NL_MOST_CHUNKS);
  p->parts = nl_min(nl_ceil_div(map->channels, NL_LINE), nl_ceil_div(nl_enough_tasks(), 2 * p->chunks));
  p->storer = nl_storer_new(scratch, target, p->chunks);
  p->pieces = nl_lookahead_rooms(scratch);
  p->weights = nl_packed_weights(scratch, weight, packing);
}

nl_status nl_sliding(nl_plan plan, nl_destination target, nl_loader source, const nl_tensor *weight) {
  nl_scratch scratch = {0};
  pass p = {.plan = plan, .source = source};
  prepare(&p, &scratch, target, weight);
  if (scratch.failed) return nl_scratch_free(&scratch);

  nl_parallel_for(p.chunks * p.parts, forward_task, &p);
  nl_storer_finish(&p.storer, &scratch);
  return nl_scratch_free(&scratch);
}

nl_status nl_sliding_both(nl_plan plan, nl_destination dx, nl_loader dy, const nl_tensor *weight, nl_loader x,
                          const nl_tensor *dweight) {
  nl_scratch scratch = {0};
  pass p = {.plan = plan, .source = dy, .x = x};
  prepare(&p, &scratch, dx, weight);
  nl_storer_touches(&p.storer, x.data);
  int64_t sums = p.chunks * TAPS * plan.target.channels;
  p.sums = nl_scratch_take(&scratch, sums, sizeof(float));
  p.rings = nl_scratch_per_thread(&scratch, ring_floats(&p, plan.source.channels + NL_LINE), sizeof(float));
  if (scratch.failed) return nl_scratch_free(&scratch);

  memset(p.sums, 0, sums * sizeof(float));
  nl_parallel_for(p.chunks * p.parts, backward_task, &p);
  nl_unpack_weights(dweight, p.sums, p.chunks, &p.plan.packing);
  nl_storer_finish(&p.storer, &scratch);
  return nl_scratch_free(&scratch);
}
