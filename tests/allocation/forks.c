#include "forks.h"

#include "failing.h"
#include <lauxlib.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

enum { RIGHT, REFUSED, WRONG, VERDICTS };
enum { FIRST_STATUS = 40, FIRST_FILE = 3, FILES = 12, SECONDS = 60 };

static struct {
  int64_t trials, requests, further;
  int64_t started, verdicts[VERDICTS];
} plan;
static int64_t own_request;

static int await_verdict(pid_t child, int64_t request) {
  int status = 0;
  int verdict = child > 0 && waitpid(child, &status, 0) > 0 ? WEXITSTATUS(status) - FIRST_STATUS : -1;
  if (verdict >= 0 && verdict < VERDICTS) return verdict;
  (void)fprintf(stderr, "the trial at %lld ended with the wait status %d\n", (long long)request, status);
  return WRONG;
}

static void fork_if_due(int64_t request) {
  if (own_request || request <= plan.started * plan.requests / plan.trials) return;
  plan.started++;
  off_t places[FILES]; /* a child shares its parent's place in each file */
  for (int i = 0; i < FILES; i++) places[i] = lseek(FIRST_FILE + i, 0, SEEK_CUR);
  pid_t child = fork();
  if (child == 0) {
    own_request = request;
    failing_refuse(request, request + plan.further);
    alarm(SECONDS);
    return;
  }
  plan.verdicts[await_verdict(child, request)]++;
  for (int i = 0; i < FILES; i++)
    if (places[i] >= 0) lseek(FIRST_FILE + i, places[i], SEEK_SET);
}

static int fork_next(lua_State *L) {
  plan = (__typeof__(plan)){
      .trials = luaL_checkinteger(L, 1), .requests = luaL_checkinteger(L, 2), .further = luaL_checkinteger(L, 3)};
  (void)fflush(NULL);
  failing_observe(fork_if_due);
  return 0;
}

static int trial(lua_State *L) {
  lua_pushinteger(L, own_request);
  return own_request > 0;
}

static int end_trial(lua_State *L) {
  int verdict = luaL_checkoption(L, 1, NULL, (const char *[]){"right", "refused", "wrong", NULL});
#ifdef __SANITIZE_ADDRESS__
  if (lua_toboolean(L, 2)) __lsan_do_leak_check();
#endif
  _exit(FIRST_STATUS + verdict);
}

static int verdicts(lua_State *L) {
  for (int verdict = 0; verdict < VERDICTS; verdict++) lua_pushinteger(L, plan.verdicts[verdict]);
  return VERDICTS;
}

void add_forks(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"forkNext", fork_next}, {"trial", trial}, {"endTrial", end_trial}, {"verdicts", verdicts}, {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
