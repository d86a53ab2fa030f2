/* Element-by-element kernels: a row is read as doubles or as 64-bit integers, computed, and written back. */
#include "backend/reference/reference.h"
#include "backend/rows.h"
#include "base/arith.h"
#include "base/pool.h"
#include <math.h>
#include <string.h>

enum { ROW = 256, DRAWS_PER_TASK = 4096 };

typedef struct {
  int op;
  nl_dtype out, in, second;
} operation;

static void copy_row(const nl_row *row, void *context) {
  const operation *o = context;
  if (o->out == o->in && row->stride[0] == 1 && row->stride[1] == 1) {
    memmove(row->data[0], row->data[1], row->length * nl_dtype_bytes(o->in));
  } else if (nl_dtype_is_float(o->in)) {
    double x[ROW];
    nl_read_doubles(x, row->data[1], o->in, row->stride[1], row->length);
    nl_write_doubles(row->data[0], o->out, row->stride[0], x, row->length);
  } else {
    int64_t x[ROW];
    nl_read_integers(x, row->data[1], o->in, row->stride[1], row->length);
    nl_write_integers(row->data[0], o->out, row->stride[0], x, row->length);
  }
}

static nl_status copy(const nl_tensor *out, const nl_tensor *x) {
  nl_each_row((const nl_tensor *[]){out, x}, 2, ROW, copy_row, &(operation){.out = out->dtype, .in = x->dtype});
  return NL_OK;
}

static double negative(double x) { return -x; }
static double sign(double x) { return (x > 0) - (x < 0); }
static double rsqrt(double x) { return 1 / sqrt(x); }
static double sigmoid(double x) { return 1 / (1 + exp(-x)); }

static double (*const unary_functions[NL_UNARY_COUNT])(double) = {
    [NL_NEG] = negative, [NL_ABS] = fabs, [NL_SIGN] = sign, [NL_FLOOR] = floor, [NL_CEIL] = ceil,
    [NL_ROUND] = rint,   [NL_EXP] = exp,  [NL_LOG] = log,   [NL_LOG1P] = log1p, [NL_SQRT] = sqrt,
    [NL_RSQRT] = rsqrt,  [NL_SIN] = sin,  [NL_COS] = cos,   [NL_TANH] = tanh,   [NL_SIGMOID] = sigmoid,
    [NL_ERF] = erf,      [NL_TAN] = tan,  [NL_ASIN] = asin, [NL_ACOS] = acos,   [NL_ATAN] = atan,
    [NL_SINH] = sinh,    [NL_COSH] = cosh};

/* Integer arithmetic goes through unsigned, so that it wraps. */
static int64_t unary_integer(nl_unary_op op, int64_t x) {
  if (op == NL_SIGN) return (x > 0) - (x < 0);
  return op == NL_NEG || (op == NL_ABS && x < 0) ? (int64_t)(0 - (uint64_t)x) : x;
}

static void unary_row(const nl_row *row, void *context) {
  const operation *o = context;
  if (nl_dtype_is_float(o->in)) {
    double x[ROW];
    nl_read_doubles(x, row->data[1], o->in, row->stride[1], row->length);
    for (int64_t i = 0; i < row->length; i++) x[i] = unary_functions[o->op](x[i]);
    nl_write_doubles(row->data[0], o->out, row->stride[0], x, row->length);
  } else {
    int64_t x[ROW];
    nl_read_integers(x, row->data[1], o->in, row->stride[1], row->length);
    for (int64_t i = 0; i < row->length; i++) x[i] = unary_integer(o->op, x[i]);
    nl_write_integers(row->data[0], o->out, row->stride[0], x, row->length);
  }
}

static nl_status unary(nl_unary_op op, const nl_tensor *out, const nl_tensor *x) {
  nl_each_row((const nl_tensor *[]){out, x}, 2, ROW, unary_row, &(operation){op, out->dtype, .in = x->dtype});
  return NL_OK;
}

static double remainder_real(double a, double b) {
  double rest = fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static double binary_real(nl_binary_op op, double a, double b) {
  switch (op) {
  case NL_ADD: return a + b;
  case NL_SUB: return a - b;
  case NL_MUL: return a * b;
  case NL_MAXIMUM: return a > b || isnan(a) ? a : b;
  case NL_MINIMUM: return a < b || isnan(a) ? a : b;
  case NL_POW: return b == 2 ? a * a : pow(a, b);
  case NL_DIV: return a / b;
  case NL_REMAINDER: return remainder_real(a, b);
  case NL_EQ: return a == b;
  case NL_NE: return a != b;
  case NL_LT: return a < b;
  case NL_LE: return a <= b;
  case NL_GT: return a > b;
  default: return a >= b;
  }
}

static int64_t power_integer(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1, square = base;
  for (uint64_t bits = exponent; bits; bits >>= 1, square *= square)
    if (bits & 1) result *= square;
  return (int64_t)result;
}

static int64_t remainder_integer(int64_t a, int64_t b) {
  int64_t rest = b == 0 || b == -1 ? 0 : a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static int64_t binary_integer(nl_binary_op op, int64_t a, int64_t b) {
  switch (op) {
  case NL_ADD: return (int64_t)((uint64_t)a + b);
  case NL_SUB: return (int64_t)((uint64_t)a - b);
  case NL_MUL: return (int64_t)((uint64_t)a * b);
  case NL_MAXIMUM: return nl_max(a, b);
  case NL_MINIMUM: return nl_min(a, b);
  case NL_POW: return power_integer(a, b);
  case NL_DIV: return b == 0 ? 0 : b == -1 ? unary_integer(NL_NEG, a) : a / b;
  case NL_REMAINDER: return remainder_integer(a, b);
  default: return (int64_t)binary_real(op, a > b, b > a); /* a comparison, with the order kept exact */
  }
}

static void binary_row(const nl_row *row, void *context) {
  const operation *o = context;
  if (nl_dtype_is_float(o->in)) {
    double a[ROW], b[ROW];
    nl_read_doubles(a, row->data[1], o->in, row->stride[1], row->length);
    nl_read_doubles(b, row->data[2], o->second, row->stride[2], row->length);
    for (int64_t i = 0; i < row->length; i++) a[i] = binary_real(o->op, a[i], b[i]);
    nl_write_doubles(row->data[0], o->out, row->stride[0], a, row->length);
  } else {
    int64_t a[ROW], b[ROW];
    nl_read_integers(a, row->data[1], o->in, row->stride[1], row->length);
    nl_read_integers(b, row->data[2], o->in, row->stride[2], row->length);
    for (int64_t i = 0; i < row->length; i++) a[i] = binary_integer(o->op, a[i], b[i]);
    nl_write_integers(row->data[0], o->out, row->stride[0], a, row->length);
  }
}

static nl_status binary(nl_binary_op op, const nl_tensor *out, const nl_tensor *a, const nl_tensor *b) {
  nl_each_row((const nl_tensor *[]){out, a, b}, 3, ROW, binary_row, &(operation){op, out->dtype, a->dtype, b->dtype});
  return NL_OK;
}

static void where_row(const nl_row *row, void *context) {
  int64_t bytes = (int64_t)nl_dtype_bytes(((const operation *)context)->out);
  for (int64_t i = 0; i < row->length; i++) {
    int source = ((const uint8_t *)row->data[1])[i * row->stride[1]] ? 2 : 3;
    memmove((char *)row->data[0] + i * row->stride[0] * bytes,
            (const char *)row->data[source] + i * row->stride[source] * bytes, bytes);
  }
}

static nl_status where(const nl_tensor *out, const nl_tensor *mask, const nl_tensor *a, const nl_tensor *b) {
  nl_each_row((const nl_tensor *[]){out, mask, a, b}, 4, ROW, where_row, &(operation){.out = out->dtype});
  return NL_OK;
}

typedef struct {
  const nl_tensor *out;
  const nl_distribution *distribution;
} sampling;

static double draw(const nl_distribution *d, nl_rng *rng, nl_dtype dtype) {
  if (d->kind == NL_NORMAL) return d->a + d->b * nl_rng_normal(rng);
  if (d->kind == NL_INTEGERS) return d->a + (double)nl_rng_below(rng, (uint64_t)(d->b - d->a) + 1);
  double unit = nl_rng_uniform(rng);
  if (d->kind == NL_BERNOULLI) return unit < d->a;
  double steps = dtype == NL_F32 ? 0x1p24 : dtype == NL_F16 ? 0x1p11 : 0x1p8;
  if (dtype != NL_F64 && nl_dtype_is_float(dtype)) unit = floor(unit * steps) / steps; /* or rounding could reach 1 */
  return d->a + (d->b - d->a) * unit;
}

static void sample_part(void *context, int64_t task, int thread) {
  (void)thread;
  const sampling *s = context;
  nl_rng rng = s->distribution->rng;
  rng.counter += task * DRAWS_PER_TASK;
  bool dense = nl_tensor_has_layout(s->out, NL_CONTIGUOUS);
  int64_t end = nl_min((task + 1) * DRAWS_PER_TASK, nl_tensor_count(s->out));
  for (int64_t i = task * DRAWS_PER_TASK; i < end; i++) {
    double value = draw(s->distribution, &rng, s->out->dtype);
    int64_t offset = dense ? i : nl_offset_of(i, &s->out->shape, s->out->stride);
    nl_write_doubles(nl_element_at(s->out, offset), s->out->dtype, 0, &value, 1);
  }
}

static nl_status sample(const nl_tensor *out, const nl_distribution *distribution) {
  nl_parallel_for(nl_ceil_div(nl_tensor_count(out), DRAWS_PER_TASK), sample_part, &(sampling){out, distribution});
  return NL_OK;
}

void nl_reference_add_elementwise(nl_kernels *table) {
  table->copy = copy;
  table->unary = unary;
  table->binary = binary;
  table->where = where;
  table->random = sample;
}
