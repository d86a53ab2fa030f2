/* Sums over dimensions that are adjacent in a dense tensor's memory, accumulated mostly in double. */
#include "backend/cpu/elements.h"
#include "backend/cpu/table.h"
#include "backend/cpu/work.h"

enum { COLUMNS_PER_TASK = 1024 };

/* x is [outer][length][inner] and out is [outer][inner]. */
typedef struct {
  float *out;
  const void *x;
  nl_dtype type;
  int64_t outer, length, inner;
  int64_t outer_parts, chunks, inner_parts;
  double *partial; /* [chunk][outer][inner], if there are several chunks */
} summing;

/* Walks the dimensions from the innermost out. False if x or out is not dense, or those summed are not adjacent. */
static bool find_extents(summing *s, const nl_tensor *out, const nl_tensor *x) {
  s->outer = s->length = s->inner = 1;
  for (int64_t covered = 1; covered < nl_tensor_count(x); covered = s->outer * s->length * s->inner) {
    int d = 0;
    while (d < x->shape.rank && (x->shape.size[d] == 1 || x->stride[d] != covered)) d++;
    if (d == x->shape.rank) return false;
    bool is_summed = out->shape.size[d] == 1;
    if (is_summed ? s->outer > 1 : out->stride[d] != s->outer * s->inner) return false;
    *(is_summed ? &s->length : s->length > 1 ? &s->outer : &s->inner) *= x->shape.size[d];
  }
  return nl_tensor_count(x) > 0;
}

NL_INLINE double sum_of_row(const void *x, int64_t count, nl_dtype type) {
  double lanes[LANES] = {0}, sum = 0;
  for (int64_t i = 0; i < count; i += LANES) vec_add_to_doubles(lanes, vec_read(x, i, count - i, type));
  for (int i = 0; i < LANES; i++) sum += lanes[i];
  return sum;
}

/* A few rows are summed in float first, as for batch statistics. */
NL_INLINE void add_rows(double *sums, const void *x, int rows, int64_t pitch, int64_t width, nl_dtype type) {
  for (int64_t c = 0; c < width; c += LANES) {
    vec sum = {0};
    NL_UNROLL for (int row = 0; row < rows; row++) sum += vec_read(x, row * pitch + c, width - c, type);
    vec_add_to_doubles(sums + c, sum);
  }
}

NL_INLINE void sum_columns(double *sums, const void *x, int64_t rows, int64_t pitch, int64_t width, nl_dtype type) {
  enum { AT_ONCE = 8 };
  memset(sums, 0, nl_round_up(width, LANES) * sizeof *sums);
  int64_t row = 0;
  for (; row + AT_ONCE <= rows; row += AT_ONCE)
    add_rows(sums, nl_element(x, row * pitch, type), AT_ONCE, pitch, width, type);
  for (; row < rows; row++) add_rows(sums, nl_element(x, row * pitch, type), 1, pitch, width, type);
}

static void sum_part(void *context, int64_t task, int thread) {
  (void)thread;
  const summing *s = context;
  int64_t first = task % s->inner_parts * COLUMNS_PER_TASK, width = nl_min(COLUMNS_PER_TASK, s->inner - first);
  int64_t chunk = task / s->inner_parts % s->chunks;
  nl_range rows = nl_part(s->length, s->chunks, chunk);
  nl_range outers = nl_part(s->outer, s->outer_parts, task / s->inner_parts / s->chunks);
  for (int64_t outer = outers.start; outer < outers.end; outer++) {
    double sums[COLUMNS_PER_TASK];
    const void *x = nl_element(s->x, (outer * s->length + rows.start) * s->inner + first, s->type);
    if (s->inner == 1)
      sums[0] = NL_WITH_TYPE(s->type, sum_of_row, x, rows.end - rows.start);
    else
      NL_WITH_TYPE(s->type, sum_columns, sums, x, rows.end - rows.start, s->inner, width);
    if (s->partial)
      memcpy(s->partial + (chunk * s->outer + outer) * s->inner + first, sums, width * sizeof *sums);
    else
      nl_write_doubles(s->out + outer * s->inner + first, NL_F32, 1, sums, width);
  }
}

static nl_status reduce(nl_reduce_op op, const nl_tensor *out, const nl_tensor *x) {
  summing s = {0};
  if (op != NL_SUM || out->dtype != NL_F32 || !find_extents(&s, out, x))
    return nl_reference_kernels()->reduce(op, out, x);
  s.out = nl_floats(out);
  s.x = nl_elements(x);
  s.type = x->dtype;
  s.outer_parts = nl_task_count(s.outer, s.length * s.inner);
  s.inner_parts = nl_ceil_div(s.inner, COLUMNS_PER_TASK);
  s.chunks = nl_min(nl_chunk_count(s.length, s.inner), nl_ceil_div(NL_MOST_CHUNKS, s.outer * s.inner_parts));
  int64_t outputs = s.outer * s.inner;
  if (s.chunks > 1) {
    s.partial = nl_alloc(s.chunks * outputs * sizeof *s.partial);
    if (!s.partial) return NL_NO_MEMORY;
  }

  nl_parallel_for(s.outer_parts * s.chunks * s.inner_parts, sum_part, &s);
  if (!s.partial) return NL_OK;
  for (int64_t chunk = 1; chunk < s.chunks; chunk++)
    for (int64_t i = 0; i < outputs; i++) s.partial[i] += s.partial[chunk * outputs + i];
  nl_write_doubles(s.out, NL_F32, 1, s.partial, outputs);
  nl_free(s.partial);
  return NL_OK;
}

void nl_cpu_add_sum(nl_kernels *table) { table->reduce = reduce; }
