/* Pooling. Each pixel that is written gathers from a rectangle of the other map, in the gradients too. */
#include "backend/cpu/bytes.h"
#include "backend/cpu/load.h"
#include "backend/cpu/stream.h"
#include "backend/cpu/table.h"

typedef struct {
  nl_window window;
  nl_map_size in, out;
  nl_loader source; /* x or dy */
  void *target;     /* y or dx */
  void *taps;       /* or NULL */
  bool taps_are_bytes, streams;
  int64_t tasks;
} pooling;

typedef struct {
  int64_t image, row, column;
  int64_t offset;         /* in the target */
  nl_range rows, columns; /* in the source */
} place;

NL_INLINE nl_range inputs_of(const nl_window *w, int axis, int64_t output, int64_t inputs) {
  int64_t start = nl_window_reach(w, axis, output, 0);
  return (nl_range){nl_max(start, 0), nl_min(start + w->kernel[axis], inputs)};
}

NL_INLINE nl_range outputs_of(const nl_window *w, int axis, int64_t input, int64_t outputs) {
  int64_t padded = input + w->pad[axis];
  return (nl_range){nl_quotient(nl_max(padded - w->kernel[axis] + w->stride[axis], 0), w->stride[axis]),
                    nl_min(nl_quotient(padded, w->stride[axis]) + 1, outputs)};
}

NL_INLINE int64_t offset_of(const nl_map_size *size, int64_t image, int64_t row, int64_t column) {
  return ((image * size->height + row) * size->width + column) * size->channels;
}

NL_INLINE int32_t tap_between(const nl_window *w, int64_t row, int64_t column, int64_t out_row, int64_t out_column) {
  int64_t down = row - (out_row * w->stride[0] - w->pad[0]), across = column - (out_column * w->stride[1] - w->pad[1]);
  return (int32_t)(down * w->kernel[1] + across);
}

NL_INLINE float divisor_of(const pooling *p, int64_t row, int64_t column) {
  return (float)(nl_window_divisor(&p->window, 0, row, p->in.height) *
                 nl_window_divisor(&p->window, 1, column, p->in.width));
}

/* Ints are moved as floats are. */
NL_INLINE vec_int load_taps(const pooling *p, int64_t index, int64_t count) {
  if (p->taps_are_bytes) return vec_load_bytes((const uint8_t *)p->taps + index, count);
  return (vec_int)vec_load((const float *)p->taps + index, count);
}

NL_INLINE void store_taps(const pooling *p, int64_t index, vec taps, int64_t count) {
  if (p->taps_are_bytes)
    vec_store_bytes((uint8_t *)p->taps + index, (vec_int)taps, count);
  else
    vec_store((float *)p->taps + index, taps, count);
}

/* Each of the next four fills the zeroed `y` with `width` channels of one target pixel, from channel c on. That is up
 * to a tile's width, so that a walk over the window serves several vectors. */
typedef void gatherer(const pooling *p, const place *at, vec *y, int64_t c, int64_t width, nl_dtype type);

NL_INLINE void largest(const pooling *p, const place *at, vec *y, int64_t c, int64_t width, nl_dtype type) {
  const vec_int none = {0};
  vec winner[TILE_VECTORS] = {0};
  NL_EACH_VECTOR(v, width) {
    y[v] = vec_all(-INFINITY);
    winner[v] = (vec)(none + tap_between(&p->window, at->rows.start, at->columns.start, at->row, at->column));
  }
  for (int64_t row = at->rows.start; row < at->rows.end; row++) {
    int64_t x = offset_of(&p->in, at->image, row, at->columns.start) + c;
    vec_int tap = none + tap_between(&p->window, row, at->columns.start, at->row, at->column);
    for (int64_t column = at->columns.start; column < at->columns.end; column++, x += p->in.channels, tap += 1) {
      NL_EACH_VECTOR(v, width) {
        vec value = nl_loaded(&p->source, x + v * LANES, c + v * LANES, width - v * LANES, type);
        vec_int keeps = (value <= y[v]) | vec_is_nan(y[v]);
        y[v] = vec_where(keeps, y[v], value);
        winner[v] = vec_where(keeps, winner[v], (vec)tap);
      }
    }
  }
  if (!p->taps) return;
  NL_EACH_VECTOR(v, width) store_taps(p, at->offset + c + v * LANES, winner[v], width - v * LANES);
}

NL_INLINE void average(const pooling *p, const place *at, vec *y, int64_t c, int64_t width, nl_dtype type) {
  for (int64_t row = at->rows.start; row < at->rows.end; row++) {
    vec row_sum[TILE_VECTORS] = {0};
    for (int64_t column = at->columns.start; column < at->columns.end; column++) {
      int64_t x = offset_of(&p->in, at->image, row, column) + c;
      NL_EACH_VECTOR(v, width) {
        row_sum[v] += nl_loaded(&p->source, x + v * LANES, c + v * LANES, width - v * LANES, type);
      }
    }
    NL_EACH_VECTOR(v, width) y[v] += row_sum[v];
  }
  NL_EACH_VECTOR(v, width) y[v] /= divisor_of(p, at->row, at->column);
}

NL_INLINE void winnings(const pooling *p, const place *at, vec *y, int64_t c, int64_t width, nl_dtype type) {
  for (int64_t row = at->rows.start; row < at->rows.end; row++)
    for (int64_t column = at->columns.start; column < at->columns.end; column++) {
      int64_t i = offset_of(&p->out, at->image, row, column) + c;
      int32_t tap = tap_between(&p->window, at->row, at->column, row, column);
      NL_EACH_VECTOR(v, width) {
        vec_int won = load_taps(p, i + v * LANES, width - v * LANES) == tap;
        y[v] += vec_where(won, vec_read(p->source.data, i + v * LANES, width - v * LANES, type), vec_all(0));
      }
    }
}

NL_INLINE void shares(const pooling *p, const place *at, vec *y, int64_t c, int64_t width, nl_dtype type) {
  for (int64_t row = at->rows.start; row < at->rows.end; row++)
    for (int64_t column = at->columns.start; column < at->columns.end; column++) {
      int64_t i = offset_of(&p->out, at->image, row, column) + c;
      float divisor = divisor_of(p, row, column);
      NL_EACH_VECTOR(v, width) y[v] += vec_read(p->source.data, i + v * LANES, width - v * LANES, type) / divisor;
    }
}

NL_INLINE void pool_channels(const pooling *p, const place *at, gatherer *gather, int64_t c, int64_t width,
                             nl_dtype type) {
  vec y[TILE_VECTORS] = {0};
  gather(p, at, y, c, width, type);
  NL_EACH_VECTOR(v, width) nl_write(p->target, at->offset + c + v * LANES, y[v], width - v * LANES, p->streams, type);
}

NL_INLINE void pool_rows(const pooling *shared, int64_t task, bool backward, gatherer *gather, nl_dtype type) {
  const pooling p = *shared; /* a copy, which the stores cannot alias */
  const nl_map_size *target = backward ? &p.in : &p.out, *source = backward ? &p.out : &p.in;
  nl_range lines = nl_part(target->images * target->height, p.tasks, task);
  for (int64_t line = lines.start; line < lines.end; line++) {
    place at = {.image = line / target->height, .row = line % target->height};
    at.rows = (backward ? outputs_of : inputs_of)(&p.window, 0, at.row, source->height);
    for (at.column = 0; at.column < target->width; at.column++) {
      at.columns = (backward ? outputs_of : inputs_of)(&p.window, 1, at.column, source->width);
      at.offset = offset_of(target, at.image, at.row, at.column);
      int64_t c = 0, channels = target->channels;
      for (; c + TILE_WIDTH <= channels; c += TILE_WIDTH) pool_channels(&p, &at, gather, c, TILE_WIDTH, type);
      for (; c < channels; c += LANES) pool_channels(&p, &at, gather, c, nl_min(LANES, channels - c), type);
    }
  }
  vec_end_streams();
}

static void max_rows(void *context, int64_t task, int thread) {
  (void)thread;
  const pooling *p = context;
  NL_WITH_TYPE(p->source.type, pool_rows, p, task, false, largest);
}

static void average_rows(void *context, int64_t task, int thread) {
  (void)thread;
  const pooling *p = context;
  NL_WITH_TYPE(p->source.type, pool_rows, p, task, false, average);
}

static void max_grad_rows(void *context, int64_t task, int thread) {
  (void)thread;
  const pooling *p = context;
  NL_WITH_TYPE(p->source.type, pool_rows, p, task, true, winnings);
}

static void average_grad_rows(void *context, int64_t task, int thread) {
  (void)thread;
  const pooling *p = context;
  NL_WITH_TYPE(p->source.type, pool_rows, p, task, true, shares);
}

static nl_status pool(nl_task *rows, const nl_tensor *target, const nl_load *source, const nl_tensor *taps,
                      const nl_window *window, bool backward) {
  nl_map_size size = nl_size_of_map(target), other = nl_size_of_map(source->map);
  pooling p = {.window = *window,
               .in = backward ? size : other,
               .out = backward ? other : size,
               .source = nl_loader_of(source),
               .target = nl_elements(target),
               .taps = nl_elements(taps),
               .taps_are_bytes = taps && taps->dtype == NL_U8,
               .streams = nl_worth_streaming(target, size.channels)};
  int64_t lines = size.images * size.height;
  p.tasks = nl_task_count(lines, nl_ceil_div(p.in.pixels * p.in.channels, lines));
  nl_parallel_for(p.tasks, rows, &p);
  return NL_OK;
}

static nl_status max_pool(const nl_tensor *y, const nl_tensor *taps, const nl_load *x, const nl_window *window) {
  return pool(max_rows, y, x, taps, window, false);
}

static nl_status average_pool(const nl_tensor *y, const nl_load *x, const nl_window *window) {
  return pool(average_rows, y, x, NULL, window, false);
}

static nl_status max_pool_grad(const nl_tensor *dx, const nl_tensor *dy, const nl_tensor *taps,
                               const nl_window *window) {
  return pool(max_grad_rows, dx, &(nl_load){.map = dy}, taps, window, true);
}

static nl_status average_pool_grad(const nl_tensor *dx, const nl_tensor *dy, const nl_window *window) {
  return pool(average_grad_rows, dx, &(nl_load){.map = dy}, NULL, window, true);
}

void nl_cpu_add_pooling(nl_kernels *table) {
  table->max_pool = max_pool;
  table->max_pool_grad = max_pool_grad;
  table->average_pool = average_pool;
  table->average_pool_grad = average_pool_grad;
}
