/* Questions about a tensor. Only `item` needs a handle's value. */
#include "graph/alias.h"
#include "lua/torch/parts.h"

static nl_tensor layout_at(lua_State *L, int index) {
  const nlua_tensor *tensor = nlua_check_userdata(L, index);
  if (!tensor->node) return tensor->value;
  if (!tensor->pass->core.finished) return nl_apparent_layout(tensor->node);
  return nl_tensor_dense_view(&(nl_tensor){0}, tensor->node->shape, NL_CONTIGUOUS); /* as reading it will give */
}

static int push_one_or_all(lua_State *L, const int64_t *numbers, int rank) {
  if (!lua_isnoneornil(L, 2)) {
    lua_pushinteger(L, numbers[nlua_check_dim(L, 2, rank)]);
    return 1;
  }
  lua_createtable(L, rank, 0);
  for (int d = 0; d < rank; d++) {
    lua_pushinteger(L, numbers[d]);
    lua_rawseti(L, -2, d + 1);
  }
  luaL_setmetatable(L, NLUA_SIZES);
  return 1;
}

static int size(lua_State *L) {
  nl_shape shape = nlua_shape_at(L, 1);
  return push_one_or_all(L, shape.size, shape.rank);
}

static int stride(lua_State *L) {
  nl_tensor layout = layout_at(L, 1);
  return push_one_or_all(L, layout.stride, layout.shape.rank);
}

static int dim(lua_State *L) {
  lua_pushinteger(L, nlua_shape_at(L, 1).rank);
  return 1;
}

static int element_count(lua_State *L) {
  lua_pushinteger(L, nl_shape_count(nlua_shape_at(L, 1)));
  return 1;
}

static int storage_offset(lua_State *L) {
  lua_pushinteger(L, layout_at(L, 1).offset + 1);
  return 1;
}

static int dtype(lua_State *L) {
  lua_pushstring(L, nl_dtype_name(nlua_dtype_at(L, 1)));
  return 1;
}

static int is_contiguous(lua_State *L) {
  nl_tensor layout = layout_at(L, 1);
  lua_pushboolean(L, nl_tensor_has_layout(&layout, NL_CONTIGUOUS));
  return 1;
}

static int is_set_to(lua_State *L) {
  const nlua_tensor *a = nlua_check_userdata(L, 1), *b = nlua_check_userdata(L, 2);
  lua_pushboolean(L, a->node || b->node ? a->node == b->node : nl_tensor_same_view(&a->value, &b->value));
  return 1;
}

static int item(lua_State *L) {
  nl_shape shape = nlua_shape_at(L, 1);
  if (nl_shape_count(shape) != 1)
    nlua_raise(L, "item: a tensor of size %s is not one number", nl_shape_text(shape).text);
  nlua_push_scalar(L, nl_tensor_first(nlua_check_tensor(L, 1)));
  return 1;
}

static int is_tensor(lua_State *L) {
  lua_pushboolean(L, nlua_is_tensor(L, 1));
  return 1;
}

void nlua_add_inspect(lua_State *L, int functions, int methods) {
  static const luaL_Reg list[] = {{"size", size},
                                  {"stride", stride},
                                  {"dim", dim},
                                  {"nElement", element_count},
                                  {"storageOffset", storage_offset},
                                  {"dtype", dtype},
                                  {"isContiguous", is_contiguous},
                                  {"isSetTo", is_set_to},
                                  {"item", item},
                                  {NULL, NULL}};
  nlua_register(L, methods, list);
  nlua_register(L, functions, (luaL_Reg[]){{"isTensor", is_tensor}, {NULL, NULL}});
}
