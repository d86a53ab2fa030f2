/* The nnlua program. What it does with its arguments is in lua/nnlua/main.lua; the module "nnlua.core" gives that the
 * few things that Lua cannot do, and lua/nnlua/core.d.lua describes them. */
#include "backend/kernels.h"
#include "base/pool.h"
#include "cli/editor.h"
#include "cli/interrupt.h"
#include "dist/comm.h"
#include "dist/cores.h"
#include "dist/job.h"
#include "lua/search.h"
#include "lua/state.h"
#include <lauxlib.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int choose_kernels(lua_State *L) {
  nl_error err;
  if (nl_kernels_choose(luaL_optstring(L, 1, NULL), &err) == NL_OK) return 0;
  lua_pushstring(L, err.text);
  return 1;
}

static int choose_convolution(lua_State *L) {
  nl_error err;
  if (nl_conv_algorithm_choose(luaL_optstring(L, 1, NULL), &err) == NL_OK) return 0;
  lua_pushstring(L, err.text);
  return 1;
}

static int set_threads(lua_State *L) {
  lua_Integer count = luaL_optinteger(L, 1, 0);
  luaL_argcheck(L, 0 <= count && count <= NL_MAX_THREADS, 1, "out of range");
  nl_error err;
  if (nl_share_cores((int)count, &err) == NL_OK) return 0;
  lua_pushstring(L, err.text);
  return 1;
}

static int end_job(lua_State *L) { nl_job_end((int)luaL_checkinteger(L, 1)); }

static int open_core(lua_State *L) {
  static const luaL_Reg functions[] = {{"exit", end_job},
                                       {"chooseConvolution", choose_convolution},
                                       {"chooseKernels", choose_kernels},
                                       {"setThreads", set_threads},
                                       {"editor", nlua_new_editor},
                                       {NULL, NULL}};
  luaL_newlib(L, functions);
  luaL_setfuncs(L, nlua_interrupt_functions, 0);
  lua_pushliteral(L, NNLUA_VERSION);
  lua_setfield(L, -2, "version");
  lua_pushstring(L, nl_job_library());
  lua_setfield(L, -2, "mpi");
  lua_pushstring(L, nlua_home());
  lua_setfield(L, -2, "home");
  lua_pushinteger(L, NL_MAX_THREADS);
  lua_setfield(L, -2, "maxThreads");
  lua_pushboolean(L, isatty(STDIN_FILENO));
  lua_setfield(L, -2, "readsTerminal");
  return 1;
}

/* start(argv) -> what went wrong, or nil */
static int start(lua_State *L) {
  char **argv = lua_touserdata(L, 1);
  nlua_open_standard_libraries(L);
  nlua_open(L);
  nlua_provide_globals(L);
  luaL_requiref(L, "nnlua.core", open_core, false);

  lua_getglobal(L, "require");
  lua_pushliteral(L, "nnlua.main");
  lua_call(L, 1, 1);
  lua_newtable(L);
  for (int i = 0; argv[i]; i++) {
    lua_pushstring(L, argv[i]);
    lua_rawseti(L, -2, i);
  }
  lua_call(L, 1, 1);
  return 1;
}

static bool complain(const char *message) {
  if (!message) message = "unknown error";
  if (nl_comm_size(nl_world()) > 1) nl_job_fail(message, EXIT_FAILURE);
  fflush(stdout);
  fprintf(stderr, "nnlua: %s\n", message);
  return false;
}

static bool run(char **argv) {
  nl_error err;
  if (nl_job_start(&err) != NL_OK) return complain(err.text);
  lua_State *L = luaL_newstate();
  if (!L) return complain("not enough memory");
  lua_pushcfunction(L, start);
  lua_pushlightuserdata(L, argv);
  bool succeeded = (lua_pcall(L, 1, 1, 0) == LUA_OK && lua_isnil(L, -1)) || complain(lua_tostring(L, -1));
  lua_close(L);
  if (fflush(stdout) != 0 || ferror(stdout)) return complain("cannot write to standard output");
  return succeeded;
}

int main(int argc, char **argv) {
  (void)argc;
  nlua_prepare_interrupts();
  return run(argv) ? EXIT_SUCCESS : EXIT_FAILURE;
}
