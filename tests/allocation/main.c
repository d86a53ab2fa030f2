/* Runs the Lua script that it is given, with the module "failing". Errors are printed, and the status is then 1. */
#include "embed/nnlua.h"
#include "failing.h"
#include "forks.h"
#include "host.h"
#include "twin.h"
#include <lauxlib.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __SANITIZE_ADDRESS__
/* libzip itself leaks when memory runs out while it opens a deflated entry. What the dynamic loader keeps is ignored
 * only if it calls the sanitizer's malloc directly, and here ours lies between. */
const char *__lsan_default_suppressions(void);
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void) {
  return "leak:libzip.so\nleak:ld-linux";
}
const char *__lsan_default_options(void);
__attribute__((visibility("default"))) const char *__lsan_default_options(void) { return "print_suppressions=0"; }
#endif

/* start(kinds, first, last) */
static int start(lua_State *L) {
  failing_start((int)luaL_checkinteger(L, 1), luaL_checkinteger(L, 2), luaL_checkinteger(L, 3));
  return 0;
}

/* call(kinds, first, last, fn) -> the count of requests, and what pcall(fn) gives */
static int call(lua_State *L) {
  lua_settop(L, 4);
  start(L);
  int status = lua_pcall(L, 0, 1, 0);
  lua_pushinteger(L, failing_stop());
  lua_pushboolean(L, status == LUA_OK);
  lua_pushvalue(L, 4);
  return 3;
}

static int set_threads(lua_State *L) {
  nnlua_set_threads((int)luaL_checkinteger(L, 1));
  return 0;
}

static int open_failing(lua_State *L) {
  luaL_newlib(L, ((luaL_Reg[]){{"start", start}, {"call", call}, {"setThreads", set_threads}, {NULL, NULL}}));
  add_forks(L);
  add_host(L);
  add_twin(L);
  return 1;
}

int main(int argc, char **argv) {
  nnlua_error err = {"usage: allocation_test SCRIPT [ARGUMENTS]"};
  nnlua_set_threads(1);
  nnlua_state *L = argc > 1 ? nnlua_new(&err) : NULL;
  if (L) luaL_requiref(L, "failing", open_failing, false);
  bool succeeded = L && nnlua_run_file(L, argv[1], (const char *const *)argv + 2, &err);
  if (!succeeded) (void)fprintf(stderr, "%s\n", err.text);
  nnlua_close(L);
  return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
