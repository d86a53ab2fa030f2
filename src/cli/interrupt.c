/* A handler only takes notes and asks for attention. The main thread decides at its next Lua instruction, between two
 * kernels, or while it waits for other ranks, whichever comes first.
 *
 * Ctrl-C alone raises one error. While a run is watched, a signal or the deadline is instead a request to stop, which
 * stands until it is met: an alarm brings it up again each second, in case it was held back or its error was caught. */
#include "cli/interrupt.h"

#include "base/interrupt.h"
#include "dist/comm.h"
#include "dist/job.h"
#include "lua/stack.h"
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static const double ECHO_SECONDS = 1;     /* timeout(1) and schedulers send a signal to a process and to its group */
static const double PATIENCE_SECONDS = 5; /* with C code that does not return, while there is nothing to save */

static const int WATCHED[] = {SIGINT, SIGTERM, SIGUSR1, SIGHUP, SIGALRM};
enum { WATCHED_COUNT = sizeof WATCHED / sizeof *WATCHED };

static lua_State *interruptible;
static pthread_t main_thread;
static struct sigaction original[WATCHED_COUNT];
static double began, deadline = INFINITY;
static int calls;
static bool held;
static atomic_bool protects_state, watching, has_work_to_save, wants_attention;
static atomic_int presses, cause; /* the signal that asked to stop; SIGALRM for the deadline */
static _Atomic double asked_at;

static bool has_other_ranks(void) { return nl_comm_size(nl_world()) > 1; }

static void ignore(int signal_number) { (void)signal_number; } /* SIG_IGN would pass on to child processes */

static void take_request(int signal_number) {
  if (cause) return;
  asked_at = nl_seconds();
  cause = signal_number;
  sigaction(SIGPIPE, &(struct sigaction){.sa_handler = ignore}, NULL); /* the log's reader may have been stopped too */
}

/* Only the first rank stops. It ends the others when it has saved. */
static bool is_due(void) {
  if (!wants_attention || !atomic_exchange(&wants_attention, false)) return false;
  if (!watching) return true;
  int found = has_other_ranks() ? nl_job_relay(cause) : 0;
  if (!found && nl_seconds() >= deadline) found = SIGALRM;
  if (found) take_request(found);
  return cause && !held && nl_comm_rank(nl_world()) == 0;
}

static void raise_if_due(lua_State *L, lua_Debug *unused) {
  (void)unused;
  lua_sethook(L, NULL, 0, 0);
  if (is_due()) luaL_error(L, NL_INTERRUPTED);
}

static void end_by(int signal_number) {
  sigaction(signal_number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
  (void)raise(signal_number);
}

static void count_press(void) {
  static const char warning[] = "\nStill busy. One more Ctrl-C ends nnlua.\n";
  if (++presses == (protects_state ? 3 : 2))
    end_by(SIGINT);
  else if (presses == 2)
    (void)!write(STDERR_FILENO, warning, sizeof warning - 1);
}

static void handle_watched(int signal_number) {
  if (signal_number != SIGALRM) take_request(signal_number);
  double now = nl_seconds();
  if (signal_number == SIGINT && (presses == 0 || now - asked_at > ECHO_SECONDS)) count_press();
  if (cause && !has_work_to_save && !protects_state && now - asked_at > PATIENCE_SECONDS) end_by(cause);
  alarm(1);
}

/* Setting a hook is the one thing that a signal handler may do to a Lua state, and only on that state's thread. MPI
 * and BLAS have threads that do not block signals. */
static void handle(int signal_number) {
  int saved = errno;
  if (!pthread_equal(pthread_self(), main_thread)) {
    pthread_kill(main_thread, signal_number);
  } else {
    if (watching)
      handle_watched(signal_number);
    else
      count_press();
    wants_attention = true;
    lua_sethook(interruptible, raise_if_due, LUA_MASKCALL | LUA_MASKRET | LUA_MASKCOUNT, 1);
  }
  errno = saved;
}

/* Ctrl-C alone cuts a system call short. A watched run may be in the middle of saving, so its calls go on. */
static void install_handlers(void) {
  for (int i = 0; i < WATCHED_COUNT; i++) {
    struct sigaction action = original[i];
    if (WATCHED[i] == SIGINT && protects_state) action = (struct sigaction){.sa_handler = ignore};
    if (WATCHED[i] == SIGINT && calls > 0) action = (struct sigaction){.sa_handler = handle};
    bool is_under_nohup = WATCHED[i] == SIGHUP && original[i].sa_handler == SIG_IGN;
    if (watching && !is_under_nohup) action = (struct sigaction){.sa_handler = handle, .sa_flags = SA_RESTART};
    sigaction(WATCHED[i], &action, NULL);
  }
}

void nlua_prepare_interrupts(void) {
  began = nl_seconds();
  main_thread = pthread_self();
  for (int i = 0; i < WATCHED_COUNT; i++) sigaction(WATCHED[i], NULL, &original[i]);
  sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = ignore}, NULL); /* so that the write fails, and is reported */
  nl_interrupt_when(is_due);
}

static int protect_state(lua_State *L) {
  (void)L;
  protects_state = true;
  install_handlers();
  return 0;
}

static int call(lua_State *L) {
  luaL_checktype(L, 1, LUA_TFUNCTION);
  luaL_checkany(L, 2);
  lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
  interruptible = lua_tothread(L, -1);
  lua_pop(L, 1);
  presses = 0;

  calls++;
  install_handlers();
  int status = lua_pcall(L, lua_gettop(L) - 2, LUA_MULTRET, 1);
  calls--;
  install_handlers();
  held = true;
  wants_attention = false; /* it came too late */

  nlua_check_stack(L, 1, "too many results");
  lua_pushboolean(L, status == LUA_OK);
  lua_replace(L, 1);
  return lua_gettop(L);
}

static int watch(lua_State *L) {
  bool on = lua_toboolean(L, 1);
  sigset_t all, callers;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &callers);
  if (watching) {
    alarm(0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = SIG_IGN}, NULL); /* drops one that is pending */
    wants_attention = false;
  }
  watching = on;
  held = false;
  has_work_to_save = false;
  cause = 0;
  deadline = INFINITY;
  install_handlers();
  if (on && has_other_ranks()) alarm(1); /* to hear from them */
  pthread_sigmask(SIG_SETMASK, &callers, NULL);
  return 0;
}

static int stop_after(lua_State *L) {
  deadline = began + luaL_checknumber(L, 1);
  if (watching) alarm(1);
  return 0;
}

static int hold(lua_State *L) {
  lua_pushboolean(L, held);
  held = lua_toboolean(L, 1);
  has_work_to_save = true;
  if (held || !watching) return 1;
  wants_attention = true;
  return is_due() ? luaL_error(L, NL_INTERRUPTED) : 1;
}

static int stop_cause(lua_State *L) {
  if (!cause) return 0;
  lua_pushstring(L, cause == SIGINT    ? "SIGINT"
                    : cause == SIGTERM ? "SIGTERM"
                    : cause == SIGUSR1 ? "SIGUSR1"
                    : cause == SIGHUP  ? "SIGHUP"
                                       : "the time limit");
  lua_pushinteger(L, cause);
  return 2;
}

const luaL_Reg nlua_interrupt_functions[] = {
    {"call", call}, {"protectState", protect_state}, {"watch", watch}, {"stopAfter", stop_after},
    {"hold", hold}, {"stopCause", stop_cause},       {NULL, NULL},
};
