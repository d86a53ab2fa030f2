/* The module "train.core", described in lua/train/core.d.lua. */
#include "lua/tensor.h"
#include <lauxlib.h>

static int count_writes(lua_State *L) {
  const nl_storage *storage = nlua_check_userdata(L, 1)->value.storage;
  lua_pushinteger(L, storage ? (lua_Integer)storage->version : 0);
  return 1;
}

int luaopen_train_core(lua_State *L) {
  static const luaL_Reg functions[] = {{"writes", count_writes}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
