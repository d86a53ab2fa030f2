#include "lua/state.h"

#include "cores.h"
#include <lauxlib.h>
#include <string.h>

#define DECLARE(name) int luaopen_##name##_core(lua_State *L);
#define LIST(name) {#name ".core", luaopen_##name##_core},
NLUA_EACH_CORE(DECLARE)
static const luaL_Reg cores[] = {NLUA_EACH_CORE(LIST){NULL, NULL}};

static const char *const libraries[] = {"torch", "nn", "optim", "image", "data", "dist", "train", NULL};

const char *nlua_home(void) { return NNLUA_HOME; }

void nlua_open(lua_State *L) {
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  luaL_setfuncs(L, cores, 0);
  lua_pop(L, 1);

  const char *home = nlua_home();
  lua_getglobal(L, "package");
  lua_pushfstring(L, "%s/lua/?.lua;%s/lua/?/init.lua;%s/?.lua;%s/?/init.lua;", home, home, home, home);
  lua_getfield(L, -2, "path");
  lua_concat(L, 2);
  lua_setfield(L, -2, "path");
  lua_pushliteral(L, NNLUA_MODULES "/?.so;");
  lua_getfield(L, -2, "cpath");
  lua_concat(L, 2);
  lua_setfield(L, -2, "cpath");
  lua_pop(L, 1);
}

static int load_missing_global(lua_State *L) {
  if (lua_type(L, 2) != LUA_TSTRING) return 0;
  for (const char *const *name = libraries; *name; name++) {
    if (strcmp(*name, lua_tostring(L, 2)) != 0) continue;
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushvalue(L, 2);
    lua_call(L, 1, 1);
    lua_pushvalue(L, -1);
    lua_setglobal(L, *name);
    return 1;
  }
  return 0;
}

void nlua_provide_globals(lua_State *L) {
  lua_pushglobaltable(L);
  lua_createtable(L, 0, 1);
  lua_getglobal(L, "require");
  lua_pushcclosure(L, load_missing_global, 1);
  lua_setfield(L, -2, "__index");
  lua_setmetatable(L, -2);
  lua_pop(L, 1);
}
