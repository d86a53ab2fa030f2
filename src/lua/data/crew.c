#include "lua/data/crew.h"

#include "base/lending.h"
#include "base/pool.h"
#include "lua/data/support.h"
#include "lua/search.h"
#include "lua/state.h"
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { INSTRUCTIONS_BETWEEN_CHECKS = 10000, MILLISECONDS_TO_STOP = 2000 };

struct nlua_crew {
  nlua_orders orders;
  nlua_batch *queue; /* those with slots left to claim, oldest first */
  int threads;       /* still running */
  int budget, busy;  /* threads that may compute, the caller included; workers that have a claim */
  bool owned, awaited;
  atomic_bool stopping;
  nlua_failure failure; /* of a worker rather than of a sample */
};

/* One lock serves every crew: it is held only to count, and it outlives them all. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int all_threads;
static atomic_bool exiting;

static _Thread_local nlua_crew *own_crew;

static bool must_stop(const nlua_crew *crew) { return crew->stopping || exiting; }

static struct timespec deadline_in(int milliseconds) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  int64_t nanoseconds = time.tv_nsec + milliseconds * INT64_C(1000000);
  return (struct timespec){time.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
}

static bool wait_until(const struct timespec *deadline) {
  return pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, deadline) == 0;
}

/* With the lock held, after something that others wait for. */
static void announce_and_unlock(void) {
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&lock);
}

static bool is_settled(const nlua_batch *batch) {
  return batch->finished == (batch->failure.happened ? batch->claimed : batch->size);
}

static void drop_oldest(nlua_crew *crew) {
  nlua_batch *batch = crew->queue;
  crew->queue = batch->next;
  nlua_batch_release(batch);
}

static void destroy(nlua_crew *crew) {
  while (crew->queue) drop_oldest(crew);
  for (int64_t i = 0; i < crew->orders.shared_count; i++) {
    nl_tensor_release(&crew->orders.shared[i].tensor);
    nlua_list_release(crew->orders.shared[i].list);
  }
  free(crew->orders.shared);
  free(crew->orders.parcel);
  free(crew->orders.path);
  free(crew->orders.cpath);
  free(crew);
}

/* A claim holds a reference to its batch. */
typedef struct {
  nlua_batch *batch;
  int64_t slot;
} claim;

/* A caller that is not waiting takes one thread of the budget. Even so, one worker always goes on. */
static bool has_room(const nlua_crew *crew) { return crew->busy == 0 || crew->busy + !crew->awaited < crew->budget; }

static claim claim_next(nlua_crew *crew) {
  claim next = {0};
  pthread_mutex_lock(&lock);
  while (!next.batch && !must_stop(crew)) {
    nlua_batch *batch = crew->queue;
    if (!batch || !has_room(crew)) {
      nl_pool_lend(false);
      pthread_cond_wait(&changed, &lock);
    } else if (batch->abandoned || batch->failure.happened) {
      drop_oldest(crew);
    } else {
      crew->busy++;
      batch->references++;
      next = (claim){batch, batch->claimed++};
      if (batch->claimed == batch->size) drop_oldest(crew);
    }
  }
  pthread_mutex_unlock(&lock);
  nl_pool_lend(next.batch != NULL);
  return next;
}

/* The first slot gives the batch its shapes. Returns false if it never will. */
static bool await_shapes(const nlua_batch *batch) {
  pthread_mutex_lock(&lock);
  while (!batch->shaped && !(batch->failure.happened && batch->failure.slot == 0)) pthread_cond_wait(&changed, &lock);
  bool shaped = batch->shaped;
  pthread_mutex_unlock(&lock);
  return shaped;
}

/* Keeps the error that `describe_error` left on the stack, without allocating. */
static void record(nlua_failure *failure, lua_State *L, int64_t slot) {
  failure->happened = true;
  failure->slot = slot;
  failure->is_mistake = L && lua_istable(L, -1);
  if (failure->is_mistake) lua_rawgeti(L, -1, 1);
  const char *text = L && lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "not enough memory";
  (void)snprintf(failure->text, sizeof failure->text, "%s", text);
}

static void finish(claim work, lua_State *L, bool failed) {
  nlua_batch *batch = work.batch;
  pthread_mutex_lock(&lock);
  if (failed && (!batch->failure.happened || work.slot < batch->failure.slot)) record(&batch->failure, L, work.slot);
  if (!failed && work.slot == 0) batch->shaped = true;
  batch->finished++;
  own_crew->busy--;
  if (work.slot == 0 || is_settled(batch)) pthread_cond_broadcast(&changed);
  nlua_batch_release(batch);
  pthread_mutex_unlock(&lock);
}

/* The message handler. A mistake becomes {text}, and any other error its text with a traceback. */
static int describe_error(lua_State *L) {
  const char *text = luaL_tolstring(L, 1, NULL);
  if (!nlua_is_mistake(L, 1)) {
    luaL_traceback(L, L, text, 1);
    return 1;
  }
  lua_createtable(L, 1, 0);
  lua_pushstring(L, text);
  lua_rawseti(L, -2, 1);
  return 1;
}

static void stop_if_asked(lua_State *L, lua_Debug *unused) {
  (void)unused;
  if (!must_stop(own_crew)) return;
  lua_sethook(L, stop_if_asked, LUA_MASKCOUNT, 1); /* so that a loop of pcalls cannot catch it for ever */
  luaL_error(L, "the loader is closed");
}

/* Returns the function that produces a sample. */
static int prepare_state(lua_State *L) {
  const nlua_orders *orders = &own_crew->orders;
  nlua_open_standard_libraries(L);
  nlua_open(L);
  nlua_provide_globals(L);
  lua_getglobal(L, "package");
  lua_pushstring(L, orders->path);
  lua_setfield(L, -2, "path");
  lua_pushstring(L, orders->cpath);
  lua_setfield(L, -2, "cpath");

  nlua_require(L, "data.worker");
  lua_pushlstring(L, orders->parcel, orders->parcel_bytes);
  lua_newtable(L);
  for (int64_t i = 0; i < orders->shared_count; i++) {
    if (orders->shared[i].list)
      nlua_push_list(L, orders->shared[i].list);
    else
      nlua_push_view(L, &orders->shared[i].tensor);
    lua_rawseti(L, -2, i + 1);
  }
  lua_call(L, 2, 1);
  return 1;
}

/* Takes the function that produces a sample, and the claim. */
static int fill_slot(lua_State *L) {
  const claim *work = lua_touserdata(L, 2);
  int count = nlua_batch_produce(L, 1, work->batch, work->slot);
  if (work->slot == 0 || await_shapes(work->batch)) nlua_batch_store(L, count, work->batch, work->slot);
  return 0;
}

/* A young collection after each sample frees its tensors, so that the next one reuses memory that is in cache. But it
 * also puts off Lua's own collections, which alone free old objects. `kept` is the kB after the last full one. */
static void collect_after_sample(lua_State *L, int *kept) {
  lua_gc(L, LUA_GCSTEP, 0);
  if (lua_gc(L, LUA_GCCOUNT) - *kept <= *kept / 4) return;
  lua_gc(L, LUA_GCCOLLECT);
  *kept = lua_gc(L, LUA_GCCOUNT);
}

static bool serve(lua_State *L) {
  enum { HANDLER = 1, PRODUCE };
  lua_sethook(L, stop_if_asked, LUA_MASKCOUNT, INSTRUCTIONS_BETWEEN_CHECKS);
  lua_pushcfunction(L, describe_error);
  lua_pushcfunction(L, prepare_state);
  if (lua_pcall(L, 0, 1, HANDLER) != LUA_OK) return false;
  lua_gc(L, LUA_GCGEN, 0, 0);
  int kept = lua_gc(L, LUA_GCCOUNT);
  for (claim work; (work = claim_next(own_crew)).batch; lua_settop(L, PRODUCE)) {
    lua_pushcfunction(L, fill_slot);
    lua_pushvalue(L, PRODUCE);
    lua_pushlightuserdata(L, &work);
    finish(work, L, lua_pcall(L, 2, 0, HANDLER) != LUA_OK);
    collect_after_sample(L, &kept);
  }
  return true;
}

static void *run_worker(void *context) {
  nlua_crew *crew = own_crew = context;
  nl_pool_work_alone();
  locale_t plain = newlocale(LC_ALL_MASK, "C", NULL); /* a host program's could put commas in numbers */
  uselocale(plain);
  lua_State *L = luaL_newstate();
  if (!L || !serve(L)) {
    pthread_mutex_lock(&lock);
    if (!crew->failure.happened) record(&crew->failure, L, -1);
    announce_and_unlock();
  }
  if (L) lua_close(L);
  uselocale(LC_GLOBAL_LOCALE);
  if (plain) freelocale(plain);

  pthread_mutex_lock(&lock);
  if (--crew->threads == 0 && !crew->owned) destroy(crew);
  all_threads--;
  announce_and_unlock();
  return NULL;
}

/* With the lock held. */
static void await_end(const int *threads) {
  struct timespec deadline = deadline_in(MILLISECONDS_TO_STOP);
  pthread_cond_broadcast(&changed);
  while (*threads > 0 && wait_until(&deadline)) continue;
}

/* os.exit closes no state, and libraries must not be torn down under a running worker. */
static void stop_all(void) {
  pthread_mutex_lock(&lock);
  exiting = true;
  await_end(&all_threads);
  pthread_mutex_unlock(&lock);
}

static void stop_all_at_exit(void) { (void)atexit(stop_all); }

nlua_crew *nlua_crew_new(void) {
  nlua_crew *crew = calloc(1, sizeof *crew);
  if (crew) crew->owned = true;
  return crew;
}

nlua_orders *nlua_crew_orders(nlua_crew *crew) { return &crew->orders; }

nl_status nlua_crew_start(nlua_crew *crew, int threads, nl_error *err) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, stop_all_at_exit);
  sigset_t all, callers; /* signals belong to the program's own threads */
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &callers);
  pthread_mutex_lock(&lock);
  crew->budget = nl_pool_threads();
  int started = 0, refusal = 0;
  for (pthread_t thread; started < threads && !(refusal = pthread_create(&thread, NULL, run_worker, crew)); started++)
    pthread_detach(thread);
  crew->threads += started;
  all_threads += started;
  pthread_mutex_unlock(&lock);
  pthread_sigmask(SIG_SETMASK, &callers, NULL);
  return started > 0 ? NL_OK : nl_fail(err, NL_NO_MEMORY, "cannot start a loader worker: %s", strerror(refusal));
}

void nlua_crew_free(nlua_crew *crew) {
  if (!crew) return;
  pthread_mutex_lock(&lock);
  crew->stopping = true;
  await_end(&crew->threads);
  crew->owned = false;
  if (crew->threads == 0) destroy(crew);
  pthread_mutex_unlock(&lock);
}

void nlua_crew_submit(nlua_crew *crew, nlua_batch *batch) {
  pthread_mutex_lock(&lock);
  nlua_batch **end = &crew->queue;
  while (*end) end = &(*end)->next;
  batch->references++;
  *end = batch;
  announce_and_unlock();
}

const nlua_failure *nlua_crew_wait(nlua_crew *crew, const nlua_batch *batch, int milliseconds) {
  struct timespec deadline = deadline_in(milliseconds);
  pthread_mutex_lock(&lock);
  crew->awaited = !is_settled(batch);
  if (crew->awaited) pthread_cond_broadcast(&changed);
  while (!is_settled(batch) && !crew->failure.happened && wait_until(&deadline)) continue;
  crew->awaited = false;
  const nlua_failure *outcome = is_settled(batch) ? &batch->failure : crew->failure.happened ? &crew->failure : NULL;
  pthread_mutex_unlock(&lock);
  return outcome;
}
