/* The optimizers' updates, each one pass over a parameter and its state, and the pass that measures a gradient. */
#include "backend/cpu/table.h"
#include "backend/cpu/work.h"
#include "backend/rows.h"
#include <math.h>

typedef struct {
  const float *x;
  int64_t count, chunks;
  double sums[NL_MOST_CHUNKS];
} squaring;

typedef float half_vec __attribute__((vector_size(sizeof(vec) / 2)));
typedef double double_vec __attribute__((vector_size(sizeof(vec))));

NL_INLINE double_vec squares_at(const float *from) {
  half_vec x;
  memcpy(&x, from, sizeof x);
  double_vec wide = __builtin_convertvector(x, double_vec);
  return wide * wide;
}

static void square_part(void *context, int64_t chunk, int thread) {
  (void)thread;
  enum { HALF = LANES / 2, SUMS = 4, BLOCK = SUMS * HALF }; /* several sums hide an addition's latency */
  squaring *s = context;
  nl_range part = nl_part(s->count, s->chunks, chunk);
  double_vec sums[SUMS] = {0};
  int64_t i = part.start;
  for (; i + BLOCK <= part.end; i += BLOCK)
    NL_UNROLL for (int64_t k = 0; k < SUMS; k++) sums[k] += squares_at(s->x + i + k * HALF);
  double sum = 0;
  for (; i < part.end; i++) sum += (double)s->x[i] * s->x[i];
  NL_UNROLL for (int k = 1; k < SUMS; k++) sums[0] += sums[k];
  for (int lane = 0; lane < HALF; lane++) sum += sums[0][lane];
  s->sums[chunk] = sum;
}

static nl_status sum_of_squares(const nl_tensor *out, const nl_tensor *x) {
  if (x->dtype != NL_F32) return nl_reference_kernels()->sum_of_squares(out, x);
  squaring s = {.x = nl_floats(x), .count = nl_tensor_count(x)};
  s.chunks = nl_chunk_count(s.count, 1);
  nl_parallel_for(s.chunks, square_part, &s);
  double *total = nl_tensor_data(out);
  *total = 0;
  for (int64_t chunk = 0; chunk < s.chunks; chunk++) *total += s.sums[chunk];
  return NL_OK;
}

NL_INLINE vec clipped(vec g, nl_clip clip) {
  vec bound = vec_all((float)clip.bound);
  return vec_at_most(vec_at_least(g * (float)clip.factor, -bound), bound);
}

static void sgd_row(const nl_row *row, void *context) {
  const nl_sgd_step s = *(const nl_sgd_step *)context;
  const float rate = (float)s.lr, decay = (float)s.weight_decay, momentum = (float)s.momentum;
  const float undamped = (float)(1 - s.dampening);
  float *xs = row->data[0], *velocities = row->data[2];
  const float *grads = row->data[1];
  for (int64_t i = 0, left = row->length; left > 0; i += LANES, left -= LANES) {
    vec x = vec_load(xs + i, left), g = clipped(vec_load(grads + i, left), s.clip);
    if (decay != 0) g += decay * x;
    if (velocities) {
      vec velocity = s.step > 1 ? momentum * vec_load(velocities + i, left) + undamped * g : g;
      vec_store(velocities + i, velocity, left);
      g = s.nesterov ? g + momentum * velocity : velocity;
    }
    vec_store(xs + i, x - rate * g, left);
  }
}

typedef struct {
  float decay, shrink; /* of the gradient and of the weight */
  float beta1, rest1, beta2, rest2;
  float rate, per_root, eps;
  nl_clip clip;
} adam_terms;

static void adam_row(const nl_row *row, void *context) {
  const adam_terms t = *(const adam_terms *)context;
  float *xs = row->data[0], *means = row->data[2], *squares = row->data[3];
  const float *grads = row->data[1];
  for (int64_t i = 0, left = row->length; left > 0; i += LANES, left -= LANES) {
    vec x = vec_load(xs + i, left), g = clipped(vec_load(grads + i, left), t.clip);
    if (t.decay != 0) g += t.decay * x;
    vec mean = t.beta1 * vec_load(means + i, left) + t.rest1 * g;
    vec square = t.beta2 * vec_load(squares + i, left) + t.rest2 * g * g;
    vec_store(means + i, mean, left);
    vec_store(squares + i, square, left);
    vec_store(xs + i, x * t.shrink - t.rate * mean / (vec_sqrt(square) * t.per_root + t.eps), left);
  }
}

static nl_status sgd(const nl_tensor *x, const nl_tensor *grad, const nl_tensor *velocity, const nl_sgd_step *step) {
  if (x->dtype != NL_F32) return nl_reference_kernels()->sgd(x, grad, velocity, step);
  nl_sgd_step copy = *step;
  nl_each_row((const nl_tensor *[]){x, grad, velocity}, velocity ? 3 : 2, INT64_MAX, sgd_row, &copy);
  return NL_OK;
}

static nl_status adam(const nl_tensor *x, const nl_tensor *grad, const nl_tensor *mean, const nl_tensor *square,
                      const nl_adam_step *s) {
  if (x->dtype != NL_F32) return nl_reference_kernels()->adam(x, grad, mean, square, s);
  adam_terms terms = {.decay = (float)(s->decoupled ? 0 : s->weight_decay),
                      .shrink = (float)(s->decoupled ? 1 - s->lr * s->weight_decay : 1),
                      .beta1 = (float)s->beta1,
                      .rest1 = (float)(1 - s->beta1),
                      .beta2 = (float)s->beta2,
                      .rest2 = (float)(1 - s->beta2),
                      .rate = (float)(s->lr / (1 - pow(s->beta1, (double)s->step))),
                      .per_root = (float)(1 / sqrt(1 - pow(s->beta2, (double)s->step))),
                      .eps = (float)s->eps,
                      .clip = s->clip};
  nl_each_row((const nl_tensor *[]){x, grad, mean, square}, 4, INT64_MAX, adam_row, &terms);
  return NL_OK;
}

void nl_cpu_add_optimizers(nl_kernels *table) {
  table->sum_of_squares = sum_of_squares;
  table->sgd = sgd;
  table->adam = adam;
}
