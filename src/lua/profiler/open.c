/* The trace userdata, which collects this state's kernel calls from `start` until it is closed. */
#include "base/trace.h"
#include "lua/context.h"
#include "lua/fields.h"

static const char TRACE[] = "profiler.Trace";

static nl_trace *stop_tracing(lua_State *L) {
  nl_trace *trace = luaL_checkudata(L, 1, TRACE);
  nlua_context *context = nlua_context_of(L);
  if (context->trace == trace) context->trace = NULL;
  if (nl_current_trace == trace) nl_current_trace = NULL;
  return trace;
}

static int close_trace(lua_State *L) {
  nl_trace_free(stop_tracing(L));
  return 0;
}

static int start(lua_State *L) {
  nlua_refuse_in_finalizer(L, "start the profiler"); /* what is made while a state closes is never finalized */
  nlua_context *context = nlua_context_of(L);
  nl_trace *trace = lua_newuserdatauv(L, sizeof *trace, 0);
  *trace = (nl_trace){0};
  luaL_setmetatable(L, TRACE);
  nl_current_trace = context->trace = trace;
  return 1;
}

static void push_event(lua_State *L, nl_trace_event event) {
  lua_createtable(L, 0, 8);
  nlua_set_text(L, "name", event.name);
  nlua_set_text(L, "fused", event.fused);
  nlua_set_text(L, "shapes", event.shapes);
  nlua_set_integer(L, "start", event.start);
  nlua_set_integer(L, "finish", event.end);
  nlua_set_integer(L, "flops", (lua_Integer)event.flops);
  nlua_set_integer(L, "bytes", (lua_Integer)event.bytes);
}

/* (trace) -> its events, and the count of those that it had no room for */
static int stop(lua_State *L) {
  const nl_trace *trace = stop_tracing(L);
  lua_createtable(L, (int)trace->count, 0);
  for (int64_t i = 0; i < trace->count; i++) {
    push_event(L, trace->events[i]);
    lua_rawseti(L, -2, i + 1);
  }
  lua_pushinteger(L, trace->dropped);
  return 2;
}

static int now(lua_State *L) {
  lua_pushinteger(L, nl_trace_clock());
  return 1;
}

int luaopen_profiler_core(lua_State *L) {
  static const luaL_Reg methods[] = {{"__gc", close_trace}, {"__close", close_trace}, {NULL, NULL}};
  static const luaL_Reg functions[] = {{"start", start}, {"stop", stop}, {"now", now}, {NULL, NULL}};
  luaL_newmetatable(L, TRACE);
  luaL_setfuncs(L, methods, 0);
  luaL_newlib(L, functions);
  return 1;
}
