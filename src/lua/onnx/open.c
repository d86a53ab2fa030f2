/* Describes the record of the running `forward` to Lua, without running it. lua/onnx/core.d.lua has the contract. */
#include "base/arith.h"
#include "graph/op.h"
#include "lua/call.h"
#include "lua/fields.h"
#include <string.h>

static void set_pair(lua_State *L, const char *key, const int *pair) {
  nlua_set_list(L, key, (int64_t[]){pair[0], pair[1]}, 2);
}

/* Each of these fills the table of attributes on top of the stack. */

static void describe_unary(lua_State *L, const nl_node *node) {
  static const char *const names[NL_UNARY_COUNT] = {
      [NL_NEG] = "neg",     [NL_ABS] = "abs",  [NL_SIGN] = "sign", [NL_FLOOR] = "floor", [NL_CEIL] = "ceil",
      [NL_ROUND] = "round", [NL_EXP] = "exp",  [NL_LOG] = "log",   [NL_LOG1P] = "log1p", [NL_SQRT] = "sqrt",
      [NL_RSQRT] = "rsqrt", [NL_SIN] = "sin",  [NL_COS] = "cos",   [NL_TANH] = "tanh",   [NL_SIGMOID] = "sigmoid",
      [NL_ERF] = "erf",     [NL_TAN] = "tan",  [NL_ASIN] = "asin", [NL_ACOS] = "acos",   [NL_ATAN] = "atan",
      [NL_SINH] = "sinh",   [NL_COSH] = "cosh"};
  nlua_set_text(L, "kind", names[node->attr.kind]);
}

static void describe_binary(lua_State *L, const nl_node *node) {
  static const char *const names[NL_BINARY_COUNT] = {
      [NL_ADD] = "add",     [NL_SUB] = "sub",     [NL_MUL] = "mul",
      [NL_MAXIMUM] = "max", [NL_MINIMUM] = "min", [NL_POW] = "pow",
      [NL_DIV] = "div",     [NL_EQ] = "eq",       [NL_REMAINDER] = "remainder",
      [NL_NE] = "ne",       [NL_LT] = "lt",       [NL_LE] = "le",
      [NL_GT] = "gt",       [NL_GE] = "ge"};
  nlua_set_text(L, "kind", names[node->attr.kind]);
}

static void describe_reduce(lua_State *L, const nl_node *node) {
  static const char *const names[] = {
      [NL_SUM] = "sum", [NL_PRODUCT] = "product", [NL_LARGEST] = "max", [NL_SMALLEST] = "min"};
  nlua_set_text(L, "kind", names[node->attr.kind]);
}

static void describe_along(lua_State *L, const nl_node *node) {
  nlua_set_integer(L, "axis", node->attr.along.dim);
  nlua_set_integer(L, "start", node->attr.along.start);
  nlua_set_flag(L, "flag", node->attr.along.flag);
}

static void describe_permute(lua_State *L, const nl_node *node) {
  int64_t order[NL_MAX_RANK];
  for (int d = 0; d < node->shape.rank; d++) order[d] = node->attr.order[d];
  nlua_set_list(L, "order", order, node->shape.rank);
}

static void describe_strided(lua_State *L, const nl_node *node) {
  nlua_set_integer(L, "offset", node->attr.strided.offset);
  nlua_set_list(L, "stride", node->attr.strided.stride, node->shape.rank);
}

static void describe_write(lua_State *L, const nl_node *node) {
  const nl_node *view = node->attr.view;
  (strcmp(view->op->name, "narrow") == 0 ? describe_along : describe_strided)(L, view);
}

static void describe_window(lua_State *L, const nl_node *node) {
  const nl_window *window = &node->attr.window;
  set_pair(L, "kernel", window->kernel);
  set_pair(L, "stride", window->stride);
  set_pair(L, "pad", window->pad);
  set_pair(L, "dilation", window->dilation);
  nlua_set_integer(L, "groups", window->groups);
  nlua_set_flag(L, "countPadding", window->count_padding);
}

static void describe_activation(lua_State *L, const nl_node *node) {
  nlua_set_number(L, "low", node->attr.activation.low);
  nlua_set_number(L, "high", node->attr.activation.high);
}

static void describe_norm(lua_State *L, const nl_node *node) {
  nlua_set_number(L, "eps", node->attr.norm.eps);
  nlua_set_flag(L, "fromBatch", node->attr.norm.from_batch);
}

static void describe_resize(lua_State *L, const nl_node *node) {
  nlua_set_flag(L, "alignCorners", node->attr.align_corners);
}

static const struct {
  const char *op;
  void (*describe)(lua_State *L, const nl_node *node);
} describers[] = {
    {"unary op", describe_unary},
    {"binary op", describe_binary},
    {"reduce", describe_reduce},
    {"narrow", describe_along},
    {"cat", describe_along},
    {"sort", describe_along},
    {"cumsum", describe_along},
    {"logSoftmax", describe_along},
    {"gather", describe_along},
    {"scatter", describe_along},
    {"permute", describe_permute},
    {"view", describe_strided},
    {"write to a view", describe_write},
    {"convolution", describe_window},
    {"transposed convolution", describe_window},
    {"max pooling", describe_window},
    {"average pooling", describe_window},
    {"resize_bilinear", describe_resize},
    {"activation", describe_activation},
    {"normalisation", describe_norm},
};

/* Pushes the table for `node` from those at `tables`, making it if this is the first that is heard of the node. */
static void push_table_for(lua_State *L, int tables, const nl_node *node) {
  if (lua_rawgetp(L, tables, node) != LUA_TNIL) return;
  lua_pop(L, 1);
  lua_newtable(L);
  lua_pushvalue(L, -1);
  lua_rawsetp(L, tables, node);
}

static void describe_leaf(lua_State *L, const nl_node *node) {
  if (!nl_node_has_value(node)) nlua_raise(L, "a tensor that %s reads has changed since", node->label);
  nlua_set_text(L, "op", "leaf");
  nlua_push_view(L, &node->value);
  lua_setfield(L, -2, "tensor");
}

static void describe_node(lua_State *L, int tables, const nl_node *node) {
  nlua_set_text(L, "op", node->op->name);
  nlua_set_text(L, "label", node->label);
  nlua_set_text(L, "dtype", nl_dtype_name(node->dtype));
  nlua_set_list(L, "shape", node->shape.size, node->shape.rank);
  if (node->given) describe_leaf(L, node);

  lua_newtable(L);
  for (int i = 0; i < NL_COUNT_OF(describers); i++)
    if (strcmp(node->op->name, describers[i].op) == 0) describers[i].describe(L, node);
  lua_setfield(L, -2, "attr");

  lua_newtable(L);
  for (int i = 0; i < node->input_count && !node->given; i++) {
    if (node->inputs[i])
      push_table_for(L, tables, node->inputs[i]);
    else
      lua_pushboolean(L, false);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, "inputs");
}

static int describe(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  nlua_call call = nlua_begin_recorded(L, "export");
  lua_newtable(L);
  int tables = lua_gettop(L);
  lua_newtable(L);
  for (int i = 1; lua_rawgeti(L, 1, i) != LUA_TNIL; i++) {
    push_table_for(L, tables, nlua_node(&call, lua_gettop(L)));
    lua_rawseti(L, tables + 1, i);
    lua_settop(L, tables + 1);
  }
  int64_t index = call.r->count;
  for (const nl_node *node = call.r->newest; node; node = node->previous, index--) {
    lua_settop(L, tables + 1);
    if (lua_rawgetp(L, tables, node) == LUA_TNIL) continue; /* nothing that is wanted reads it */
    nlua_set_integer(L, "index", index);
    describe_node(L, tables, node);
  }
  lua_settop(L, tables + 1);
  return 1;
}

static int is_computed(lua_State *L) {
  const nlua_tensor *tensor = nlua_check_userdata(L, 1);
  lua_pushboolean(L, !tensor->node || tensor->node->value.storage);
  return 1;
}

static int storage(lua_State *L) {
  lua_pushlightuserdata(L, nlua_check_userdata(L, 1)->value.storage);
  return 1;
}

int luaopen_onnx_core(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"describe", describe}, {"isComputed", is_computed}, {"storage", storage}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
