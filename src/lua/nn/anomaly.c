/* The watch for anomalies, as Lua sees it; nn/anomaly.lua turns what it finds into a report. */
#include "graph/anomaly.h"
#include "lua/nn/parts.h"

static const char WATCH[] = "nn.Watch";

static int close_watch(lua_State *L) {
  if (nl_current_watch == luaL_checkudata(L, 1, WATCH)) nl_current_watch = NULL;
  return 0;
}

/* watch(locate): looks for anomalies on this thread, or without `locate` stops. Each op calls it for a positive number
 * that stands for the place in the program. */
static int watch(lua_State *L) {
  lua_settop(L, 1);
  nl_current_watch = NULL;
  if (!lua_isnil(L, 1)) {
    nl_watch *fresh = lua_newuserdatauv(L, sizeof *fresh, 0);
    *fresh = (nl_watch){0};
    if (luaL_newmetatable(L, WATCH)) luaL_setfuncs(L, (luaL_Reg[]){{"__gc", close_watch}, {NULL, NULL}}, 0);
    lua_setmetatable(L, -2);
    lua_rawsetp(L, LUA_REGISTRYINDEX, WATCH);
    nl_current_watch = fresh;
  }
  lua_setfield(L, LUA_REGISTRYINDEX, NLUA_LOCATE);
  return 0;
}

static void set_integer(lua_State *L, const char *name, lua_Integer value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, name);
}

static void push_census(lua_State *L, const nl_census *census) {
  lua_newtable(L);
  set_integer(L, "nans", census->nans);
  set_integer(L, "infinities", census->infinities);
  set_integer(L, "first", census->first);
  lua_pushnumber(L, census->least);
  lua_setfield(L, -2, "least");
  lua_pushnumber(L, census->greatest);
  lua_setfield(L, -2, "greatest");
  lua_newtable(L);
  for (int d = 0; d < census->shape.rank; d++) {
    lua_pushinteger(L, census->shape.size[d]);
    lua_rawseti(L, -2, d + 1);
  }
  lua_setfield(L, -2, "size");
}

/* anomaly() -> what has reached a result of the latest pass, or nothing */
static int anomaly(lua_State *L) {
  if (!nl_current_watch || !nl_current_watch->found.op) return 0;
  nl_anomaly found = nl_current_watch->found;
  lua_newtable(L);
  lua_pushstring(L, found.label);
  lua_setfield(L, -2, "label");
  lua_pushstring(L, found.op);
  lua_setfield(L, -2, "op");
  set_integer(L, "place", found.place);
  push_census(L, &found.result);
  lua_setfield(L, -2, "result");
  for (int i = 0; i < found.operand_count; i++) {
    push_census(L, &found.operands[i]);
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

const luaL_Reg nlua_anomaly_functions[] = {{"watch", watch}, {"anomaly", anomaly}, {NULL, NULL}};
