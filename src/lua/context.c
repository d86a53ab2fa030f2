#include "lua/context.h"

#include "base/arith.h"
#include "base/memory.h"
#include "lua/fields.h"
#include "lua/stack.h"
#include "lua/state.h"
#include <stdlib.h>
#include <string.h>

/* Charging in lumps keeps a loop over middling tensors from running a whole collection for each. */
enum { CHARGE_LUMP = 16 << 20 };

static const char context_key = 0;

static void collect(void *context) { lua_gc(((nlua_context *)context)->main, LUA_GCCOLLECT); }

static int forget_context(lua_State *L) {
  ((nlua_context *)lua_touserdata(L, 1))->main = NULL;
  nl_memory_set_reclaimer(NULL, NULL);
  return 0;
}

static nlua_context *new_context(lua_State *L) {
  nlua_context *context = lua_newuserdatauv(L, sizeof *context, 0);
  lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
  *context = (nlua_context){.main = lua_tothread(L, -1)};
  lua_pop(L, 1);
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, forget_context);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &context_key);
  return context;
}

nlua_context *nlua_context_of(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &context_key);
  nlua_context *context = lua_touserdata(L, -1);
  lua_pop(L, 1);
  if (!context) context = new_context(L);
  if (context->main) nl_memory_set_reclaimer(collect, context);
  if (context->trace) nl_current_trace = context->trace;
  if (context->watch) nl_current_watch = context->watch;
  return context;
}

void nlua_detach_thread(void) {
  nl_memory_set_reclaimer(NULL, NULL);
  nl_current_trace = NULL;
  nl_current_watch = NULL;
}

nl_rng *nlua_rng(lua_State *L) { return &nlua_context_of(L)->rng; }

void nlua_charge(lua_State *L, size_t bytes) {
  nlua_context *context = nlua_context_of(L);
  context->uncharged += bytes;
  if (context->uncharged < CHARGE_LUMP || lua_gc(L, LUA_GCISRUNNING) != 1) return;
  int kilobytes = (int)nl_min((int64_t)(context->uncharged >> 10), 1 << 20);
  context->uncharged = 0;
  lua_gc(L, LUA_GCSTEP, kilobytes);
}

#if LUA_VERSION_RELEASE_NUM < 50404
#error "Lua 5.4.4 is the first whose lua_gc refuses to run inside a finalizer, and says so"
#endif

bool nlua_in_finalizer(lua_State *L) { return lua_gc(L, LUA_GCISRUNNING) < 0; }

void nlua_refuse_in_finalizer(lua_State *L, const char *what) {
  if (nlua_in_finalizer(L)) nlua_raise(L, "a finalizer cannot %s", what);
}

void nlua_push_metatable(lua_State *L, const char *name, const luaL_Reg *metamethods) {
  if (luaL_getmetatable(L, name) != LUA_TNIL) return;
  lua_pop(L, 1);
  lua_newtable(L);
  luaL_setfuncs(L, metamethods, 0);
  nlua_set_text(L, "__name", name);
  nlua_set_text(L, "__metatable", name);
  lua_pushvalue(L, -1);
  lua_setfield(L, LUA_REGISTRYINDEX, name);
}

static int free_pass(lua_State *L) {
  nlua_pass *pass = luaL_checkudata(L, 1, NLUA_PASS);
  nl_pass_free(&pass->core);
  pass->freed = true;
  return 0;
}

nlua_pass *nlua_push_pass(lua_State *L) {
  nlua_pass *pass = lua_newuserdatauv(L, sizeof *pass, 1);
  *pass = (nlua_pass){0};
  nlua_push_metatable(L, NLUA_PASS, (luaL_Reg[]){{"__gc", free_pass}, {"__close", free_pass}, {NULL, NULL}});
  lua_setmetatable(L, -2);
  return pass;
}

static bool is_users_code(const lua_Debug *frame) {
  const char *home = nlua_home();
  size_t length = strlen(home);
  bool in_library = frame->source[0] == '@' && strncmp(frame->source + 1, home, length) == 0 &&
                    strncmp(frame->source + 1 + length, "/lua/", 5) == 0;
  return frame->currentline > 0 && !in_library;
}

static int users_level(lua_State *L) {
  lua_Debug frame;
  for (int level = 1; lua_getstack(L, level, &frame); level++)
    if (lua_getinfo(L, "Sl", &frame) && is_users_code(&frame)) return level;
  return 1;
}

void nlua_raise(lua_State *L, const char *format, ...) {
  nlua_check_stack(L, 4, NULL);
  luaL_where(L, users_level(L));
  va_list arguments;
  va_start(arguments, format);
  lua_pushvfstring(L, format, arguments);
  va_end(arguments);
  lua_concat(L, 2);
  lua_error(L);
  abort(); /* lua_error never returns, but does not say so */
}

void nlua_check(lua_State *L, nl_status status, const nl_error *err) {
  if (status != NL_OK) nlua_raise(L, "%s", err->text);
}

int nlua_push_failure(lua_State *L, nl_status status, const nl_error *err) {
  if (status == NL_NO_MEMORY) nlua_check(L, status, err);
  luaL_pushfail(L);
  lua_pushstring(L, err->text);
  return 2;
}
