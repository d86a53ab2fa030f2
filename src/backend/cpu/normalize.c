/* Normalisation, the residual sum and activation, and their gradients: single passes over memory. */
#include "backend/cpu/gate.h"
#include "backend/cpu/stream.h"
#include "backend/cpu/table.h"

/* A map as rows of channels or, if its channels are all treated alike, as longer rows of which the last is short. */
typedef struct {
  int64_t floats, width, rows, tasks;
  bool streams;
} sweep;

static sweep sweep_of(const nl_tensor *map, bool by_channel) {
  sweep s = {.floats = nl_tensor_count(map), .width = by_channel ? nl_size_of_map(map).channels : NL_FLOATS_PER_TASK};
  s.rows = nl_ceil_div(s.floats, s.width);
  s.tasks = nl_task_count(s.rows, s.width);
  return s;
}

/* Writing over an input finds its lines in the cache already. */
static bool streams_to(const nl_tensor *out, const sweep *s, const float *input, const float *other_input) {
  return out && nl_worth_streaming(out) && nl_fills_lines(s->width) && nl_floats(out) != input &&
         nl_floats(out) != other_input;
}

static nl_range floats_of_task(const sweep *s, int64_t task) {
  nl_range rows = nl_part(s->rows, s->tasks, task);
  return (nl_range){rows.start * s->width, nl_min(rows.end * s->width, s->floats)};
}

typedef struct {
  sweep sweep;
  float *y;
  nl_loader a, b;
  nl_bounds bounds;
} combination;

static void combine_part(void *context, int64_t task, int thread) {
  (void)thread;
  const combination k = *(const combination *)context;
  nl_range part = floats_of_task(&k.sweep, task);
  for (int64_t i = part.start; i < part.end;) {
    int64_t width = nl_min(k.sweep.width, part.end - i);
    for (int64_t c = 0; c < width; c += LANES) {
      vec sum = nl_loaded(&k.a, i + c, c, width - c, NL_F32);
      if (k.b.data) sum += nl_loaded(&k.b, i + c, c, width - c, NL_F32);
      nl_write(k.y + i + c, nl_clamped(sum, k.bounds), width - c, k.sweep.streams);
    }
    i += width;
  }
  vec_end_streams();
}

static nl_status combine(const nl_tensor *y, const nl_load *a, const nl_load *b, nl_activation activation) {
  if (y->dtype != NL_F32) return nl_reference_kernels()->combine(y, a, b, activation);
  combination k = {sweep_of(y, a->affine || (b && b->affine)), nl_floats(y), nl_loader_of(a), nl_loader_of(b),
                   nl_bounds_of(activation)};
  k.sweep.streams = streams_to(y, &k.sweep, k.a.data, k.b.data);
  nl_parallel_for(k.sweep.tasks, combine_part, &k);
  return NL_OK;
}

typedef struct {
  sweep sweep;
  float *g;
  const float *dy;
  nl_gater gater;
} gating;

enum { GATED_AT_ONCE = 4 };

NL_INLINE void gate_vector(const gating *k, int64_t chunk, const int64_t *rows, int count, int64_t c, int64_t lanes) {
  nl_open_gate open = nl_gate_open(&k->gater, c, lanes);
  NL_UNROLL for (int p = 0; p < count; p++) {
    vec g = vec_load(k->dy + c + rows[p], lanes);
    nl_gate_pixel(&k->gater, &open, &g, c + rows[p], nl_min(lanes, LANES), NL_F32);
    if (k->g) nl_write(k->g + c + rows[p], g, lanes, k->sweep.streams);
  }
  nl_gate_close(&k->gater, chunk, c, lanes, open);
}

NL_INLINE void gate_rows(const gating *k, int64_t chunk, int64_t first, int count, int64_t width) {
  int64_t c = 0, rows[GATED_AT_ONCE];
  NL_UNROLL for (int p = 0; p < count; p++) rows[p] = first + p * width;
  for (; c + LANES <= width; c += LANES) gate_vector(k, chunk, rows, count, c, LANES);
  if (c < width) gate_vector(k, chunk, rows, count, c, width - c);
}

static void gate_chunk(void *context, int64_t chunk, int thread) {
  (void)thread;
  const gating k = *(const gating *)context;
  nl_range part = floats_of_task(&k.sweep, chunk);
  int64_t width = k.sweep.width, i = part.start;
  for (; i + GATED_AT_ONCE * width <= part.end; i += GATED_AT_ONCE * width)
    gate_rows(&k, chunk, i, GATED_AT_ONCE, width);
  for (; i < part.end; i += width) gate_rows(&k, chunk, i, 1, nl_min(width, part.end - i));
  vec_end_streams();
}

static nl_status gate_grad(const nl_gate_grad *pass) {
  if (pass->dy->dtype != NL_F32) return nl_reference_kernels()->gate_grad(pass);
  nl_scratch scratch = {0};
  gating k = {
      .sweep = sweep_of(pass->dy, pass->sums || pass->gate.affine), .g = nl_floats(pass->g), .dy = nl_floats(pass->dy)};
  if (pass->sums) k.sweep.tasks = nl_chunk_count(k.sweep.rows, k.sweep.width);
  k.gater = nl_gater_new(&scratch, pass, k.sweep.tasks);
  if (scratch.failed) return nl_scratch_free(&scratch);

  k.sweep.streams = streams_to(pass->g, &k.sweep, k.dy, k.gater.other);
  if (k.g == k.dy && !k.gater.other && !k.gater.gate.data) k.g = NULL; /* it would be written back unchanged */
  if (pass->sums || k.g) nl_parallel_for(k.sweep.tasks, gate_chunk, &k);
  nl_gater_finish(&k.gater, pass);
  return nl_scratch_free(&scratch);
}

typedef struct {
  sweep sweep;
  float *dx;
  const float *g, *x, *terms;
} normalizing;

static void normalize_part(void *context, int64_t task, int thread) {
  (void)thread;
  const normalizing k = *(const normalizing *)context;
  int64_t width = k.sweep.width;
  nl_range part = floats_of_task(&k.sweep, task);
  for (int64_t i = part.start; i < part.end; i += width)
    for (int64_t c = 0, count = width; count > 0; c += LANES, count -= LANES) {
      nl_gradient_terms terms = nl_gradient_terms_of(k.terms, width, c, count);
      vec dx = nl_normalized_gradient(terms, vec_load(k.g + i + c, count), vec_load(k.x + i + c, count));
      nl_write(k.dx + i + c, dx, count, k.sweep.streams);
    }
  vec_end_streams();
}

static nl_status normalize_grad(const nl_normalize_grad *pass) {
  if (pass->dx->dtype != NL_F32) return nl_reference_kernels()->normalize_grad(pass);
  normalizing k = {sweep_of(pass->dx, true), nl_floats(pass->dx), nl_floats(pass->g), nl_floats(pass->x),
                   nl_floats(pass->terms)};
  k.sweep.streams = streams_to(pass->dx, &k.sweep, k.g, k.x);
  nl_parallel_for(k.sweep.tasks, normalize_part, &k);
  return NL_OK;
}

void nl_cpu_add_normalize(nl_kernels *table) {
  table->combine = combine;
  table->gate_grad = gate_grad;
  table->normalize_grad = normalize_grad;
}
