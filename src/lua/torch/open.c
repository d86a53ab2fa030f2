#include "lua/torch/parts.h"

static int new_table(lua_State *L, int parent, const char *name) {
  lua_newtable(L);
  lua_pushvalue(L, -1);
  lua_setfield(L, parent, name);
  return lua_gettop(L);
}

int luaopen_torch_core(lua_State *L) {
  lua_newtable(L);
  int core = lua_gettop(L);
  int functions = new_table(L, core, "functions"), methods = new_table(L, core, "methods");
  nlua_push_tensor_metatable(L);
  int metatable = lua_gettop(L);

  nlua_add_construct(L, functions, methods);
  nlua_add_inspect(L, functions, methods);
  nlua_add_views(L, functions, methods);
  nlua_add_maths(L, functions, methods);
  nlua_add_random(L, functions, methods);
  nlua_add_system(L, functions);
  nlua_add_indexing(L, metatable, methods);
  lua_setfield(L, core, "metatable");
  luaL_newmetatable(L, NLUA_SIZES);
  lua_setfield(L, core, "sizes");
  lua_settop(L, core);
  return 1;
}
