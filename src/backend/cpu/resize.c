/* Bilinear resizing, one axis after the other. Each pixel that is written gathers, in the gradient too. */
#include "backend/cpu/elements.h"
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
  const void *source;
  void *target;
  nl_dtype type;
  axis down, across;
  nl_per_thread rows, lines; /* floats: a blend of the source's rows, and a 16-bit target's row */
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

/* Target i of an axis whose elements are runs of `length`. */
NL_INLINE void blend_runs(float *to, const void *from, int64_t length, axis a, int64_t i, nl_dtype type) {
  const term *first = a.terms + a.first[i], *end = a.terms + a.first[i + 1];
  if (length == 1 && type == NL_F32) {
    float sum = 0;
    for (const term *t = first; t < end; t++) sum += t->weight * ((const float *)from)[t->source];
    *to = sum;
    return;
  }
  for (int64_t c = 0; c < length; c += LANES) {
    vec sum = {0};
    for (const term *t = first; t < end; t++)
      sum = vec_fma(vec_all(t->weight), vec_read(from, t->source * length + c, length - c, type), sum);
    vec_store(to + c, sum, length - c);
  }
}

static void resize_rows(void *context, int64_t task, int thread) {
  const resizing r = *(const resizing *)context;
  int64_t channels = r.to.channels, pitch = r.from.width * channels, length = r.to.width * channels;
  float *row = nl_of_thread(r.rows, thread);
  nl_range lines = nl_part(r.to.images * r.to.height, r.tasks, task);
  for (int64_t line = lines.start; line < lines.end; line++) {
    const void *image = nl_element(r.source, line / r.to.height * r.from.height * pitch, r.type);
    NL_WITH_TYPE(r.type, blend_runs, row, image, pitch, r.down, line % r.to.height);
    float *result = r.type == NL_F32 ? nl_element(r.target, line * length, NL_F32) : nl_of_thread(r.lines, thread);
    for (int64_t column = 0; column < r.to.width; column++)
      blend_runs(result + column * channels, row, channels, r.across, column, NL_F32);
    for (int64_t i = 0; r.type != NL_F32 && i < length; i += LANES)
      vec_write(r.target, line * length + i, vec_load(result + i, length - i), length - i, r.type);
  }
}

static nl_status run(const nl_tensor *target, const nl_tensor *source, bool align_corners, bool backward) {
  nl_scratch scratch = {0};
  resizing r = {nl_size_of_map(source), nl_size_of_map(target), nl_elements(source), nl_elements(target),
                .type = target->dtype};
  r.down = plan_axis(&scratch, r.from.height, r.to.height, align_corners, backward);
  r.across = plan_axis(&scratch, r.from.width, r.to.width, align_corners, backward);
  r.rows = nl_scratch_per_thread(&scratch, r.from.width * r.from.channels, sizeof(float));
  if (r.type != NL_F32) r.lines = nl_scratch_per_thread(&scratch, r.to.width * r.to.channels, sizeof(float));
  int64_t lines = r.to.images * r.to.height;
  r.tasks = nl_task_count(lines, nl_ceil_div(nl_max(r.from.pixels, r.to.pixels) * r.to.channels, lines));
  if (!scratch.failed) nl_parallel_for(r.tasks, resize_rows, &r);
  return nl_scratch_free(&scratch);
}

static nl_status resize(const nl_tensor *y, const nl_tensor *x, bool align_corners) {
  return run(y, x, align_corners, false);
}

static nl_status resize_grad(const nl_tensor *dx, const nl_tensor *dy, bool align_corners) {
  return run(dx, dy, align_corners, true);
}

void nl_cpu_add_resize(nl_kernels *table) {
  table->resize_bilinear = resize;
  table->resize_bilinear_grad = resize_grad;
}
