/* The Lua module "runtime.core", described in lua/runtime/core.d.lua. */
#include "dist/job.h"
#include "lua/binding.h"
#include "lua/search.h"
#include "lua/state.h"

static int provide_globals(lua_State *L) {
  nlua_provide_globals(L);
  return 0;
}

static int start_mpi(lua_State *L) {
  nl_error err;
  nlua_check(L, nl_job_join(&err), &err);
  return 0;
}

static int search_path(lua_State *L) {
  nlua_push_module_file(L, luaL_checkstring(L, 1), luaL_checkstring(L, 2));
  return 1;
}

int luaopen_runtime_core(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"provideGlobals", provide_globals}, {"startMPI", start_mpi}, {"searchPath", search_path}, {NULL, NULL}};
  luaL_newlib(L, functions);
  lua_pushliteral(L, NNLUA_VERSION);
  lua_setfield(L, -2, "version");
  lua_pushstring(L, nlua_home());
  lua_setfield(L, -2, "home");
  return 1;
}
