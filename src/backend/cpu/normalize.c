/* Normalisation, the residual sum and activation, and their gradients: single passes over memory. */
#include "backend/cpu/store.h"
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
      vec sum = nl_loaded(&k.a, k.a.data + i + c, c, width - c);
      if (k.b.data) sum += nl_loaded(&k.b, k.b.data + i + c, c, width - c);
      nl_write(k.y + i + c, nl_clamped(sum, k.bounds), width - c, k.sweep.streams);
    }
    i += width;
  }
  vec_end_streams();
}

static nl_status combine(const nl_tensor *y, const nl_load *a, const nl_load *b, nl_activation activation) {
  combination k = {sweep_of(y, a->affine || (b && b->affine)), nl_floats(y), nl_loader_of(a), nl_loader_of(b),
                   nl_bounds_of(activation)};
  k.sweep.streams = streams_to(y, &k.sweep, k.a.data, k.b.data);
  nl_parallel_for(k.sweep.tasks, combine_part, &k);
  return NL_OK;
}

typedef struct {
  sweep sweep;
  float *g;
  const float *dy, *dy_other, *x;
  nl_loader gate;
  float *mean;  /* rounded */
  double *sums; /* [task][2][C] */
} gating;

NL_INLINE vec gated(const gating *k, int64_t i, int64_t channel, int64_t count) {
  vec g = vec_load(k->dy + i, count);
  if (k->dy_other) g += vec_load(k->dy_other + i, count);
  if (!k->gate.data) return g;
  vec gate = nl_loaded(&k->gate, k->gate.data + i, channel, count);
  return vec_where((gate <= k->gate.bounds.low) | (gate >= k->gate.bounds.high), vec_all(0), g);
}

static void gate_part(void *context, int64_t task, int thread) {
  (void)thread;
  const gating k = *(const gating *)context;
  nl_range part = floats_of_task(&k.sweep, task);
  for (int64_t i = part.start; i < part.end; i += k.sweep.width)
    for (int64_t c = 0, count = nl_min(k.sweep.width, part.end - i); count > 0; c += LANES, count -= LANES)
      nl_write(k.g + i + c, gated(&k, i + c, c, count), count, k.sweep.streams);
  vec_end_streams();
}

/* One vector of channels of a few pixels, which are summed in float before they go into the doubles. */
NL_INLINE void gate_and_sum_vector(const gating *k, double *sums, int64_t first, int pixels, int64_t c, int64_t count) {
  vec mean = vec_load(k->mean + c, count), sum = {0}, moment = {0};
  NL_UNROLL for (int p = 0; p < pixels; p++) {
    int64_t i = first + p * k->sweep.width + c;
    vec g = gated(k, i, c, count);
    sum += g;
    moment = vec_fma(g, vec_load(k->x + i, count) - mean, moment);
    if (k->g) nl_write(k->g + i, g, count, k->sweep.streams);
  }
  vec_accumulate(sums + c, sum, count);
  vec_accumulate(sums + k->sweep.width + c, moment, count);
}

NL_INLINE void gate_and_sum_pixels(const gating *k, double *sums, int64_t first, int pixels) {
  int64_t c = 0, width = k->sweep.width;
  for (; c + LANES <= width; c += LANES) gate_and_sum_vector(k, sums, first, pixels, c, LANES);
  if (c < width) gate_and_sum_vector(k, sums, first, pixels, c, width - c);
}

static void gate_and_sum_chunk(void *context, int64_t chunk, int thread) {
  (void)thread;
  enum { PIXELS = 4 };
  const gating k = *(const gating *)context;
  nl_range part = floats_of_task(&k.sweep, chunk);
  int64_t width = k.sweep.width, i = part.start;
  double *sums = memset(k.sums + 2 * chunk * width, 0, 2 * width * sizeof *sums);
  for (; i + PIXELS * width <= part.end; i += PIXELS * width) gate_and_sum_pixels(&k, sums, i, PIXELS);
  for (; i < part.end; i += width) gate_and_sum_pixels(&k, sums, i, 1);
  vec_end_streams();
}

static nl_status gate_and_sum(gating *k, const double *mean, double *sums) {
  int64_t channels = k->sweep.width;
  nl_scratch scratch = {0};
  k->sweep.tasks = nl_chunk_count(k->sweep.rows, channels);
  k->mean = nl_scratch_take(&scratch, channels, sizeof *k->mean);
  k->sums = nl_scratch_take(&scratch, 2 * k->sweep.tasks * channels, sizeof *k->sums);
  if (scratch.failed) return nl_scratch_free(&scratch);

  for (int64_t c = 0; c < channels; c++) k->mean[c] = (float)mean[c];
  nl_parallel_for(k->sweep.tasks, gate_and_sum_chunk, k);
  memset(sums, 0, 2 * channels * sizeof *sums);
  for (int64_t task = 0; task < k->sweep.tasks; task++)
    for (int64_t c = 0; c < 2 * channels; c++) sums[c] += k->sums[2 * task * channels + c];
  for (int64_t c = 0; c < channels; c++) sums[channels + c] += (k->mean[c] - mean[c]) * sums[c]; /* undoes rounding */
  return nl_scratch_free(&scratch);
}

static nl_status gate_grad(const nl_gate_grad *pass) {
  gating k = {.g = nl_floats(pass->g),
              .dy = nl_floats(pass->dy),
              .dy_other = nl_floats(pass->dy_other),
              .x = pass->sums ? nl_floats(pass->x) : NULL,
              .gate = nl_loader_of(pass->gate.activation.on ? &pass->gate : NULL)};
  k.sweep = sweep_of(pass->dy, pass->sums || k.gate.scale);
  k.sweep.streams = streams_to(pass->g, &k.sweep, k.dy, k.dy_other);
  if (k.g == k.dy && !k.dy_other && !k.gate.data) k.g = NULL; /* it would be written back unchanged */
  if (pass->sums) return gate_and_sum(&k, nl_tensor_data(pass->moments), nl_tensor_data(pass->sums));
  if (k.g) nl_parallel_for(k.sweep.tasks, gate_part, &k);
  return NL_OK;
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
  const float *a = k.terms, *b = a + width, *constant = b + width, *mean = constant + width;
  nl_range part = floats_of_task(&k.sweep, task);
  for (int64_t i = part.start; i < part.end; i += width)
    for (int64_t c = 0, count = width; count > 0; c += LANES, count -= LANES) {
      vec centred = vec_load(k.x + i + c, count) - vec_load(mean + c, count);
      vec dx = vec_fma(centred, vec_load(b + c, count), vec_load(constant + c, count));
      nl_write(k.dx + i + c, vec_fma(vec_load(k.g + i + c, count), vec_load(a + c, count), dx), count, k.sweep.streams);
    }
  vec_end_streams();
}

static nl_status normalize_grad(const nl_normalize_grad *pass) {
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
