/* Prediction from many threads. Each caller borrows a replica: a Lua state with an nnlua.Predictor of its own, whose
 * tensors are views of the one set of weights. Replicas are made as they are needed, up to one for each core. */
#include "base/cpu.h"
#include "lua/data/support.h"
#include "lua/embed/entry.h"
#include "lua/embed/tensor.h"
#include <pthread.h>
#include <stdlib.h>

static const char PREDICTOR[] = "nnlua.predictor"; /* in a replica's registry */

struct nnlua_model {
  /* These never change after loading. */
  char *packed;
  size_t packed_bytes;
  nnlua_tensor **weights;
  int weight_count;
  char **classes;
  int class_count;

  pthread_mutex_t lock;
  pthread_cond_t changed;
  int room; /* for more replicas */
  bool growing;
  int idle_count;
  lua_State *idle[];
};

static void push_function(lua_State *L, const char *module, const char *name) {
  nlua_require(L, module);
  lua_getfield(L, -1, name);
  lua_remove(L, -2);
}

static void push_method(lua_State *L, const char *name) {
  lua_getfield(L, LUA_REGISTRYINDEX, PREDICTOR);
  lua_getfield(L, -1, name);
  lua_insert(L, -2);
}

static void keep_classes(lua_State *L, nnlua_model *model) {
  lua_getfield(L, LUA_REGISTRYINDEX, PREDICTOR);
  if (lua_getfield(L, -1, "classes") == LUA_TNIL) return;
  model->classes = nlua_calloc(L, lua_rawlen(L, -1) * sizeof(char *));
  for (; lua_rawgeti(L, -1, model->class_count + 1) != LUA_TNIL; lua_pop(L, 2), model->class_count++) {
    luaL_tolstring(L, -1, NULL);
    model->classes[model->class_count] = nlua_copy_string(L, -1);
  }
}

static void keep_weights(lua_State *L, nnlua_model *model) {
  push_method(L, "pack");
  lua_call(L, 1, 2);
  model->packed = nlua_copy_string(L, -2);
  model->packed_bytes = lua_rawlen(L, -2);
  model->weights = nlua_calloc(L, lua_rawlen(L, -1) * sizeof(nnlua_tensor *));
  for (; lua_rawgeti(L, -1, model->weight_count + 1) != LUA_TNIL; lua_pop(L, 1), model->weight_count++)
    model->weights[model->weight_count] = nlua_new_handle(L, -1);
}

typedef struct {
  nnlua_model *model;
  const char *weights;
  const char *const *flags;
} loading;

static int load_first_replica(lua_State *L) {
  const loading *task = lua_touserdata(L, 1);
  push_function(L, "nnlua.predictor", "load");
  lua_pushstring(L, task->weights);
  nlua_push_words(L, task->flags);
  lua_call(L, 2, 1);
  lua_setfield(L, LUA_REGISTRYINDEX, PREDICTOR);
  keep_classes(L, task->model);
  keep_weights(L, task->model);
  lua_gc(L, LUA_GCCOLLECT); /* the file's own copy of the weights */
  return 0;
}

static int unpack_replica(lua_State *L) {
  const nnlua_model *model = lua_touserdata(L, 1);
  push_function(L, "nnlua.predictor", "unpack");
  lua_pushlstring(L, model->packed, model->packed_bytes);
  lua_createtable(L, model->weight_count, 0);
  for (int i = 0; i < model->weight_count; i++) {
    nnlua_push_tensor(L, model->weights[i]);
    lua_rawseti(L, -2, i + 1);
  }
  lua_call(L, 2, 1);
  lua_setfield(L, LUA_REGISTRYINDEX, PREDICTOR);
  lua_gc(L, LUA_GCCOLLECT);
  return 0;
}

static lua_State *new_replica(lua_CFunction fill, void *context, nnlua_error *err) {
  lua_State *L = nnlua_new(err);
  if (L && nlua_enter(L, fill, context, false, err)) return L;
  nnlua_close(L);
  return NULL;
}

nnlua_model *nnlua_model_load(const char *weights, const char *const *flags, nnlua_error *err) {
  int cores = nl_usable_cores();
  nnlua_model *model = malloc(sizeof *model + cores * sizeof(lua_State *));
  if (!model) {
    nlua_report(err, "not enough memory");
    return NULL;
  }
  *model = (nnlua_model){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER, .room = cores - 1};
  model->idle[0] = new_replica(load_first_replica, &(loading){model, weights, flags}, err);
  model->idle_count = 1;
  if (model->idle[0]) return model;
  nnlua_model_free(model);
  return NULL;
}

void nnlua_model_free(nnlua_model *model) {
  if (!model) return;
  for (int i = 0; i < model->idle_count; i++) nnlua_close(model->idle[i]);
  for (int i = 0; i < model->weight_count; i++) nnlua_tensor_free(model->weights[i]);
  for (int i = 0; i < model->class_count; i++) free(model->classes[i]);
  free(model->weights);
  free(model->classes);
  free(model->packed);
  free(model);
}

const char *nnlua_model_class(const nnlua_model *model, int index) {
  return model && index >= 0 && index < model->class_count ? model->classes[index] : NULL;
}

/* With the lock held, which it gives up meanwhile. One at a time, because each briefly has weights of its own. If it
 * fails, as when memory is short, callers take turns at the replicas that there are. */
static void add_replica(nnlua_model *model) {
  model->growing = true;
  pthread_mutex_unlock(&model->lock);
  lua_State *L = new_replica(unpack_replica, model, NULL);
  pthread_mutex_lock(&model->lock);
  model->growing = false;
  model->room--;
  if (L) model->idle[model->idle_count++] = L;
  pthread_cond_broadcast(&model->changed);
}

static lua_State *borrow_replica(nnlua_model *model) {
  pthread_mutex_lock(&model->lock);
  while (model->idle_count == 0) {
    if (model->room > 0 && !model->growing)
      add_replica(model);
    else
      pthread_cond_wait(&model->changed, &model->lock);
  }
  lua_State *L = model->idle[--model->idle_count];
  pthread_mutex_unlock(&model->lock);
  return L;
}

static void return_replica(nnlua_model *model, lua_State *L) {
  pthread_mutex_lock(&model->lock);
  model->idle[model->idle_count++] = L;
  pthread_cond_signal(&model->changed);
  pthread_mutex_unlock(&model->lock);
}

typedef struct {
  const void *file;
  size_t bytes;
  const nnlua_tensor *pixels;
  nnlua_tensor *answer;
} question;

/* A view would keep the caller's memory from it until the collector next ran, so that is closed on leaving Lua. */
static void push_copy(lua_State *L, const nnlua_tensor *tensor) {
  nnlua_push_tensor(L, tensor);
  lua_toclose(L, -1);
  lua_getfield(L, -1, "clone");
  lua_pushvalue(L, -2);
  lua_call(L, 1, 1);
}

static int answer(lua_State *L) {
  question *q = lua_touserdata(L, 1);
  if (q->pixels)
    push_copy(L, q->pixels);
  else
    lua_pushlstring(L, q->file, q->bytes);
  push_method(L, q->pixels ? "predict" : "predictContent");
  lua_pushvalue(L, -3);
  lua_call(L, 2, 1);
  q->answer = nlua_new_handle(L, -1);
  return 0;
}

static nnlua_tensor *ask(nnlua_model *model, question q, nnlua_error *err) {
  if (!model || !(q.file || q.pixels)) {
    nlua_report(err, "the %s is NULL", model ? "image" : "model");
    return NULL;
  }
  lua_State *L = borrow_replica(model);
  nlua_enter(L, answer, &q, false, err);
  return_replica(model, L);
  return q.answer;
}

nnlua_tensor *nnlua_predict(nnlua_model *model, const void *file, size_t bytes, nnlua_error *err) {
  return ask(model, (question){.file = file, .bytes = bytes}, err);
}

nnlua_tensor *nnlua_predict_pixels(nnlua_model *model, const nnlua_tensor *pixels, nnlua_error *err) {
  return ask(model, (question){.pixels = pixels}, err);
}

/* Of equal chances, the earlier class comes first. */
static int rank_classes(const nnlua_model *model, const float *chances, nnlua_guess *top, int most) {
  int count = 0;
  for (int index = 0; index < model->class_count; index++) {
    int place = count < most ? count++ : most;
    for (; place > 0 && top[place - 1].probability < chances[index]; place--)
      if (place < most) top[place] = top[place - 1];
    if (place < most) top[place] = (nnlua_guess){model->classes[index], index, chances[index]};
  }
  return count;
}

int nnlua_classify(nnlua_model *model, const void *file, size_t bytes, nnlua_guess *top, int most, nnlua_error *err) {
  const char *problem = model && model->class_count == 0 ? "these are not a classifier's weights; use nnlua_predict"
                        : !top || most < 1               ? "there is no room for a guess"
                                                         : NULL;
  if (problem) nlua_report(err, "%s", problem);
  nnlua_tensor *chances = problem ? NULL : nnlua_predict(model, file, bytes, err);
  int count = chances ? rank_classes(model, chances->data, top, most) : -1;
  nnlua_tensor_free(chances);
  return count;
}
