/* The optimizers' updates, each one pass over a parameter and its state. */
#include "backend/cpu/table.h"
#include "backend/rows.h"
#include <math.h>

static void sgd_row(const nl_row *row, void *context) {
  const nl_sgd_step s = *(const nl_sgd_step *)context;
  const float rate = (float)s.lr, decay = (float)s.weight_decay, momentum = (float)s.momentum;
  const float undamped = (float)(1 - s.dampening);
  float *xs = row->data[0], *velocities = row->data[2];
  const float *grads = row->data[1];
  for (int64_t i = 0, left = row->length; left > 0; i += LANES, left -= LANES) {
    vec x = vec_load(xs + i, left), g = vec_load(grads + i, left);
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
} adam_terms;

static void adam_row(const nl_row *row, void *context) {
  const adam_terms t = *(const adam_terms *)context;
  float *xs = row->data[0], *means = row->data[2], *squares = row->data[3];
  const float *grads = row->data[1];
  for (int64_t i = 0, left = row->length; left > 0; i += LANES, left -= LANES) {
    vec x = vec_load(xs + i, left), g = vec_load(grads + i, left);
    if (t.decay != 0) g += t.decay * x;
    vec mean = t.beta1 * vec_load(means + i, left) + t.rest1 * g;
    vec square = t.beta2 * vec_load(squares + i, left) + t.rest2 * g * g;
    vec_store(means + i, mean, left);
    vec_store(squares + i, square, left);
    vec_store(xs + i, x * t.shrink - t.rate * mean / (vec_sqrt(square) * t.per_root + t.eps), left);
  }
}

static nl_status sgd(const nl_tensor *x, const nl_tensor *grad, const nl_tensor *velocity, const nl_sgd_step *step) {
  nl_sgd_step copy = *step;
  nl_each_row((const nl_tensor *[]){x, grad, velocity}, velocity ? 3 : 2, INT64_MAX, sgd_row, &copy);
  return NL_OK;
}

static nl_status adam(const nl_tensor *x, const nl_tensor *grad, const nl_tensor *mean, const nl_tensor *square,
                      const nl_adam_step *s) {
  adam_terms terms = {.decay = (float)(s->decoupled ? 0 : s->weight_decay),
                      .shrink = (float)(s->decoupled ? 1 - s->lr * s->weight_decay : 1),
                      .beta1 = (float)s->beta1,
                      .rest1 = (float)(1 - s->beta1),
                      .beta2 = (float)s->beta2,
                      .rest2 = (float)(1 - s->beta2),
                      .rate = (float)(s->lr / (1 - pow(s->beta1, (double)s->step))),
                      .per_root = (float)(1 / sqrt(1 - pow(s->beta2, (double)s->step))),
                      .eps = (float)s->eps};
  nl_each_row((const nl_tensor *[]){x, grad, mean, square}, 4, INT64_MAX, adam_row, &terms);
  return NL_OK;
}

void nl_cpu_add_optimizers(nl_kernels *table) {
  table->sgd = sgd;
  table->adam = adam;
}
