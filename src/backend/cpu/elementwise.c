/* Copies and arithmetic on floats. Rows that are dense or broadcast go a vector at a time. */
#include "backend/cpu/move.h"
#include "backend/cpu/table.h"
#include "backend/cpu/work.h"
#include "backend/rows.h"

NL_INLINE vec read_row(const float *from, int64_t stride, int64_t count) {
  if (stride == 1) return vec_load(from, count);
  if (stride == 0) return vec_all(*from);
  float lanes[LANES] = {0};
  for (int64_t i = 0; i < nl_min(count, LANES); i++) lanes[i] = from[i * stride];
  return vec_load(lanes, LANES);
}

NL_INLINE void write_row(float *to, int64_t stride, vec x, int64_t count) {
  if (stride == 1) {
    vec_store(to, x, count);
    return;
  }
  float lanes[LANES];
  vec_store(lanes, x, LANES);
  for (int64_t i = 0; i < nl_min(count, LANES); i++) to[i * stride] = lanes[i];
}

static void copy_floats(const nl_row *row, void *context) {
  (void)context;
  const nl_row r = *row;
  float *to = r.data[0];
  const float *from = r.data[1];
  for (int64_t i = 0; i < r.length; i += LANES)
    write_row(to + i * r.stride[0], r.stride[0], read_row(from + i * r.stride[1], r.stride[1], r.length - i),
              r.length - i);
}

static void copy_bytes(const nl_row *row, void *context) {
  (void)context;
  typedef uint8_t vec_bytes __attribute__((vector_size(LANES)));
  typedef uint16_t vec_shorts __attribute__((vector_size(2 * LANES))); /* gcc widens well only by doubling */
  const nl_row r = *row;
  float *to = r.data[0];
  const uint8_t *from = r.data[1];
  int64_t i = 0;
  for (; r.stride[0] == 1 && r.stride[1] == 1 && i + LANES <= r.length; i += LANES) {
    vec_bytes bytes;
    memcpy(&bytes, from + i, sizeof bytes);
    vec_int integers = __builtin_convertvector(__builtin_convertvector(bytes, vec_shorts), vec_int);
    vec_store(to + i, __builtin_convertvector(integers, vec), LANES);
  }
  for (; i < r.length; i++) to[i * r.stride[0]] = from[i * r.stride[1]];
}

/* A batch of matrices, each to be transposed: from [rows][columns] to [columns][rows]. */
typedef struct {
  float *to;
  const float *from;
  int64_t rows, columns;
  int64_t row_parts, column_parts;
} transposition;

static void transpose_part(void *context, int64_t task, int thread) {
  (void)thread;
  const transposition *t = context;
  nl_range columns = nl_part(t->columns, t->column_parts, task % t->column_parts);
  nl_range rows = nl_part(t->rows, t->row_parts, task / t->column_parts % t->row_parts);
  int64_t first = task / t->column_parts / t->row_parts * t->rows * t->columns;
  nl_move(t->to + first + columns.start * t->rows + rows.start,
          t->from + first + rows.start * t->columns + columns.start,
          (nl_move_axis){rows.end - rows.start, 1, t->columns}, (nl_move_axis){columns.end - columns.start, t->rows, 1},
          (nl_move_axis){.size = 1});
}

static bool changes_layout(const nl_tensor *out, const nl_tensor *x, nl_layout to, nl_layout from) {
  return nl_tensor_has_layout(out, to) && nl_tensor_has_layout(x, from) && !nl_tensor_has_layout(x, to);
}

static void change_layout(const nl_tensor *out, const nl_tensor *x, bool to_channels_last) {
  enum { SIDE = 128 };
  const int64_t *size = x->shape.size;
  int64_t channels = size[1], area = size[2] * size[3];
  transposition t = {.to = nl_floats(out),
                     .from = nl_floats(x),
                     .rows = to_channels_last ? channels : area,
                     .columns = to_channels_last ? area : channels};
  t.row_parts = nl_ceil_div(t.rows, NL_FLOATS_PER_TASK / nl_min(t.columns, SIDE));
  t.column_parts = nl_ceil_div(t.columns, NL_FLOATS_PER_TASK / nl_min(t.rows, SIDE));
  nl_parallel_for(size[0] * t.row_parts * t.column_parts, transpose_part, &t);
}

static nl_status copy(const nl_tensor *out, const nl_tensor *x) {
  if (out->dtype != NL_F32 || (x->dtype != NL_F32 && x->dtype != NL_U8)) return nl_reference_kernels()->copy(out, x);
  if (x->dtype == NL_F32 && changes_layout(out, x, NL_CHANNELS_LAST, NL_CONTIGUOUS))
    change_layout(out, x, true);
  else if (x->dtype == NL_F32 && changes_layout(out, x, NL_CONTIGUOUS, NL_CHANNELS_LAST))
    change_layout(out, x, false);
  else
    nl_each_row((const nl_tensor *[]){out, x}, 2, INT64_MAX, x->dtype == NL_U8 ? copy_bytes : copy_floats, NULL);
  return NL_OK;
}

NL_INLINE vec apply(nl_binary_op op, vec a, vec b) {
  switch (op) {
  case NL_ADD: return a + b;
  case NL_SUB: return a - b;
  case NL_MUL: return a * b;
  case NL_MAXIMUM: return vec_where((a > b) | vec_is_nan(a), a, b);
  case NL_MINIMUM: return vec_where((a < b) | vec_is_nan(a), a, b);
  default: return a / b;
  }
}

static void binary_row(const nl_row *row, void *context) {
  const nl_binary_op op = *(const nl_binary_op *)context;
  const nl_row r = *row;
  float *out = r.data[0];
  const float *a = r.data[1], *b = r.data[2];
  for (int64_t i = 0, left = r.length; left > 0; i += LANES, left -= LANES) {
    vec x = read_row(a + i * r.stride[1], r.stride[1], left), y = read_row(b + i * r.stride[2], r.stride[2], left);
    write_row(out + i * r.stride[0], r.stride[0], apply(op, x, y), left);
  }
}

static nl_status binary(nl_binary_op op, const nl_tensor *out, const nl_tensor *a, const nl_tensor *b) {
  bool is_fast = op == NL_ADD || op == NL_SUB || op == NL_MUL || op == NL_DIV || op == NL_MAXIMUM || op == NL_MINIMUM;
  if (!is_fast || out->dtype != NL_F32 || a->dtype != NL_F32 || b->dtype != NL_F32)
    return nl_reference_kernels()->binary(op, out, a, b);
  nl_each_row((const nl_tensor *[]){out, a, b}, 3, INT64_MAX, binary_row, &op);
  return NL_OK;
}

void nl_cpu_add_elementwise(nl_kernels *table) {
  table->copy = copy;
  table->binary = binary;
}
