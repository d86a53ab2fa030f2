#include "cli/interrupt.h"

#include "graph/run.h"
#include <lauxlib.h>
#include <signal.h>
#include <unistd.h>

static lua_State *interruptible;
static atomic_bool requested; /* whichever sees it first clears it: the hook, or a record between two kernels */
static atomic_int presses, fatal_press = 2;

static void raise_interruption(lua_State *L, lua_Debug *unused) {
  (void)unused;
  lua_sethook(L, NULL, 0, 0);
  if (atomic_exchange(&requested, false)) luaL_error(L, "interrupted!");
}

/* Setting a hook is the one thing that a signal handler may do to a Lua state. */
static void request_interruption(int signal_number) {
  static const char warning[] = "\nStill busy. One more Ctrl-C ends nnlua.\n";
  requested = true;
  lua_sethook(interruptible, raise_interruption, LUA_MASKCALL | LUA_MASKRET | LUA_MASKCOUNT, 1);
  if (++presses + 1 < fatal_press) return;
  (void)signal(signal_number, SIG_DFL);
  if (presses > 1) (void)!write(STDERR_FILENO, warning, sizeof warning - 1);
}

static void ignore(int signal_number) { (void)signal_number; } /* SIG_IGN would pass on to child processes */

int nlua_protect_state(lua_State *L) {
  (void)L;
  sigaction(SIGINT, &(struct sigaction){.sa_handler = ignore}, NULL);
  fatal_press = 3;
  return 0;
}

int nlua_call_interruptibly(lua_State *L) {
  luaL_checktype(L, 1, LUA_TFUNCTION);
  luaL_checkany(L, 2);
  lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
  interruptible = lua_tothread(L, -1);
  lua_pop(L, 1);
  nl_interrupt_flag = &requested;
  presses = 0;

  struct sigaction interrupt = {.sa_handler = request_interruption}, previous;
  sigaction(SIGINT, &interrupt, &previous);
  int status = lua_pcall(L, lua_gettop(L) - 2, LUA_MULTRET, 1);
  sigaction(SIGINT, &previous, NULL);
  requested = false; /* it came too late */

  luaL_checkstack(L, 1, "too many results");
  lua_pushboolean(L, status == LUA_OK);
  lua_replace(L, 1);
  return lua_gettop(L);
}
