/* Matrix products, a row of the result to a task. */
#include "backend/reference/arrays.h"
#include "backend/reference/reference.h"
#include "backend/rows.h"
#include "base/pool.h"

typedef struct {
  double *out;
  const double *a, *b;
  int64_t depth, columns;
} product;

static double *read_matrix(nl_arrays *arrays, const nl_tensor *matrix) {
  int64_t columns = matrix->shape.size[1];
  double *values = nl_arrays_zeros(arrays, nl_tensor_count(matrix));
  for (int64_t i = 0; values && columns > 0 && i < matrix->shape.size[0]; i++)
    nl_read_doubles(values + i * columns, nl_element_at(matrix, i * matrix->stride[0]), matrix->dtype,
                    matrix->stride[1], columns);
  return values;
}

static void multiply_row(void *context, int64_t i, int thread) {
  (void)thread;
  const product *p = context;
  for (int64_t k = 0; k < p->depth; k++)
    for (int64_t j = 0; j < p->columns; j++)
      p->out[i * p->columns + j] += p->a[i * p->depth + k] * p->b[k * p->columns + j];
}

static nl_status matmul(const nl_tensor *out, const nl_tensor *a, const nl_tensor *b) {
  if (nl_tensor_count(out) == 0) return NL_OK;
  nl_arrays arrays = {0};
  product p = {.depth = a->shape.size[1], .columns = out->shape.size[1]};
  p.out = nl_arrays_zeros(&arrays, nl_tensor_count(out));
  p.a = read_matrix(&arrays, a);
  p.b = read_matrix(&arrays, b);
  if (arrays.failed) return nl_arrays_free(&arrays);

  nl_parallel_for(out->shape.size[0], multiply_row, &p);
  nl_array_write(out, p.out);
  return nl_arrays_free(&arrays);
}

void nl_reference_add_matmul(nl_kernels *table) { table->matmul = matmul; }
