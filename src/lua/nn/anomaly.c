/* The watch for anomalies, as Lua sees it; nn/anomaly.lua turns what it finds into a report. */
#include "graph/anomaly.h"
#include "lua/fields.h"
#include "lua/nn/parts.h"

static const char WATCH[] = "nn.Watch";

static int close_watch(lua_State *L) {
  nlua_context *context = nlua_context_of(L);
  const nl_watch *closing = luaL_checkudata(L, 1, WATCH);
  if (context->watch == closing) context->watch = NULL;
  if (nl_current_watch == closing) nl_current_watch = NULL;
  return 0;
}

/* watch(locate): looks for anomalies in this state, or without `locate` stops. Each op calls it for a positive number
 * that stands for the place in the program. */
static int watch(lua_State *L) {
  nlua_refuse_in_finalizer(L, "start or stop the search for anomalies");
  lua_settop(L, 1);
  nlua_context *context = nlua_context_of(L);
  nl_current_watch = context->watch = NULL;
  if (!lua_isnil(L, 1)) {
    nl_watch *fresh = lua_newuserdatauv(L, sizeof *fresh, 0);
    *fresh = (nl_watch){0};
    nlua_push_metatable(L, WATCH, (luaL_Reg[]){{"__gc", close_watch}, {NULL, NULL}});
    lua_setmetatable(L, -2);
    lua_rawsetp(L, LUA_REGISTRYINDEX, WATCH);
    nl_current_watch = context->watch = fresh;
  }
  lua_setfield(L, LUA_REGISTRYINDEX, NLUA_LOCATE);
  return 0;
}

static void push_census(lua_State *L, const nl_census *census) {
  lua_newtable(L);
  nlua_set_integer(L, "nans", census->nans);
  nlua_set_integer(L, "infinities", census->infinities);
  nlua_set_integer(L, "first", census->first);
  nlua_set_number(L, "least", census->least);
  nlua_set_number(L, "greatest", census->greatest);
  nlua_set_list(L, "size", census->shape.size, census->shape.rank);
}

/* anomaly() -> what has reached a result of the latest pass, or nothing */
static int anomaly(lua_State *L) {
  const nl_watch *own = nlua_context_of(L)->watch;
  if (!own || !own->found.op) return 0;
  nl_anomaly found = own->found;
  lua_newtable(L);
  nlua_set_text(L, "label", found.label);
  nlua_set_text(L, "op", found.op);
  nlua_set_integer(L, "place", found.place);
  push_census(L, &found.result);
  lua_setfield(L, -2, "result");
  for (int i = 0; i < found.operand_count; i++) {
    push_census(L, &found.operands[i]);
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

const luaL_Reg nlua_anomaly_functions[] = {{"watch", watch}, {"anomaly", anomaly}, {NULL, NULL}};
