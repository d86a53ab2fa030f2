/* Copies and arithmetic on float and the 16-bit types. Rows that are dense or broadcast go a vector at a time. Their
 * types and strides are branches that never change within a call. */
#include "backend/cpu/bytes.h"
#include "backend/cpu/move.h"
#include "backend/cpu/sigmoid.h"
#include "backend/cpu/table.h"
#include "backend/cpu/work.h"
#include "backend/rows.h"

typedef struct {
  int op;
  nl_dtype type[3]; /* of the result, and of each operand */
} operation;

static bool is_taken(const nl_tensor *tensor) { return nl_dtype_wide(tensor->dtype) == NL_F32; }

static vec gather_lanes(const void *from, int64_t stride, int64_t count, nl_dtype type) {
  if (type == NL_F32) {
    float floats[LANES] = {0};
    for (int64_t i = 0; i < count; i++) floats[i] = ((const float *)from)[i * stride];
    return vec_load(floats, LANES);
  }
  uint16_t shorts[LANES] = {0};
  for (int64_t i = 0; i < count; i++) shorts[i] = ((const uint16_t *)from)[i * stride];
  return vec_read(shorts, 0, LANES, type);
}

static void scatter_lanes(void *to, int64_t stride, vec x, int64_t count, nl_dtype type) {
  float floats[LANES];
  uint16_t shorts[LANES];
  if (type == NL_F32) {
    vec_store(floats, x, LANES);
    for (int64_t i = 0; i < count; i++) ((float *)to)[i * stride] = floats[i];
  } else {
    vec_write(shorts, 0, x, LANES, type);
    for (int64_t i = 0; i < count; i++) ((uint16_t *)to)[i * stride] = shorts[i];
  }
}

/* The vector from element i of a row's operand. */
NL_INLINE vec read_row(const nl_row *r, const operation *o, int operand, int64_t i) {
  const void *from = r->data[operand];
  nl_dtype type = o->type[operand];
  int64_t stride = r->stride[operand];
  if (stride == 1) return vec_read(from, i, r->length - i, type);
  if (stride == 0)
    return type == NL_F32 ? vec_all(*(const float *)from)
                          : vec_from_shorts((vec_short){0} + *(const uint16_t *)from, type);
  return gather_lanes(nl_element(from, i * stride, type), stride, nl_min(LANES, r->length - i), type);
}

NL_INLINE void write_row(const nl_row *r, const operation *o, int64_t i, vec x) {
  nl_dtype type = o->type[0];
  if (r->stride[0] == 1)
    vec_write(r->data[0], i, x, r->length - i, type);
  else
    scatter_lanes(nl_element(r->data[0], i * r->stride[0], type), r->stride[0], x, nl_min(LANES, r->length - i), type);
}

static void copy_row(const nl_row *row, void *context) {
  const operation o = *(const operation *)context;
  const nl_row r = *row;
  if (o.type[0] == o.type[1] && r.stride[0] == 1 && r.stride[1] == 1)
    memmove(r.data[0], r.data[1], r.length * nl_element_bytes(o.type[0]));
  else
    for (int64_t i = 0; i < r.length; i += LANES) write_row(&r, &o, i, read_row(&r, &o, 1, i));
}

static void copy_bytes(const nl_row *row, void *context) {
  (void)context;
  const nl_row r = *row;
  float *to = r.data[0];
  const uint8_t *from = r.data[1];
  int64_t i = 0;
  for (; r.stride[0] == 1 && r.stride[1] == 1 && i + LANES <= r.length; i += LANES)
    vec_store(to + i, __builtin_convertvector(vec_load_bytes(from + i, LANES), vec), LANES);
  for (; i < r.length; i++) to[i * r.stride[0]] = from[i * r.stride[1]];
}

/* A batch of matrices, each to be transposed: from [rows][columns] to [columns][rows]. */
typedef struct {
  const nl_tensor *to, *from;
  int64_t rows, columns;
  int64_t row_parts, column_parts;
} transposition;

static void transpose_part(void *context, int64_t task, int thread) {
  (void)thread;
  const transposition *t = context;
  nl_range columns = nl_part(t->columns, t->column_parts, task % t->column_parts);
  nl_range rows = nl_part(t->rows, t->row_parts, task / t->column_parts % t->row_parts);
  int64_t first = task / t->column_parts / t->row_parts * t->rows * t->columns;
  nl_transpose_elements(nl_element_at(t->to, first + columns.start * t->rows + rows.start), t->to->dtype,
                        nl_element_at(t->from, first + rows.start * t->columns + columns.start), t->from->dtype,
                        (nl_move_axis){rows.end - rows.start, 1, t->columns},
                        (nl_move_axis){columns.end - columns.start, t->rows, 1});
}

static bool changes_layout(const nl_tensor *out, const nl_tensor *x, nl_layout to, nl_layout from) {
  return nl_tensor_has_layout(out, to) && nl_tensor_has_layout(x, from) && !nl_tensor_has_layout(x, to);
}

static void change_layout(const nl_tensor *out, const nl_tensor *x, bool to_channels_last) {
  enum { SIDE = 128 };
  const int64_t *size = x->shape.size;
  int64_t channels = size[1], area = size[2] * size[3];
  transposition t = {
      .to = out, .from = x, .rows = to_channels_last ? channels : area, .columns = to_channels_last ? area : channels};
  t.row_parts = nl_ceil_div(t.rows, NL_FLOATS_PER_TASK / nl_min(t.columns, SIDE));
  t.column_parts = nl_ceil_div(t.columns, NL_FLOATS_PER_TASK / nl_min(t.rows, SIDE));
  nl_parallel_for(size[0] * t.row_parts * t.column_parts, transpose_part, &t);
}

static nl_status copy(const nl_tensor *out, const nl_tensor *x) {
  const nl_tensor *both[] = {out, x};
  if (out->dtype == NL_F32 && x->dtype == NL_U8)
    nl_each_row(both, 2, INT64_MAX, copy_bytes, NULL);
  else if (!is_taken(out) || !is_taken(x))
    return nl_reference_kernels()->copy(out, x);
  else if (changes_layout(out, x, NL_CHANNELS_LAST, NL_CONTIGUOUS))
    change_layout(out, x, true);
  else if (changes_layout(out, x, NL_CONTIGUOUS, NL_CHANNELS_LAST))
    change_layout(out, x, false);
  else
    nl_each_row(both, 2, INT64_MAX, copy_row, &(operation){.type = {out->dtype, x->dtype}});
  return NL_OK;
}

static void unary_row(const nl_row *row, void *context) {
  const operation o = *(const operation *)context;
  const nl_row r = *row;
  for (int64_t i = 0; i < r.length; i += LANES) {
    vec x = read_row(&r, &o, 1, i);
    write_row(&r, &o, i, o.op == NL_NEG ? -x : o.op == NL_SQRT ? vec_sqrt(x) : vec_sigmoid(x));
  }
}

static nl_status unary(nl_unary_op op, const nl_tensor *out, const nl_tensor *x) {
  if ((op != NL_NEG && op != NL_SQRT && op != NL_SIGMOID) || !is_taken(out))
    return nl_reference_kernels()->unary(op, out, x);
  nl_each_row((const nl_tensor *[]){out, x}, 2, INT64_MAX, unary_row, &(operation){op, {out->dtype, x->dtype}});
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
  const operation o = *(const operation *)context;
  const nl_row r = *row;
  for (int64_t i = 0; i < r.length; i += LANES)
    write_row(&r, &o, i, apply(o.op, read_row(&r, &o, 1, i), read_row(&r, &o, 2, i)));
}

static nl_status binary(nl_binary_op op, const nl_tensor *out, const nl_tensor *a, const nl_tensor *b) {
  bool is_fast = op == NL_ADD || op == NL_SUB || op == NL_MUL || op == NL_DIV || op == NL_MAXIMUM || op == NL_MINIMUM;
  if (!is_fast || !is_taken(out)) return nl_reference_kernels()->binary(op, out, a, b);
  nl_each_row((const nl_tensor *[]){out, a, b}, 3, INT64_MAX, binary_row,
              &(operation){op, {out->dtype, a->dtype, b->dtype}});
  return NL_OK;
}

void nl_cpu_add_elementwise(nl_kernels *table) {
  table->copy = copy;
  table->unary = unary;
  table->binary = binary;
}
