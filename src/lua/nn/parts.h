/* parts.h: the parts of nn.core. */
#ifndef NLUA_NN_PARTS_H
#define NLUA_NN_PARTS_H
#include "lua/call.h"

extern const luaL_Reg nlua_module_functions[], nlua_foreign_functions[], nlua_parameter_functions[],
    nlua_layer_functions[], nlua_anomaly_functions[];

/* Pushes item `i` of the array at `index`, which must be a tensor, and returns its stack index. */
static inline int nlua_push_listed_tensor(lua_State *L, int index, int i) {
  lua_rawgeti(L, index, i);
  if (!nlua_is_tensor(L, -1)) nlua_raise(L, "expected a tensor, but got a %s", luaL_typename(L, -1));
  return lua_gettop(L);
}

/* Calls the function below its arguments, and turns its error into a status: none may unwind the core. */
nl_status nlua_call_from_core(lua_State *L, int arguments, const char *prefix, nl_error *err);

/* Pushes `count` zeroed tensor views, which borrow and so need no release. */
nl_tensor *nlua_push_views(lua_State *L, int count);

#endif
