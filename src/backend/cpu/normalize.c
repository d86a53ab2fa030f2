/* Normalisation, the residual sum and activation, and their gradients: single passes over memory. */
#include "backend/cpu/gate.h"
#include "backend/cpu/stream.h"
#include "backend/cpu/table.h"

/* A map as rows of channels or, if its channels are all treated alike, as longer rows of which the last is short. */
typedef struct {
  int64_t elements, width, rows, tasks;
  nl_dtype type;
  bool streams;
} sweep;

static sweep sweep_of(const nl_tensor *map, bool by_channel) {
  sweep s = {.elements = nl_tensor_count(map),
             .type = map->dtype,
             .width = by_channel ? nl_size_of_map(map).channels : NL_FLOATS_PER_TASK};
  s.rows = nl_ceil_div(s.elements, s.width);
  s.tasks = nl_task_count(s.rows, s.width);
  return s;
}

/* Writing over an input finds its lines in the cache already. */
static bool streams_to(const nl_tensor *out, const sweep *s, const void *input, const void *other_input) {
  return out && nl_worth_streaming(out, s->width) && nl_elements(out) != input && nl_elements(out) != other_input;
}

static nl_range elements_of_task(const sweep *s, int64_t task) {
  nl_range rows = nl_part(s->rows, s->tasks, task);
  return (nl_range){rows.start * s->width, nl_min(rows.end * s->width, s->elements)};
}

typedef struct {
  sweep sweep;
  void *y;
  nl_loader a, b;
  nl_bounds bounds;
} combination;

NL_INLINE void combine_rows(const combination *shared, int64_t task, nl_dtype type) {
  const combination k = *shared;
  nl_range part = elements_of_task(&k.sweep, task);
  for (int64_t i = part.start; i < part.end;) {
    int64_t width = nl_min(k.sweep.width, part.end - i);
    for (int64_t c = 0; c < width; c += LANES) {
      vec sum = nl_loaded(&k.a, i + c, c, width - c, type);
      if (k.b.data) sum += nl_loaded(&k.b, i + c, c, width - c, type);
      nl_write(k.y, i + c, nl_clamped(sum, k.bounds), width - c, k.sweep.streams, type);
    }
    i += width;
  }
  vec_end_streams();
}

static void combine_part(void *context, int64_t task, int thread) {
  (void)thread;
  const combination *k = context;
  NL_WITH_TYPE(k->sweep.type, combine_rows, k, task);
}

static nl_status combine(const nl_tensor *y, const nl_load *a, const nl_load *b, nl_activation activation) {
  combination k = {sweep_of(y, a->affine || (b && b->affine)), nl_elements(y), nl_loader_of(a), nl_loader_of(b),
                   nl_bounds_of(activation)};
  k.sweep.streams = streams_to(y, &k.sweep, k.a.data, k.b.data);
  nl_parallel_for(k.sweep.tasks, combine_part, &k);
  return NL_OK;
}

typedef struct {
  sweep sweep;
  void *g;
  const void *dy;
  nl_gater gater;
} gating;

enum { GATED_AT_ONCE = 4 };

NL_INLINE void gate_vector(const gating *k, int64_t chunk, const int64_t *rows, int count, int64_t c, int64_t lanes,
                           nl_dtype type) {
  nl_open_gate open = nl_gate_open(&k->gater, c, lanes);
  NL_UNROLL for (int p = 0; p < count; p++) {
    vec g = vec_read(k->dy, c + rows[p], lanes, type);
    nl_gate_pixel(&k->gater, &open, &g, c + rows[p], nl_min(lanes, LANES), type);
    if (k->g) nl_write(k->g, c + rows[p], g, lanes, k->sweep.streams, type);
  }
  nl_gate_close(&k->gater, chunk, c, lanes, open);
}

NL_INLINE void gate_rows(const gating *k, int64_t chunk, int64_t first, int count, int64_t width, nl_dtype type) {
  int64_t c = 0, rows[GATED_AT_ONCE];
  NL_UNROLL for (int p = 0; p < count; p++) rows[p] = first + p * width;
  for (; c + LANES <= width; c += LANES) gate_vector(k, chunk, rows, count, c, LANES, type);
  if (c < width) gate_vector(k, chunk, rows, count, c, width - c, type);
}

NL_INLINE void gate_part(const gating *shared, int64_t chunk, nl_dtype type) {
  const gating k = *shared;
  nl_range part = elements_of_task(&k.sweep, chunk);
  int64_t width = k.sweep.width, i = part.start;
  for (; i + GATED_AT_ONCE * width <= part.end; i += GATED_AT_ONCE * width)
    gate_rows(&k, chunk, i, GATED_AT_ONCE, width, type);
  for (; i < part.end; i += width) gate_rows(&k, chunk, i, 1, nl_min(width, part.end - i), type);
  vec_end_streams();
}

static void gate_chunk(void *context, int64_t chunk, int thread) {
  (void)thread;
  const gating *k = context;
  NL_WITH_TYPE(k->sweep.type, gate_part, k, chunk);
}

static nl_status gate_grad(const nl_gate_grad *pass) {
  nl_scratch scratch = {0};
  gating k = {.sweep = sweep_of(pass->dy, pass->sums || pass->gate.affine),
              .g = nl_elements(pass->g),
              .dy = nl_elements(pass->dy)};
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
  void *dx;
  const void *g, *x;
  const float *terms;
} normalizing;

NL_INLINE void normalize_rows(const normalizing *shared, int64_t task, nl_dtype type) {
  const normalizing k = *shared;
  int64_t width = k.sweep.width;
  nl_range part = elements_of_task(&k.sweep, task);
  for (int64_t i = part.start; i < part.end; i += width)
    for (int64_t c = 0, count = width; count > 0; c += LANES, count -= LANES) {
      nl_gradient_terms terms = nl_gradient_terms_of(k.terms, width, c, count);
      vec dx = nl_normalized_gradient(terms, vec_read(k.g, i + c, count, type), vec_read(k.x, i + c, count, type));
      nl_write(k.dx, i + c, dx, count, k.sweep.streams, type);
    }
  vec_end_streams();
}

static void normalize_part(void *context, int64_t task, int thread) {
  (void)thread;
  const normalizing *k = context;
  NL_WITH_TYPE(k->sweep.type, normalize_rows, k, task);
}

static nl_status normalize_grad(const nl_normalize_grad *pass) {
  normalizing k = {sweep_of(pass->dx, true), nl_elements(pass->dx), nl_elements(pass->g), nl_elements(pass->x),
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
