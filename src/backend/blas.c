#include "backend/blas.h"

#include "backend/blas_seats.h"
#include "backend/kernels.h"
#include "base/arith.h"
#include "base/pool.h"
#include <cblas.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum {
  BLOCK_ROWS = 256,
  BLOCK_COLUMNS = 128,
};

static char description[200];

static bool core_is_one_of(const char *const *names) {
  while (*names && strcasecmp(*names, openblas_get_corename()) != 0) names++;
  return *names;
}

static void describe(void) {
  bool uses_avx512 = core_is_one_of((const char *[]){"SkylakeX", "Cooperlake", "SapphireRapids", NULL});
  bool uses_avx2 = uses_avx512 || core_is_one_of((const char *[]){"Haswell", "Zen", NULL});
  const char *better = nl_cpu_has(NL_ISA_AVX512) && !uses_avx512 ? "SkylakeX"
                       : nl_cpu_has(NL_ISA_AVX2) && !uses_avx2   ? "Haswell"
                                                                 : NULL;
  char version[32] = "";
  sscanf(openblas_get_config(), "OpenBLAS %31s", version);
  int length =
      snprintf(description, sizeof description, "OpenBLAS %s, %.31s kernels", version, openblas_get_corename());
  if (better)
    snprintf(description + length, sizeof description - length,
             " (this processor can run wider ones: set OPENBLAS_CORETYPE=%s)", better);
}

const char *nl_blas_description(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, describe);
  return description;
}

typedef struct {
  nl_tensor matrix; /* owns a reference */
  CBLAS_TRANSPOSE order;
  int pitch;
} operand;

/* Whether BLAS can read the matrix as it lies, with `dense` as the dimension whose elements are adjacent. */
static bool describe_operand(operand *o, int dense) {
  const int64_t *size = o->matrix.shape.size, *stride = o->matrix.stride;
  int64_t pitch = size[1 - dense] == 1 ? size[dense] : stride[1 - dense];
  o->order = dense == 1 ? CblasNoTrans : CblasTrans;
  o->pitch = (int)pitch;
  return (size[dense] == 1 || stride[dense] == 1) && pitch >= size[dense] && pitch <= INT_MAX;
}

static nl_status open_operand(operand *o, const nl_tensor *matrix) {
  o->matrix = nl_tensor_share(matrix);
  if (describe_operand(o, 1) || describe_operand(o, 0)) return NL_OK;
  nl_tensor_release(&o->matrix);
  NL_TRY(nl_tensor_new(&o->matrix, NL_F32, matrix->shape, NL_CONTIGUOUS, NULL));
  describe_operand(o, 1);
  return nl_kernels_for(&o->matrix)->copy(&o->matrix, matrix);
}

typedef struct {
  float *out;
  operand a, b;
  int64_t rows, columns, depth;
  int64_t blocks;
  atomic_int_fast64_t next_block;
} product;

/* For one row, which is not worth packing b for. */
static void multiply_row(const product *p, const float *a, const float *b, float *out, int columns) {
  bool lies_by_rows = p->b.order == CblasNoTrans;
  cblas_sgemv(CblasRowMajor, lies_by_rows ? CblasTrans : CblasNoTrans, lies_by_rows ? (int)p->depth : columns,
              lies_by_rows ? columns : (int)p->depth, 1, b, p->b.pitch, a, p->a.order == CblasNoTrans ? 1 : p->a.pitch,
              0, memset(out, 0, columns * sizeof *out), 1);
}

static void multiply_blocks(void *context, int64_t caller, int thread) {
  (void)caller;
  (void)thread;
  product *p = context;
  const float *a = nl_tensor_data(&p->a.matrix), *b = nl_tensor_data(&p->b.matrix);
  int64_t across = nl_ceil_div(p->columns, BLOCK_COLUMNS);
  nl_blas_take_seat();
  for (int64_t block; (block = p->next_block++) < p->blocks;) {
    int64_t row = block / across * BLOCK_ROWS, column = block % across * BLOCK_COLUMNS;
    int rows = (int)nl_min(BLOCK_ROWS, p->rows - row), columns = (int)nl_min(BLOCK_COLUMNS, p->columns - column);
    const float *left = a + row * p->a.matrix.stride[0], *right = b + column * p->b.matrix.stride[1];
    float *out = p->out + row * p->columns + column;
    if (rows == 1)
      multiply_row(p, left, right, out, columns);
    else
      cblas_sgemm(CblasRowMajor, p->a.order, p->b.order, rows, columns, (int)p->depth, 1, left, p->a.pitch, right,
                  p->b.pitch, 0, out, (int)p->columns);
  }
  nl_blas_leave_seat();
}

nl_status nl_blas_matmul(const nl_tensor *out, const nl_tensor *a, const nl_tensor *b) {
  product p = {.rows = out->shape.size[0], .columns = out->shape.size[1], .depth = a->shape.size[1]};
  p.blocks = nl_ceil_div(p.rows, BLOCK_ROWS) * nl_ceil_div(p.columns, BLOCK_COLUMNS);
  int64_t callers = nl_min(p.blocks, nl_blas_seats());
  if (out->dtype != NL_F32 || callers == 0 || p.depth == 0 || nl_max(p.columns, p.depth) > INT_MAX)
    return nl_reference_kernels()->matmul(out, a, b);

  p.out = nl_tensor_data(out);
  nl_status status = open_operand(&p.a, a);
  if (status == NL_OK) status = open_operand(&p.b, b);
  if (status == NL_OK) nl_parallel_for(callers, multiply_blocks, &p);
  nl_tensor_release(&p.a.matrix);
  nl_tensor_release(&p.b.matrix);
  return status;
}
