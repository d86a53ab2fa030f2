/* Bilinear resizing, one axis after the other. Each pixel that is written gathers, in the gradient too. */
#include "backend/cpu/table.h"
#include "backend/cpu/work.h"
#include "backend/geometry.h"

typedef struct {
  int64_t source;
  float weight;
} term;

/* Row or column i of the target is the sum of terms first[i] to first[i + 1] - 1. */
typedef struct {
  int64_t *first;
  term *terms;
} axis;

typedef struct {
  nl_map_size from, to;
  const float *source;
  float *target;
  axis down, across;
  nl_per_thread rows; /* a blend of the source's rows */
  int64_t tasks;
} resizing;

/* Sorts the outputs' blends by target, by counting. */
static axis plan_axis(nl_scratch *scratch, int64_t sources, int64_t targets, bool align_corners, bool backward) {
  int64_t inputs = backward ? targets : sources, outputs = backward ? sources : targets;
  axis a = {.first = nl_scratch_take(scratch, targets + 2, sizeof(int64_t))};
  a.terms = nl_scratch_take(scratch, 2 * outputs, sizeof(term));
  if (scratch->failed) return a;
  memset(a.first, 0, (targets + 2) * sizeof(int64_t));
  for (int64_t output = 0; output < outputs; output++) {
    nl_blend blend = nl_blend_at(output, inputs, outputs, align_corners);
    for (int k = 0; k < 2; k++) a.first[(backward ? blend.input[k] : output) + 2]++;
  }
  for (int64_t i = 2; i < targets + 2; i++) a.first[i] += a.first[i - 1];
  for (int64_t output = 0; output < outputs; output++) {
    nl_blend blend = nl_blend_at(output, inputs, outputs, align_corners);
    for (int k = 0; k < 2; k++)
      a.terms[a.first[(backward ? blend.input[k] : output) + 1]++] =
          (term){backward ? output : blend.input[k], (float)blend.weight[k]};
  }
  return a;
}

/* Target i of an axis whose elements are runs of `length` floats. */
NL_INLINE void blend_runs(float *to, const float *from, int64_t length, axis a, int64_t i) {
  const term *first = a.terms + a.first[i], *end = a.terms + a.first[i + 1];
  if (length == 1) {
    float sum = 0;
    for (const term *t = first; t < end; t++) sum += t->weight * from[t->source];
    *to = sum;
    return;
  }
  for (int64_t c = 0; c < length; c += LANES) {
    vec sum = {0};
    for (const term *t = first; t < end; t++)
      sum = vec_fma(vec_all(t->weight), vec_load(from + t->source * length + c, length - c), sum);
    vec_store(to + c, sum, length - c);
  }
}

static void resize_rows(void *context, int64_t task, int thread) {
  const resizing r = *(const resizing *)context;
  int64_t channels = r.to.channels, pitch = r.from.width * channels;
  float *row = nl_of_thread(r.rows, thread);
  nl_range lines = nl_part(r.to.images * r.to.height, r.tasks, task);
  for (int64_t line = lines.start; line < lines.end; line++) {
    blend_runs(row, r.source + line / r.to.height * r.from.height * pitch, pitch, r.down, line % r.to.height);
    for (int64_t column = 0; column < r.to.width; column++)
      blend_runs(r.target + (line * r.to.width + column) * channels, row, channels, r.across, column);
  }
}

static nl_status run(const nl_tensor *target, const nl_tensor *source, bool align_corners, bool backward) {
  nl_scratch scratch = {0};
  resizing r = {nl_size_of_map(source), nl_size_of_map(target), nl_floats(source), .target = nl_floats(target)};
  r.down = plan_axis(&scratch, r.from.height, r.to.height, align_corners, backward);
  r.across = plan_axis(&scratch, r.from.width, r.to.width, align_corners, backward);
  r.rows = nl_scratch_per_thread(&scratch, r.from.width * r.from.channels, sizeof(float));
  int64_t lines = r.to.images * r.to.height;
  r.tasks = nl_task_count(lines, nl_ceil_div(nl_max(r.from.pixels, r.to.pixels) * r.to.channels, lines));
  if (!scratch.failed) nl_parallel_for(r.tasks, resize_rows, &r);
  return nl_scratch_free(&scratch);
}

static nl_status resize(const nl_tensor *y, const nl_tensor *x, bool align_corners) {
  if (y->dtype != NL_F32) return nl_reference_kernels()->resize_bilinear(y, x, align_corners);
  return run(y, x, align_corners, false);
}

static nl_status resize_grad(const nl_tensor *dx, const nl_tensor *dy, bool align_corners) {
  if (dx->dtype != NL_F32) return nl_reference_kernels()->resize_bilinear_grad(dx, dy, align_corners);
  return run(dx, dy, align_corners, true);
}

void nl_cpu_add_resize(nl_kernels *table) {
  table->resize_bilinear = resize;
  table->resize_bilinear_grad = resize_grad;
}
