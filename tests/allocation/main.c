/* Runs the Lua script that it is given, with the module "failing". Errors are printed, and the status is then 1. */
#include "embed/nnlua.h"
#include "failing.h"
#include <lauxlib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
/* libzip itself leaks when memory runs out while it opens a deflated entry. What the dynamic loader keeps is ignored
 * only if it calls the sanitizer's malloc directly, and here ours lies between. */
const char *__lsan_default_suppressions(void);
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void) {
  return "leak:libzip.so\nleak:ld-linux";
}
#endif

/* call(kinds, first, last, fn) -> the count of requests, and what pcall(fn) gives */
static int call(lua_State *L) {
  lua_settop(L, 4);
  failing_start((int)luaL_checkinteger(L, 1), luaL_checkinteger(L, 2), luaL_checkinteger(L, 3));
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

static bool exchange_values(nnlua_state *state, double *sum, nnlua_error *err) {
  static float elements[] = {1, 2, 3};
  nnlua_tensor *wrapped = nnlua_tensor_wrap(elements, NNLUA_FLOAT, 1, (int64_t[]){3}, NULL, NULL, NULL, err);
  nnlua_tensor *zeros = wrapped ? nnlua_tensor_new(NNLUA_FLOAT, 1, (int64_t[]){3}, err) : NULL;
  bool given = zeros && nnlua_set_tensor(state, "x", wrapped, err) && nnlua_set_tensor(state, "y", zeros, err) &&
               nnlua_set_string(state, "name", "four", err) && nnlua_run(state, "y:add(x):cumprod()", err);
  nnlua_tensor *result = given ? nnlua_get_tensor(state, "y * #name", err) : NULL;
  char *name = result ? nnlua_get_string(state, "name", err) : NULL;
  if (name) *sum = ((float *)result->data)[2] + (double)strlen(name);
  bool succeeded = name != NULL;
  free(name);
  nnlua_tensor_free(result);
  nnlua_tensor_free(zeros);
  nnlua_tensor_free(wrapped);
  return succeeded;
}

/* embed() -> a number that a new state has computed. A state that failed is asked again, with no failures. */
static int embed(lua_State *L) {
  nnlua_error err, second;
  double sum = 0;
  nnlua_state *state = nnlua_new(&err);
  bool succeeded = state && exchange_values(state, &sum, &err);
  if (!succeeded) failing_stop();
  bool usable = !state || succeeded || exchange_values(state, &sum, &second);
  nnlua_close(state);
  if (!usable) return luaL_error(L, "the state is broken: %s", second.text);
  if (!succeeded) return luaL_error(L, "%s", err.text);
  lua_pushnumber(L, sum);
  return 1;
}

static int open_failing(lua_State *L) {
  luaL_newlib(L, ((luaL_Reg[]){{"call", call}, {"setThreads", set_threads}, {"embed", embed}, {NULL, NULL}}));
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
