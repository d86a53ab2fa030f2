#include "host.h"

#include "base/cpu.h"
#include "embed/nnlua.h"
#include "failing.h"
#include <lauxlib.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

static bool exchange_values(nnlua_state *state, double *sum, nnlua_error *err) {
  static float elements[] = {1, 2, 3};
  nnlua_tensor *wrapped = nnlua_tensor_wrap(elements, NNLUA_FLOAT, 1, (int64_t[]){3}, NULL, NULL, NULL, err);
  nnlua_tensor *zeros = wrapped ? nnlua_tensor_new(NNLUA_FLOAT, 1, (int64_t[]){3}, err) : NULL;
  bool given = zeros && nnlua_set_tensor(state, "x", wrapped, err) && nnlua_set_tensor(state, "y", zeros, err) &&
               nnlua_set_string(state, "name", "four", err) && nnlua_set_number(state, "n", 2, err) &&
               nnlua_run(state, "require 'yaml' y:add(x):cumprod()", err) && nnlua_get_number(state, "n", sum, err);
  nnlua_tensor *result = given ? nnlua_get_tensor(state, "y * #name", err) : NULL;
  char *name = result ? nnlua_get_string(state, "name", err) : NULL;
  if (name) *sum += ((float *)result->data)[2] + (double)strlen(name);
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

static nnlua_model *model; /* the scenarios have one at a time */

static int free_model(lua_State *L) {
  (void)L;
  nnlua_model_free(model);
  model = NULL;
  return 0;
}

/* loadModel(weights) -> the name of its first class, if it has classes */
static int load_model(lua_State *L) {
  nnlua_error err;
  free_model(L);
  model = nnlua_model_load(luaL_checkstring(L, 1), (const char *[]){"--seed", "1", NULL}, &err);
  if (!model) return luaL_error(L, "%s", err.text);
  lua_pushstring(L, nnlua_model_class(model, 0));
  return 1;
}

static int push_sum(lua_State *L, nnlua_tensor *answer, const nnlua_error *err) {
  if (!answer) return luaL_error(L, "%s", err->text);
  int64_t count = 1;
  double sum = 0;
  for (int d = 0; d < answer->rank; d++) count *= answer->size[d];
  for (int64_t i = 0; i < count; i++) sum += ((float *)answer->data)[i] * (double)(i + 1);
  nnlua_tensor_free(answer);
  lua_pushnumber(L, sum);
  return 1;
}

/* predict(a file's content, or pixels) -> a weighted sum of the answer */
static int predict(lua_State *L) {
  nnlua_error err;
  if (!lua_isstring(L, 1)) return push_sum(L, nnlua_predict_pixels(model, nnlua_check_tensor(L, 1, false), &err), &err);
  return push_sum(L, nnlua_predict(model, lua_tostring(L, 1), lua_rawlen(L, 1), &err), &err);
}

/* classify(a file's content) -> the probability of the likeliest class */
static int classify(lua_State *L) {
  nnlua_error err;
  nnlua_guess top;
  if (nnlua_classify(model, luaL_checkstring(L, 1), lua_rawlen(L, 1), &top, 1, &err) != 1)
    return luaL_error(L, "%s", err.text);
  lua_pushnumber(L, top.probability);
  return 1;
}

static sem_t paused, resumed;
static bool has_cores; /* or a model never has a second state */

static void pause_caller(void) {
  sem_post(&paused);
  sem_wait(&resumed);
}

static void *call_slowly(void *pixels) {
  failing_pause_thread(pause_caller);
  nnlua_tensor_free(nnlua_predict_pixels(model, pixels, NULL));
  return NULL;
}

/* A caller that cannot have a state of its own waits for the other's. */
static void resume_on_refusal(int64_t request) {
  if (failing_refuses(request)) sem_post(&resumed);
}

/* predictSecond(pixels): the same as predict, while another thread has the model's one Lua state */
static int predict_second(lua_State *L) {
  if (!has_cores) return predict(L);
  const nnlua_tensor *pixels = nnlua_check_tensor(L, 1, false);
  nnlua_error err;
  pthread_t first;
  sem_init(&paused, false, 0);
  sem_init(&resumed, false, 0);
  if (pthread_create(&first, NULL, call_slowly, (void *)pixels) != 0) return luaL_error(L, "out of memory");
  sem_wait(&paused);
  failing_observe(resume_on_refusal);
  nnlua_tensor *answer = nnlua_predict_pixels(model, pixels, &err);
  failing_observe(NULL);
  sem_post(&resumed);
  pthread_join(first, NULL);
  return push_sum(L, answer, &err);
}

void add_host(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"embed", embed},     {"loadModel", load_model}, {"freeModel", free_model},
      {"predict", predict}, {"classify", classify},    {"predictSecond", predict_second},
      {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
  has_cores = nl_usable_cores() > 1;
}
