/* Reductions: each output element folds its inputs in logical order. */
#include "backend/reference/reference.h"
#include "backend/rows.h"
#include "base/arith.h"
#include "base/pool.h"
#include <math.h>

enum { ROW = 256, ELEMENTS_PER_TASK = 1 << 15 };

typedef struct {
  nl_reduce_op op;
  const nl_tensor *out, *x;
  nl_tensor part; /* the inputs of the first output element, with at least one dimension */
  int64_t outputs_per_task;
} reduction;

static double fold_reals(nl_reduce_op op, double result, const double *x, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    if (op == NL_SUM)
      result += x[i];
    else if (op == NL_PRODUCT)
      result *= x[i];
    else if (isnan(x[i]) || (op == NL_LARGEST ? x[i] > result : x[i] < result))
      result = x[i];
  }
  return result;
}

static int64_t fold_integers(nl_reduce_op op, int64_t result, const int64_t *x, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    if (op == NL_SUM)
      result = (int64_t)((uint64_t)result + x[i]);
    else if (op == NL_PRODUCT)
      result = (int64_t)((uint64_t)result * x[i]);
    else
      result = op == NL_LARGEST ? nl_max(result, x[i]) : nl_min(result, x[i]);
  }
  return result;
}

static void reduce_one(const reduction *r, int64_t output) {
  static const double first_real[] = {[NL_PRODUCT] = 1, [NL_LARGEST] = -INFINITY, [NL_SMALLEST] = INFINITY};
  static const int64_t first_integer[] = {[NL_PRODUCT] = 1, [NL_LARGEST] = INT64_MIN, [NL_SMALLEST] = INT64_MAX};
  double real = first_real[r->op], reals[ROW];
  int64_t integer = first_integer[r->op], integers[ROW];

  const nl_tensor *part = &r->part;
  bool is_float = nl_dtype_is_float(part->dtype);
  int64_t width = part->shape.size[part->shape.rank - 1], stride = part->stride[part->shape.rank - 1];
  int64_t base = nl_offset_of(output, &r->out->shape, r->x->stride), count = nl_tensor_count(part);
  for (int64_t i = 0, length; i < count; i += length) {
    length = nl_min(ROW, width - i % width);
    const void *row = nl_element_at(part, base + nl_offset_of(i, &part->shape, part->stride));
    if (is_float) {
      nl_read_doubles(reals, row, part->dtype, stride, length);
      real = fold_reals(r->op, real, reals, length);
    } else {
      nl_read_integers(integers, row, part->dtype, stride, length);
      integer = fold_integers(r->op, integer, integers, length);
    }
  }
  void *place = nl_element_at(r->out, nl_offset_of(output, &r->out->shape, r->out->stride));
  if (is_float)
    nl_write_doubles(place, r->out->dtype, 0, &real, 1);
  else
    nl_write_integers(place, r->out->dtype, 0, &integer, 1);
}

static void reduce_some(void *context, int64_t task, int thread) {
  (void)thread;
  const reduction *r = context;
  int64_t end = nl_min((task + 1) * r->outputs_per_task, nl_tensor_count(r->out));
  for (int64_t output = task * r->outputs_per_task; output < end; output++) reduce_one(r, output);
}

static nl_status reduce(nl_reduce_op op, const nl_tensor *out, const nl_tensor *x) {
  reduction r = {.op = op, .out = out, .x = x, .part = *x};
  r.part.shape.rank = 0;
  for (int d = 0; d < x->shape.rank; d++) {
    if (out->shape.size[d] == x->shape.size[d]) continue;
    r.part.stride[r.part.shape.rank] = x->stride[d];
    r.part.shape.size[r.part.shape.rank++] = x->shape.size[d];
  }
  nl_tensor_reshape(&r.part, &r.part, NL_SHAPE(nl_tensor_count(&r.part))); /* one long row, if the strides allow */
  r.outputs_per_task = nl_ceil_div(ELEMENTS_PER_TASK, nl_tensor_count(&r.part) + 1);
  nl_parallel_for(nl_ceil_div(nl_tensor_count(out), r.outputs_per_task), reduce_some, &r);
  return NL_OK;
}

void nl_reference_add_reduce(nl_kernels *table) { table->reduce = reduce; }
