/* The optimizers' updates. They need no scratch, so a step cannot fail halfway through a model. */
#include "backend/reference/reference.h"
#include "backend/rows.h"
#include "base/arith.h"
#include <math.h>

enum { ROW = 256 };

typedef struct {
  nl_dtype dtype;
  const nl_sgd_step *sgd;
  const nl_adam_step *adam;
} update;

static void read_operand(double *to, const nl_row *row, int operand, nl_dtype dtype) {
  nl_read_doubles(to, row->data[operand], dtype, 1, row->length);
}

static void write_operand(const nl_row *row, int operand, nl_dtype dtype, const double *from) {
  nl_write_doubles(row->data[operand], dtype, 1, from, row->length);
}

static void read_gradient(double *to, const nl_row *row, nl_dtype dtype, nl_clip clip) {
  read_operand(to, row, 1, dtype);
  for (int64_t i = 0; i < row->length; i++) {
    to[i] *= clip.factor;
    if (fabs(to[i]) > clip.bound) to[i] = copysign(clip.bound, to[i]);
  }
}

static void sgd_row(const nl_row *row, void *context) {
  const update *u = context;
  const nl_sgd_step *s = u->sgd;
  bool has_velocity = row->data[2];
  double x[ROW], grad[ROW], velocity[ROW] = {0};
  read_operand(x, row, 0, u->dtype);
  read_gradient(grad, row, u->dtype, s->clip);
  if (has_velocity && s->step > 1) read_operand(velocity, row, 2, u->dtype);
  for (int64_t i = 0; i < row->length; i++) {
    double g = s->weight_decay != 0 ? grad[i] + s->weight_decay * x[i] : grad[i];
    if (has_velocity) {
      velocity[i] = s->step > 1 ? s->momentum * velocity[i] + (1 - s->dampening) * g : g;
      g = s->nesterov ? g + s->momentum * velocity[i] : velocity[i];
    }
    x[i] -= s->lr * g;
  }
  write_operand(row, 0, u->dtype, x);
  if (has_velocity) write_operand(row, 2, u->dtype, velocity);
}

static void adam_row(const nl_row *row, void *context) {
  const update *u = context;
  const nl_adam_step *s = u->adam;
  double x[ROW], grad[ROW], mean[ROW], square[ROW];
  read_operand(x, row, 0, u->dtype);
  read_gradient(grad, row, u->dtype, s->clip);
  read_operand(mean, row, 2, u->dtype);
  read_operand(square, row, 3, u->dtype);
  double rate = s->lr / (1 - pow(s->beta1, (double)s->step)), root = sqrt(1 - pow(s->beta2, (double)s->step));
  for (int64_t i = 0; i < row->length; i++) {
    double g = s->weight_decay != 0 && !s->decoupled ? grad[i] + s->weight_decay * x[i] : grad[i];
    if (s->decoupled) x[i] *= 1 - s->lr * s->weight_decay;
    mean[i] = s->beta1 * mean[i] + (1 - s->beta1) * g;
    square[i] = s->beta2 * square[i] + (1 - s->beta2) * g * g;
    x[i] -= rate * mean[i] / (sqrt(square[i]) / root + s->eps);
  }
  write_operand(row, 0, u->dtype, x);
  write_operand(row, 2, u->dtype, mean);
  write_operand(row, 3, u->dtype, square);
}

static nl_status sum_of_squares(const nl_tensor *out, const nl_tensor *x) {
  double row[ROW], sum = 0;
  for (int64_t start = 0, count = nl_tensor_count(x); start < count; start += ROW) {
    int64_t length = nl_min(ROW, count - start);
    nl_read_doubles(row, nl_element_at(x, start), x->dtype, 1, length);
    for (int64_t i = 0; i < length; i++) sum += row[i] * row[i];
  }
  *(double *)nl_tensor_data(out) = sum;
  return NL_OK;
}

static nl_status sgd(const nl_tensor *x, const nl_tensor *grad, const nl_tensor *velocity, const nl_sgd_step *step) {
  nl_each_row((const nl_tensor *[]){x, grad, velocity}, velocity ? 3 : 2, ROW, sgd_row,
              &(update){.dtype = x->dtype, .sgd = step});
  return NL_OK;
}

static nl_status adam(const nl_tensor *x, const nl_tensor *grad, const nl_tensor *mean, const nl_tensor *square,
                      const nl_adam_step *step) {
  nl_each_row((const nl_tensor *[]){x, grad, mean, square}, 4, ROW, adam_row,
              &(update){.dtype = x->dtype, .adam = step});
  return NL_OK;
}

void nl_reference_add_optimizers(nl_kernels *table) {
  table->sum_of_squares = sum_of_squares;
  table->sgd = sgd;
  table->adam = adam;
}
