/* Pooling. Each pixel that is written gathers from a rectangle of the other map, in the gradients too. */
#include "backend/cpu/load.h"
#include "backend/cpu/stream.h"
#include "backend/cpu/table.h"

typedef struct {
  nl_window window;
  nl_map_size in, out;
  nl_loader source; /* x or dy */
  float *target;    /* y or dx */
  float *taps;      /* integers, moved as floats are; or NULL */
  bool streams;
  int64_t tasks;
} pooling;

typedef struct {
  int64_t image, row, column;
  int64_t offset;         /* in the target */
  nl_range rows, columns; /* in the source */
} place;

static nl_range inputs_of(const nl_window *w, int axis, int64_t output, int64_t inputs) {
  int64_t start = nl_window_reach(w, axis, output, 0);
  return (nl_range){nl_max(start, 0), nl_min(start + w->kernel[axis], inputs)};
}

static nl_range outputs_of(const nl_window *w, int axis, int64_t input, int64_t outputs) {
  int64_t padded = input + w->pad[axis];
  return (nl_range){nl_ceil_div(nl_max(padded - w->kernel[axis] + 1, 0), w->stride[axis]),
                    nl_min(padded / w->stride[axis] + 1, outputs)};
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

/* Each of the next four gives `count` channels of one target pixel, from channel c on. */
typedef vec gatherer(const pooling *p, const place *at, int64_t c, int64_t count);

NL_INLINE vec largest(const pooling *p, const place *at, int64_t c, int64_t count) {
  const vec_int none = {0};
  vec best = vec_all(-INFINITY);
  vec winner = (vec)(none + tap_between(&p->window, at->rows.start, at->columns.start, at->row, at->column));
  for (int64_t row = at->rows.start; row < at->rows.end; row++) {
    int64_t x = offset_of(&p->in, at->image, row, at->columns.start) + c;
    vec_int tap = none + tap_between(&p->window, row, at->columns.start, at->row, at->column);
    for (int64_t column = at->columns.start; column < at->columns.end; column++, x += p->in.channels, tap += 1) {
      vec value = nl_loaded(&p->source, x, c, count, NL_F32);
      vec_int keeps = (value <= best) | vec_is_nan(best);
      best = vec_where(keeps, best, value);
      winner = vec_where(keeps, winner, (vec)tap);
    }
  }
  if (p->taps) vec_store(p->taps + at->offset + c, winner, count);
  return best;
}

NL_INLINE vec average(const pooling *p, const place *at, int64_t c, int64_t count) {
  vec sum = {0};
  for (int64_t row = at->rows.start; row < at->rows.end; row++) {
    vec row_sum = {0};
    for (int64_t column = at->columns.start; column < at->columns.end; column++)
      row_sum += nl_loaded(&p->source, offset_of(&p->in, at->image, row, column) + c, c, count, NL_F32);
    sum += row_sum;
  }
  return sum / divisor_of(p, at->row, at->column);
}

NL_INLINE vec winnings(const pooling *p, const place *at, int64_t c, int64_t count) {
  vec sum = {0};
  for (int64_t row = at->rows.start; row < at->rows.end; row++)
    for (int64_t column = at->columns.start; column < at->columns.end; column++) {
      int64_t i = offset_of(&p->out, at->image, row, column) + c;
      vec_int won = (vec_int)vec_load(p->taps + i, count) == tap_between(&p->window, at->row, at->column, row, column);
      sum += vec_where(won, vec_read(p->source.data, i, count, NL_F32), vec_all(0));
    }
  return sum;
}

NL_INLINE vec shares(const pooling *p, const place *at, int64_t c, int64_t count) {
  vec sum = {0};
  for (int64_t row = at->rows.start; row < at->rows.end; row++)
    for (int64_t column = at->columns.start; column < at->columns.end; column++)
      sum += vec_read(p->source.data, offset_of(&p->out, at->image, row, column) + c, count, NL_F32) /
             divisor_of(p, row, column);
  return sum;
}

NL_INLINE void pool_rows(const pooling *shared, int64_t task, bool backward, gatherer *gather) {
  const pooling p = *shared; /* a copy, which the stores cannot alias */
  const nl_map_size *target = backward ? &p.in : &p.out, *source = backward ? &p.out : &p.in;
  nl_range lines = nl_part(target->images * target->height, p.tasks, task);
  for (int64_t line = lines.start; line < lines.end; line++) {
    place at = {.image = line / target->height, .row = line % target->height};
    at.rows = (backward ? outputs_of : inputs_of)(&p.window, 0, at.row, source->height);
    for (at.column = 0; at.column < target->width; at.column++) {
      at.columns = (backward ? outputs_of : inputs_of)(&p.window, 1, at.column, source->width);
      at.offset = offset_of(target, at.image, at.row, at.column);
      for (int64_t c = 0, count = target->channels; count > 0; c += LANES, count -= LANES)
        nl_write(p.target + at.offset + c, gather(&p, &at, c, count), count, p.streams);
    }
  }
  vec_end_streams();
}

static void max_rows(void *context, int64_t task, int thread) {
  (void)thread;
  pool_rows(context, task, false, largest);
}

static void average_rows(void *context, int64_t task, int thread) {
  (void)thread;
  pool_rows(context, task, false, average);
}

static void max_grad_rows(void *context, int64_t task, int thread) {
  (void)thread;
  pool_rows(context, task, true, winnings);
}

static void average_grad_rows(void *context, int64_t task, int thread) {
  (void)thread;
  pool_rows(context, task, true, shares);
}

static nl_status pool(nl_task *rows, const nl_tensor *target, const nl_load *source, const nl_tensor *taps,
                      const nl_window *window, bool backward) {
  nl_map_size size = nl_size_of_map(target), other = nl_size_of_map(source->map);
  pooling p = {.window = *window,
               .in = backward ? size : other,
               .out = backward ? other : size,
               .source = nl_loader_of(source),
               .target = nl_floats(target),
               .taps = nl_floats(taps),
               .streams = nl_worth_streaming(target) && nl_fills_lines(size.channels)};
  int64_t lines = size.images * size.height;
  p.tasks = nl_task_count(lines, nl_ceil_div(p.in.pixels * p.in.channels, lines));
  nl_parallel_for(p.tasks, rows, &p);
  return NL_OK;
}

static nl_status max_pool(const nl_tensor *y, const nl_tensor *taps, const nl_load *x, const nl_window *window) {
  if (y->dtype != NL_F32) return nl_reference_kernels()->max_pool(y, taps, x, window);
  return pool(max_rows, y, x, taps, window, false);
}

static nl_status average_pool(const nl_tensor *y, const nl_load *x, const nl_window *window) {
  if (y->dtype != NL_F32) return nl_reference_kernels()->average_pool(y, x, window);
  return pool(average_rows, y, x, NULL, window, false);
}

static nl_status max_pool_grad(const nl_tensor *dx, const nl_tensor *dy, const nl_tensor *taps,
                               const nl_window *window) {
  if (dx->dtype != NL_F32) return nl_reference_kernels()->max_pool_grad(dx, dy, taps, window);
  return pool(max_grad_rows, dx, &(nl_load){.map = dy}, taps, window, true);
}

static nl_status average_pool_grad(const nl_tensor *dx, const nl_tensor *dy, const nl_window *window) {
  if (dx->dtype != NL_F32) return nl_reference_kernels()->average_pool_grad(dx, dy, window);
  return pool(average_grad_rows, dx, &(nl_load){.map = dy}, NULL, window, true);
}

void nl_cpu_add_pooling(nl_kernels *table) {
  table->max_pool = max_pool;
  table->max_pool_grad = max_pool_grad;
  table->average_pool = average_pool;
  table->average_pool_grad = average_pool_grad;
}
