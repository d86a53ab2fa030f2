/* Lua states for a host program, and nnlua for a Lua that is already running. */
#include "lua/state.h"

#include "base/pool.h"
#include "dist/job.h"
#include "lua/context.h"
#include "lua/data/support.h"
#include "lua/embed/entry.h"
#include "lua/embed/tensor.h"
#include "lua/search.h"
#include <dlfcn.h>
#include <langinfo.h>
#include <locale.h>
#include <pthread.h>
#include <string.h>

const char *nnlua_version(void) { return NNLUA_VERSION; }

void nnlua_set_threads(int count) { nl_pool_set_threads(count); }

bool nnlua_start_mpi(nnlua_error *err) {
  nl_error reason;
  return nl_job_join(&reason) == NL_OK || nlua_report(err, "%s", reason.text);
}

/* Lua's C modules expect its functions among the global symbols, where they are not if the host used dlopen. */
static void publish_lua(void) {
  Dl_info lua;
  if (!dladdr(lua_ident, &lua)) return;
  (void)dlopen(lua.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
}

static void open_libraries(lua_State *L) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  luaL_checkversion(L);
  pthread_once(&once, publish_lua);
  nlua_open(L);
}

/* Here no call of ours surrounds the host's Lua, so the thread takes C's numbers and order of names for good. */
static void leave_hosts_locale(lua_State *L) {
  if (strcmp(nl_langinfo(RADIXCHAR), ".") == 0 && strcoll("B", "a") < 0) return;
  locale_t hosts = duplocale(uselocale(NULL));
  locale_t plain = hosts ? newlocale(LC_NUMERIC_MASK | LC_COLLATE_MASK, "C", hosts) : NULL;
  if (hosts && !plain) freelocale(hosts);
  if (!plain) luaL_error(L, "not enough memory");
  uselocale(plain);
}

int luaopen_nnlua(lua_State *L) {
  leave_hosts_locale(L);
  open_libraries(L);
  nlua_require(L, "nnlua.init");
  return 1;
}

/* Other states may be computing, in scratch that was sized for the budget. */
static int keep_thread_budget(lua_State *L) {
  (void)L;
  return 0;
}

static int prepare(lua_State *L) {
  nlua_open_standard_libraries(L);
  open_libraries(L);
  nlua_provide_globals(L);
  lua_getglobal(L, "os");
  lua_pushcfunction(L, nlua_leave);
  lua_setfield(L, -2, "exit");
  nlua_require(L, "torch");
  lua_pushcfunction(L, keep_thread_budget);
  lua_setfield(L, -2, "setnumthreads");
  return 0;
}

lua_State *nnlua_new(nnlua_error *err) {
  lua_State *L = luaL_newstate();
  if (L ? nlua_enter(L, prepare, NULL, false, err) : nlua_report(err, "not enough memory")) return L;
  nnlua_close(L);
  return NULL;
}

void nnlua_close(lua_State *L) {
  if (L) lua_close(L);
  nlua_detach_thread();
}

/* What a call brings into Lua, and takes out. */
typedef struct {
  const char *text; /* code, an expression, or the name of a file or a global */
  enum { NUMBER, STRING, TENSOR } kind;
  const void *given;
  double number;
  void *taken;
} exchange;

static bool enter_with(lua_State *L, lua_CFunction body, exchange *e, bool may_exit, nnlua_error *err) {
  return e->text ? nlua_enter(L, body, e, may_exit, err) : nlua_report(err, "the code or name is NULL");
}

static void push_chunk(lua_State *L, const char *code, const char *name) {
  if (luaL_loadbufferx(L, code, strlen(code), name, "t") != LUA_OK) nlua_raise_mistake(L);
}

static int run_code(lua_State *L) {
  const exchange *e = lua_touserdata(L, 1);
  push_chunk(L, e->text, e->text);
  lua_call(L, 0, 0);
  return 0;
}

bool nnlua_run(lua_State *L, const char *code, nnlua_error *err) {
  return enter_with(L, run_code, &(exchange){.text = code}, true, err);
}

static int run_file(lua_State *L) {
  const exchange *e = lua_touserdata(L, 1);
  nlua_require(L, "nnlua.script");
  lua_getfield(L, -1, "run");
  lua_pushstring(L, e->text);
  nlua_push_words(L, e->given);
  lua_call(L, 2, 0);
  return 0;
}

bool nnlua_run_file(lua_State *L, const char *name, const char *const *arguments, nnlua_error *err) {
  return enter_with(L, run_file, &(exchange){.text = name, .given = arguments}, true, err);
}

static int set_global(lua_State *L) {
  const exchange *e = lua_touserdata(L, 1);
  if (e->kind == NUMBER) lua_pushnumber(L, e->number);
  if (e->kind == STRING) lua_pushstring(L, e->given);
  if (e->kind == TENSOR) nnlua_push_tensor(L, e->given);
  lua_setglobal(L, e->text);
  return 0;
}

bool nnlua_set_number(lua_State *L, const char *name, double value, nnlua_error *err) {
  return enter_with(L, set_global, &(exchange){.text = name, .kind = NUMBER, .number = value}, false, err);
}

bool nnlua_set_string(lua_State *L, const char *name, const char *value, nnlua_error *err) {
  return enter_with(L, set_global, &(exchange){.text = name, .kind = STRING, .given = value}, false, err);
}

bool nnlua_set_tensor(lua_State *L, const char *name, const nnlua_tensor *value, nnlua_error *err) {
  return enter_with(L, set_global, &(exchange){.text = name, .kind = TENSOR, .given = value}, false, err);
}

static int evaluate(lua_State *L) {
  static const char *const kinds[] = {[NUMBER] = "number", [STRING] = "string", [TENSOR] = "tensor"};
  exchange *e = lua_touserdata(L, 1);
  push_chunk(L, lua_pushfstring(L, "return %s", e->text), e->text);
  lua_call(L, 0, 1);
  const char *found = nlua_is_tensor(L, -1) ? "tensor" : luaL_typename(L, -1);
  if (strcmp(found, kinds[e->kind]) != 0) {
    lua_pushfstring(L, "expected a %s from '%s', got %s", kinds[e->kind], e->text, found);
    return nlua_raise_mistake(L);
  }
  if (e->kind == NUMBER) e->number = lua_tonumber(L, -1);
  if (e->kind == STRING) e->taken = nlua_copy_string(L, -1);
  if (e->kind == TENSOR) e->taken = nlua_new_handle(L, -1);
  return 0;
}

bool nnlua_get_number(lua_State *L, const char *expression, double *value, nnlua_error *err) {
  exchange e = {.text = expression, .kind = NUMBER};
  if (!enter_with(L, evaluate, &e, false, err)) return false;
  if (value) *value = e.number;
  return true;
}

char *nnlua_get_string(lua_State *L, const char *expression, nnlua_error *err) {
  exchange e = {.text = expression, .kind = STRING};
  return enter_with(L, evaluate, &e, false, err) ? e.taken : NULL;
}

nnlua_tensor *nnlua_get_tensor(lua_State *L, const char *expression, nnlua_error *err) {
  exchange e = {.text = expression, .kind = TENSOR};
  return enter_with(L, evaluate, &e, false, err) ? e.taken : NULL;
}
