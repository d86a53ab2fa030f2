#include "base/pool.h"

#include "base/arith.h"
#include "base/cpu.h"
#include "base/lending.h"
#include "base/shares.h"
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Waking a sleeping thread costs more than the gap between two kernels, so threads yield for a while first. */
enum { YIELDS_BEFORE_SLEEP = 2000 };

typedef struct {
  nl_task *task;
  void *context;
  nl_shares shares;
} loop;

static struct {
  pthread_mutex_t owner; /* held by the thread whose loop is running */
  pthread_mutex_t lock;  /* guards `current`, and changes to `generation`, `helping` and `lent` */
  pthread_cond_t started, finished;
  loop *current;
  atomic_uint generation; /* counts loops */
  atomic_int helping;     /* workers inside the current loop */
  atomic_int budget, lent, named;
  int workers;
} pool = {.owner = PTHREAD_MUTEX_INITIALIZER,
          .lock = PTHREAD_MUTEX_INITIALIZER,
          .started = PTHREAD_COND_INITIALIZER,
          .finished = PTHREAD_COND_INITIALIZER};

static _Thread_local bool works_alone, is_lent;

static void run_tasks(loop *work, int thread) {
  bool was_alone = works_alone;
  works_alone = true;
  nl_float_mode mode = nl_flush_denormals();
  int run = thread;
  for (int64_t index; (index = nl_shares_take(&work->shares, &run)) >= 0;) work->task(work->context, index, thread);
  nl_restore_float_mode(mode);
  works_alone = was_alone;
}

static bool is_within_budget(int thread) { return thread < pool.budget - pool.lent; }

/* Waits for a loop later than `*seen`, and joins it if it is still running and has a place for `thread`. */
static loop *join_next_loop(unsigned *seen, int thread) {
  for (int i = 0; i < YIELDS_BEFORE_SLEEP && is_within_budget(thread) && pool.generation == *seen; i++) sched_yield();
  pthread_mutex_lock(&pool.lock);
  while (pool.generation == *seen || !is_within_budget(thread)) pthread_cond_wait(&pool.started, &pool.lock);
  *seen = pool.generation;
  loop *work = pool.current && thread < pool.current->shares.takers ? pool.current : NULL;
  if (work) pool.helping++;
  pthread_mutex_unlock(&pool.lock);
  return work;
}

static void *serve(void *unused) {
  (void)unused;
  int thread = ++pool.named;
  for (unsigned seen = 0;;) {
    loop *work = join_next_loop(&seen, thread);
    if (!work) continue;
    run_tasks(work, thread);
    pthread_mutex_lock(&pool.lock);
    if (--pool.helping == 0) pthread_cond_signal(&pool.finished);
    pthread_mutex_unlock(&pool.lock);
  }
  return NULL;
}

/* A child has none of its parent's threads, and starts its own. */
static void forget_workers(void) {
  pthread_mutex_init(&pool.owner, NULL);
  pthread_mutex_init(&pool.lock, NULL);
  pthread_cond_init(&pool.started, NULL);
  pthread_cond_init(&pool.finished, NULL);
  pool.current = NULL;
  pool.workers = 0;
  pool.named = 0;
  pool.helping = 0;
  pool.lent = is_lent;
}

__attribute__((constructor)) static void prepare_for_forks(void) { pthread_atfork(NULL, NULL, forget_workers); }

/* If the system refuses a thread, the others take its share. */
static void start_workers(int count) {
  if (pool.workers >= count) return;
  sigset_t all, callers; /* signals belong to the program's own threads */
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &callers);
  for (pthread_t worker; pool.workers < count && pthread_create(&worker, NULL, serve, NULL) == 0; pool.workers++)
    pthread_detach(worker);
  pthread_sigmask(SIG_SETMASK, &callers, NULL);
}

static void share(loop *work) {
  start_workers(work->shares.takers - 1);
  pthread_mutex_lock(&pool.lock);
  pool.current = work;
  pool.generation++;
  pthread_mutex_unlock(&pool.lock);
  pthread_cond_broadcast(&pool.started);

  run_tasks(work, 0);

  for (int i = 0; i < YIELDS_BEFORE_SLEEP && pool.helping > 0; i++) sched_yield();
  pthread_mutex_lock(&pool.lock);
  pool.current = NULL;
  while (pool.helping > 0) pthread_cond_wait(&pool.finished, &pool.lock);
  pthread_mutex_unlock(&pool.lock);
}

void nl_parallel_for(int64_t count, nl_task *task, void *context) {
  loop work; /* too large to clear for each call */
  work.task = task;
  work.context = context;
  int threads = nl_pool_threads();
  bool is_shared = count > 1 && threads > 1 && pthread_mutex_trylock(&pool.owner) == 0;
  nl_shares_deal(&work.shares, count, is_shared ? threads : 1);
  if (is_shared) {
    share(&work);
    pthread_mutex_unlock(&pool.owner);
  } else {
    run_tasks(&work, 0);
  }
}

int nl_pool_threads(void) {
  if (works_alone) return 1;
  if (pool.budget == 0) nl_pool_set_threads(nl_usable_cores());
  return pool.budget;
}

void nl_pool_set_threads(int count) {
  if (!works_alone) pool.budget = (int)nl_max(1, nl_min(count, NL_MAX_THREADS));
}

void nl_pool_lend(bool is_at_work) {
  if (is_at_work == is_lent) return;
  is_lent = is_at_work;
  pthread_mutex_lock(&pool.lock);
  pool.lent += is_at_work ? 1 : -1;
  if (!is_at_work && pool.current) pthread_cond_broadcast(&pool.started);
  pthread_mutex_unlock(&pool.lock);
}

void nl_pool_work_alone(void) { works_alone = true; }
bool nl_pool_works_alone(void) { return works_alone; }
