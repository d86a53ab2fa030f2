#include "lua/nn/parts.h"

int luaopen_nn_core(lua_State *L) {
  lua_newtable(L);
  luaL_setfuncs(L, nlua_module_functions, 0);
  luaL_setfuncs(L, nlua_foreign_functions, 0);
  luaL_setfuncs(L, nlua_parameter_functions, 0);
  luaL_setfuncs(L, nlua_layer_functions, 0);
  luaL_setfuncs(L, nlua_anomaly_functions, 0);
  return 1;
}
