/* x[i], x[{i, {from, to}, {}}] and x[tensor], read and written. */
#include "lua/torch/parts.h"

static int64_t check_index(lua_State *L, int index, const nl_shape *shape, int dim) {
  int is_integer;
  lua_Integer place = lua_tointegerx(L, index, &is_integer), size = shape->size[dim];
  if (!is_integer || place == 0 || place > size || place < -size)
    nlua_raise(L, "index %s is outside 1 to %I, in dimension %d of size %s", luaL_tolstring(L, index, NULL), size,
               dim + 1, nl_shape_text(*shape).text);
  return place > 0 ? place - 1 : place + size;
}

/* Finds the element that the key names, if it is just one and the tensor is an ordinary one. */
static bool find_element(lua_State *L, nl_tensor *element) {
  nl_shape shape = nlua_shape_at(L, 1);
  bool listed = lua_istable(L, 2);
  if (nlua_is_tracked(L, 1) || (lua_Unsigned)shape.rank != (listed ? lua_rawlen(L, 2) : 1)) return false;
  int64_t places[NL_MAX_RANK];
  for (int d = 0; d < shape.rank; d++) {
    if (listed)
      lua_rawgeti(L, 2, d + 1);
    else
      lua_pushvalue(L, 2);
    bool is_number = lua_type(L, -1) == LUA_TNUMBER;
    if (is_number) places[d] = check_index(L, -1, &shape, d);
    lua_pop(L, 1);
    if (!is_number) return false;
  }
  *element = *nlua_check_tensor(L, 1);
  for (int d = 0; d < shape.rank; d++) element->offset += places[d] * element->stride[d];
  element->shape.rank = 0;
  return true;
}

/* Applies the range on top of the stack: {}, {only} or {from, to}. */
static nl_node *narrow_to_range(nlua_call *c, nl_node *x, const nl_shape *shape, int dim) {
  lua_State *L = c->L;
  if (lua_rawlen(L, -1) == 0) return x;
  lua_rawgeti(L, -1, 1);
  if (lua_rawgeti(L, -2, 2) == LUA_TNIL) lua_copy(L, -2, -1);
  int64_t from = check_index(L, -2, shape, dim), to = check_index(L, -1, shape, dim);
  lua_pop(L, 2);
  return nl_narrow(c->r, x, dim, from, to - from + 1);
}

static int push_view(lua_State *L) {
  nlua_call c = nlua_begin(L, "indexing");
  nl_node *x = nlua_node(&c, 1);
  nl_shape shape = x->shape;
  lua_Integer count = lua_istable(L, 2) ? (lua_Integer)lua_rawlen(L, 2) : 1;
  if (count > shape.rank) nlua_raise(L, "too many indices (%I) for size %s", count, nl_shape_text(shape).text);
  for (int d = (int)count - 1; d >= 0; d--, lua_pop(L, 1)) { /* from the last, so that selecting moves no other */
    if (lua_istable(L, 2))
      lua_rawgeti(L, 2, d + 1);
    else
      lua_pushvalue(L, 2);
    x = lua_istable(L, -1) ? narrow_to_range(&c, x, &shape, d) : nl_select(c.r, x, d, check_index(L, -1, &shape, d));
  }
  return nlua_push_alias(&c, x);
}

/* Calls a method with everything on the stack as its arguments. The methods are upvalue 1. */
static int call_method(lua_State *L, const char *name) {
  lua_getfield(L, lua_upvalueindex(1), name);
  lua_insert(L, 1);
  lua_call(L, lua_gettop(L) - 1, 1);
  return 1;
}

static int get(lua_State *L) {
  lua_settop(L, 2);
  if (lua_type(L, 2) == LUA_TSTRING) {
    if (lua_gettable(L, lua_upvalueindex(1)) == LUA_TTABLE) /* one for each type, as `new` needs, having no self */
      lua_getfield(L, -1, nl_dtype_name(nlua_dtype_at(L, 1)));
    return 1;
  }
  if (nlua_is_tensor(L, 2)) return call_method(L, "take");
  nl_tensor element;
  if (!find_element(L, &element)) return push_view(L);
  nlua_push_scalar(L, nl_tensor_first(&element));
  return 1;
}

static int set(lua_State *L) {
  lua_settop(L, 3);
  if (lua_type(L, 2) == LUA_TSTRING) nlua_raise(L, "a tensor has no field '%s' to set", lua_tostring(L, 2));
  if (nlua_is_tensor(L, 2)) return call_method(L, "put");
  nl_tensor element;
  if (lua_type(L, 3) == LUA_TNUMBER && find_element(L, &element)) {
    nlua_check_writable(L, 1);
    nl_tensor_set_first(&element, nlua_check_scalar(L, 3));
    return 0;
  }
  lua_pushcfunction(L, push_view);
  lua_rotate(L, 1, 2); /* value, push_view, x, key */
  lua_call(L, 2, 1);
  lua_insert(L, 1);
  return call_method(L, nlua_is_tensor(L, 2) ? "copy" : "fill");
}

void nlua_add_indexing(lua_State *L, int metatable, int methods) {
  lua_pushvalue(L, metatable);
  lua_pushvalue(L, methods);
  luaL_setfuncs(L, (luaL_Reg[]){{"__index", get}, {"__newindex", set}, {NULL, NULL}}, 1);
  lua_pop(L, 1);
}
