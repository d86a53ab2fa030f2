/* Arithmetic, in Torch7's three call shapes:
 *   torch.add(x, y) gives a new tensor;   x:add(y) changes x;   torch.add(z, x, y) and z:add(x, y) resize and fill z.
 */
#include "base/arith.h"
#include "lua/torch/parts.h"

typedef struct function function;

typedef struct {
  nlua_call call;
  const function *function;
  int first;              /* the first operand's index, which is 2 after a destination */
  bool in_place;          /* the result will be stored in the first operand */
  bool into_integers;     /* the result will be stored in a tensor of integers */
  nl_node *second_result; /* indices that go with the values */
  bool gives_number;
} invocation;

struct function {
  const char *name;
  nl_node *(*build)(invocation *in);
  int kind;
  int operands; /* with more arguments than this, of which the second is a tensor, the first is the destination */
  bool method_in_place;
};

static nl_node *tensor_at(invocation *in, int offset) { return nlua_node(&in->call, in->first + offset); }
static bool is_absent(invocation *in, int offset) { return lua_isnil(in->call.L, in->first + offset); }
static bool flag_at(invocation *in, int offset) { return lua_toboolean(in->call.L, in->first + offset); }

static int dim_at(invocation *in, int offset, const nl_node *x) {
  return nlua_check_dim(in->call.L, in->first + offset, x->shape.rank);
}

static int dim_or_last(invocation *in, int offset, const nl_node *x) {
  if (x->shape.rank == 0) nlua_raise(in->call.L, "%s: a single number has no dimension", in->function->name);
  return is_absent(in, offset) ? x->shape.rank - 1 : dim_at(in, offset, x);
}

/* Either may be a number. Where a number would not fit beside integers, `exact` widens them. */
static void operand_pair(invocation *in, int offset, bool exact, nl_node **a, nl_node **b) {
  lua_State *L = in->call.L;
  int first = in->first + offset,
      tensor = nlua_is_tensor(L, first) || !nlua_is_tensor(L, first + 1) ? first : first + 1;
  int other = tensor == first ? first + 1 : first;
  nl_node *x = nlua_node(&in->call, tensor);
  if (exact && !nl_dtype_is_float(x->dtype) && !nlua_is_tensor(L, other))
    x = nl_cast(in->call.r, x, lua_isinteger(L, other) ? NL_I64 : NL_F64);
  nl_node *y = nlua_operand(&in->call, other, x);
  *a = tensor == first ? x : y;
  *b = tensor == first ? y : x;
}

/* In place, an operand with as many elements as x goes with it whatever its shape, as in Torch7. */
static nl_node *shaped_for(invocation *in, const nl_node *x, nl_node *y) {
  bool by_count = in->in_place && y->shape.rank > 0 && nl_shape_count(y->shape) == nl_shape_count(x->shape);
  return by_count ? nl_reshape(in->call.r, y, x->shape) : y;
}

static nl_node *unary(invocation *in) { return nl_unary(in->call.r, in->function->kind, tensor_at(in, 0)); }

static nl_node *binary(invocation *in) {
  nl_node *a, *b;
  operand_pair(in, 0, in->function->kind >= NL_EQ || in->into_integers, &a, &b);
  return nl_binary(in->call.r, in->function->kind, a, shaped_for(in, a, b));
}

/* x + y, or x + factor * y */
static nl_node *add(invocation *in) {
  if (is_absent(in, 2)) return binary(in);
  nl_node *x = tensor_at(in, 0), *factor, *y;
  operand_pair(in, 1, in->into_integers, &factor, &y);
  return nl_binary(in->call.r, in->function->kind, x, shaped_for(in, x, nl_mul(in->call.r, factor, y)));
}

/* Integers divide truly, as in PyTorch, unless the result is stored as integers, as in Torch7. */
static nl_node *divide(invocation *in) {
  nl_node *a, *b;
  operand_pair(in, 0, true, &a, &b);
  b = shaped_for(in, a, b);
  bool keeps_type = in->into_integers;
  for (int i = in->first; i <= in->first + 1; i++)
    keeps_type |= nlua_is_tensor(in->call.L, i) && nl_dtype_is_float(nlua_dtype_at(in->call.L, i));
  if (keeps_type) return nl_div(in->call.r, a, b);
  return nl_div(in->call.r, nl_cast(in->call.r, a, NL_F32), nl_cast(in->call.r, b, NL_F32));
}

static nl_node *clamp(invocation *in) {
  nl_node *x = tensor_at(in, 0), *bounds[2];
  if (in->into_integers && !nl_dtype_is_float(x->dtype))
    x = nl_cast(in->call.r, x,
                lua_isinteger(in->call.L, in->first + 1) && lua_isinteger(in->call.L, in->first + 2) ? NL_I64 : NL_F64);
  for (int i = 0; i < 2; i++) bounds[i] = is_absent(in, 1 + i) ? NULL : nlua_operand(&in->call, in->first + 1 + i, x);
  return nl_clamp(in->call.r, x, bounds[0], bounds[1]);
}

static nl_node *where(invocation *in) {
  nl_node *mask = tensor_at(in, 0), *a, *b;
  if (nlua_is_tensor(in->call.L, in->first + 1) || nlua_is_tensor(in->call.L, in->first + 2)) {
    operand_pair(in, 1, false, &a, &b);
  } else {
    a = nl_constant(in->call.r, NL_F32, nlua_check_scalar(in->call.L, in->first + 1));
    b = nlua_operand(&in->call, in->first + 2, a);
  }
  return nl_where(in->call.r, mask, a, b);
}

/* No dimension, one, or a table of them. */
static unsigned dims_at(invocation *in, int offset, const nl_node *x) {
  lua_State *L = in->call.L;
  int index = in->first + offset;
  in->gives_number = is_absent(in, offset);
  if (!lua_istable(L, index)) return in->gives_number ? NL_ALL_DIMS : NL_DIM(dim_at(in, offset, x));
  unsigned dims = 0;
  for (lua_Integer i = 1; lua_rawgeti(L, index, i) != LUA_TNIL; i++, lua_pop(L, 1))
    dims |= NL_DIM(nlua_check_dim(L, lua_gettop(L), x->shape.rank));
  lua_pop(L, 1);
  return dims;
}

/* What is worked out in float from a 16-bit type is rounded to it, except for a number or under autocast. */
static nl_node *rounded(invocation *in, nl_node *result, nl_dtype dtype) {
  bool rounds = nl_dtype_is_16_bit(dtype) && !in->gives_number && !nl_autocasts(in->call.r);
  return rounds ? nl_cast(in->call.r, result, dtype) : result;
}

static nl_node *reduce(invocation *in) {
  nl_node *x = tensor_at(in, 0);
  return rounded(in, nl_reduce(in->call.r, in->function->kind, x, dims_at(in, 1, x)), x->dtype);
}

static nl_node *mean(invocation *in) {
  nl_node *x = tensor_at(in, 0);
  return rounded(in, nl_mean(in->call.r, x, dims_at(in, 1, x)), x->dtype);
}

static nl_node *variance(invocation *in) {
  nl_node *x = tensor_at(in, 0);
  return rounded(in, nl_variance(in->call.r, x, dims_at(in, 1, x), flag_at(in, 2)), x->dtype);
}

static nl_node *deviation(invocation *in) {
  nl_node *x = tensor_at(in, 0);
  return rounded(in, nl_root(in->call.r, nl_variance(in->call.r, x, dims_at(in, 1, x), flag_at(in, 2)), 2), x->dtype);
}

static nl_node *norm(invocation *in) {
  nl_node *x = tensor_at(in, 0);
  return rounded(in, nl_norm(in->call.r, x, luaL_optnumber(in->call.L, in->first + 1, 2), dims_at(in, 2, x)), x->dtype);
}

static nl_node *ranked(invocation *in, nl_node *x, int dim, int64_t count, bool descending) {
  in->second_result = nl_rank(in->call.r, x, dim, count, descending);
  return nl_gather(in->call.r, x, dim, in->second_result);
}

static nl_node *extreme(invocation *in) {
  if (lua_type(in->call.L, in->first + 1) != LUA_TNUMBER) return reduce(in);
  nl_node *x = tensor_at(in, 0);
  return ranked(in, x, dim_at(in, 1, x), 1, in->function->kind == NL_LARGEST);
}

/* sort(x, dim, descending), where the dimension may be left out */
static nl_node *sort(invocation *in) {
  nl_node *x = tensor_at(in, 0);
  bool skips = lua_isboolean(in->call.L, in->first + 1);
  int dim = dim_or_last(in, skips ? 2 : 1, x);
  return ranked(in, x, dim, x->shape.size[dim], flag_at(in, skips ? 1 : 2));
}

/* topk(x, k, dim, largest), likewise */
static nl_node *topk(invocation *in) {
  nl_node *x = tensor_at(in, 0);
  int64_t count = luaL_optinteger(in->call.L, in->first + 1, 1);
  bool skips = lua_isboolean(in->call.L, in->first + 2);
  return ranked(in, x, dim_or_last(in, skips ? 4 : 2, x), count, flag_at(in, skips ? 2 : 3));
}

static nl_node *cumsum(invocation *in) {
  nl_node *x = tensor_at(in, 0);
  return rounded(in, nl_cumsum(in->call.r, x, is_absent(in, 1) && x->shape.rank > 0 ? 0 : dim_or_last(in, 1, x)),
                 x->dtype);
}

static nl_node *log_softmax(invocation *in) {
  nl_node *x = tensor_at(in, 0);
  return rounded(in, nl_log_softmax(in->call.r, x, dim_or_last(in, 1, x)), x->dtype);
}

static nl_node *softmax(invocation *in) {
  nl_node *x = tensor_at(in, 0);
  return rounded(in, nl_unary(in->call.r, NL_EXP, nl_log_softmax(in->call.r, x, dim_or_last(in, 1, x))), x->dtype);
}

/* The `kind` of the next two. */
enum { BY_SLICES = 1, ADDING = 2 };

static nl_node *index_at(invocation *in, const nl_node *x, int dim) {
  nl_node *index = tensor_at(in, 2);
  return in->function->kind & BY_SLICES ? nl_slice_index(in->call.r, x, dim, index) : index;
}

static nl_node *gather(invocation *in) {
  nl_node *x = tensor_at(in, 0);
  int dim = dim_at(in, 1, x);
  return nl_gather(in->call.r, x, dim, index_at(in, x, dim));
}

static nl_node *scatter(invocation *in) {
  nl_node *x = tensor_at(in, 0);
  int dim = dim_at(in, 1, x);
  nl_node *index = index_at(in, x, dim);
  return nl_scatter(in->call.r, x, dim, index, nlua_operand(&in->call, in->first + 3, x), in->function->kind & ADDING);
}

static nl_node *matmul(invocation *in) {
  nl_node *a = tensor_at(in, 0), *b = tensor_at(in, 1);
  return rounded(in, nl_matmul(in->call.r, a, b), nl_dtype_promote(a->dtype, b->dtype));
}

// clang-format off
static const function table[] = {
    {"neg", unary, NL_NEG, 1, true},        {"abs", unary, NL_ABS, 1, true},          {"sign", unary, NL_SIGN, 1, true},
    {"floor", unary, NL_FLOOR, 1, true},    {"ceil", unary, NL_CEIL, 1, true},        {"round", unary, NL_ROUND, 1, true},
    {"exp", unary, NL_EXP, 1, true},        {"log", unary, NL_LOG, 1, true},          {"log1p", unary, NL_LOG1P, 1, true},
    {"sqrt", unary, NL_SQRT, 1, true},      {"rsqrt", unary, NL_RSQRT, 1, true},      {"erf", unary, NL_ERF, 1, true},
    {"sin", unary, NL_SIN, 1, true},        {"cos", unary, NL_COS, 1, true},          {"tanh", unary, NL_TANH, 1, true},
    {"tan", unary, NL_TAN, 1, true},        {"sinh", unary, NL_SINH, 1, true},        {"cosh", unary, NL_COSH, 1, true},
    {"asin", unary, NL_ASIN, 1, true},      {"acos", unary, NL_ACOS, 1, true},        {"atan", unary, NL_ATAN, 1, true},
    {"sigmoid", unary, NL_SIGMOID, 1, true},

    {"add", add, NL_ADD, 2, true},          {"csub", add, NL_SUB, 2, true},
    {"mul", binary, NL_MUL, 2, true},       {"cmul", binary, NL_MUL, 2, true},
    {"div", divide, 0, 2, true},            {"cdiv", divide, 0, 2, true},
    {"pow", binary, NL_POW, 2, true},       {"cpow", binary, NL_POW, 2, true},
    {"cmax", binary, NL_MAXIMUM, 2, true},  {"cmin", binary, NL_MINIMUM, 2, true},
    {"remainder", binary, NL_REMAINDER, 2, true},
    {"clamp", clamp, 0, 3, true},           {"where", where, 0, 3, false},

    {"eq", binary, NL_EQ, 2, false},        {"lt", binary, NL_LT, 2, false},          {"le", binary, NL_LE, 2, false},
    {"ne", binary, NL_NE, 2, false},        {"gt", binary, NL_GT, 2, false},          {"ge", binary, NL_GE, 2, false},

    {"sum", reduce, NL_SUM, 1, false},      {"prod", reduce, NL_PRODUCT, 1, false},   {"mean", mean, 0, 1, false},
    {"var", variance, 0, 1, false},         {"std", deviation, 0, 1, false},          {"norm", norm, 0, 1, false},
    {"max", extreme, NL_LARGEST, 1, false}, {"min", extreme, NL_SMALLEST, 1, false},
    {"sort", sort, 0, 1, false},            {"topk", topk, 0, 1, false},              {"cumsum", cumsum, 0, 1, false},
    {"softmax", softmax, 0, 1, false},      {"logSoftmax", log_softmax, 0, 1, false},

    {"gather", gather, 0, 1, false},        {"index", gather, BY_SLICES, 1, false},
    {"scatter", scatter, 0, 1, true},       {"indexCopy", scatter, BY_SLICES, 1, true},
    {"scatterAdd", scatter, ADDING, 1, true}, {"indexAdd", scatter, BY_SLICES | ADDING, 1, true},
    {"indexFill", scatter, BY_SLICES, 1, true},
    {"mm", matmul, 0, 2, false},
};
// clang-format on

/* Upvalues: the function, and whether it is called as a method. */
static int invoke(lua_State *L) {
  const function *f = lua_touserdata(L, lua_upvalueindex(1));
  invocation in = {.call = nlua_begin(L, f->name), .function = f};
  bool has_destination = in.call.count > f->operands && nlua_is_tensor(L, 2);
  bool stores = has_destination || (f->method_in_place && lua_toboolean(L, lua_upvalueindex(2)));
  in.first = has_destination ? 2 : 1;
  in.in_place = stores && !has_destination;
  in.into_integers = stores && !nl_dtype_is_float(nlua_dtype_at(L, 1));

  nl_node *result = f->build(&in);
  nlua_check_record(&in.call);
  if (has_destination && in.gives_number) /* PyTorch's max(a, b) must not overwrite a */
    nlua_raise(L, "%s: of two tensors the first is the destination, which needs a dimension; cmax and cmin compare two",
               f->name);
  if (has_destination) nlua_resize(L, 1, result->shape);
  if (in.second_result) nlua_push_result(&in.call, in.second_result); /* first, as the values are gathered by it */
  if (stores)
    nlua_store(&in.call, 1, result);
  else if (in.gives_number)
    nlua_push_number(&in.call, result);
  else
    nlua_push_result(&in.call, result);
  if (in.second_result) lua_insert(L, -2);
  return in.second_result ? 2 : 1;
}

void nlua_add_maths(lua_State *L, int functions, int methods) {
  for (int i = 0; i < NL_COUNT_OF(table); i++) {
    for (int as_method = 0; as_method <= 1; as_method++) {
      lua_pushlightuserdata(L, (void *)&table[i]);
      lua_pushboolean(L, as_method);
      lua_pushcclosure(L, invoke, 2);
      lua_setfield(L, as_method ? methods : functions, table[i].name);
    }
  }
}
