#include "backend/blas_seats.h"

#include "base/arith.h"
#include "base/cpu.h"
#include <cblas.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
  MOST_SEATS = 32,          /* no build has fewer than 50 buffers, */
  BYTES_PER_SEAT = 1 << 27, /* or larger ones, */
  SLACK = 1 << 20,          /* but for some pages */
};

/* Exported, but in no header. The first is only in the builds that have threads of their own. */
int blas_thread_shutdown_(void) __attribute__((weak));
void *blas_memory_alloc(int position) __attribute__((weak));
void blas_memory_free(void *buffer) __attribute__((weak));

/* A build on OpenMP ignores openblas_set_num_threads on other threads, and goes by each caller's own setting. */
int omp_get_max_threads(void) __attribute__((weak));
void omp_set_num_threads(int count) __attribute__((weak));
static _Thread_local int callers_openmp_threads;

static int seats;
static sem_t vacancies;

static void vacate_all(void) { sem_init(&vacancies, 0, seats); }

/* OpenBLAS starts its threads as it is loaded, and they spin before they sleep. */
__attribute__((constructor)) static void stop_blas_threads(void) {
  openblas_set_num_threads(1);
  if (blas_thread_shutdown_) blas_thread_shutdown_();
  pthread_atfork(NULL, NULL, vacate_all);
}

static rlim_t limit_on(int resource) {
  struct rlimit limit;
  return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

static bool has_room_for_buffer(void) {
  void *trial = mmap(NULL, BYTES_PER_SEAT + SLACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return trial != MAP_FAILED && munmap(trial, BYTES_PER_SEAT + SLACK) == 0;
}

/* Has OpenBLAS map up to `most` buffers now, which it then keeps. Returns how many. */
static int map_buffers(int most) {
  void *buffers[MOST_SEATS];
  int count = 0;
  while (count < most && blas_memory_alloc && has_room_for_buffer()) buffers[count++] = blas_memory_alloc(0);
  for (int i = 0; i < count; i++) blas_memory_free(buffers[i]);
  return count;
}

/* The arena reserves up to half of a limited address space. The buffers may have a quarter. A sequential build may
 * have no locks, and does not say whether it has. */
static void count_seats(void) {
  int most = openblas_get_parallel() == OPENBLAS_SEQUENTIAL ? 1 : MOST_SEATS;
  rlim_t space = limit_on(RLIMIT_AS), data = limit_on(RLIMIT_DATA), limit = space < data ? space : data;
  int64_t affordable = nl_min(most, (int64_t)(limit / 4 / BYTES_PER_SEAT));
  seats = limit == RLIM_INFINITY ? most : map_buffers((int)nl_min(affordable, nl_usable_cores()));
  vacate_all();
}

int nl_blas_seats(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, count_seats);
  return seats;
}

static bool uses_openmp(void) { return omp_set_num_threads && openblas_get_parallel() == OPENBLAS_OPENMP; }

void nl_blas_take_seat(void) {
  while (sem_wait(&vacancies) != 0) continue; /* after a signal */
  if (!uses_openmp()) return;
  callers_openmp_threads = omp_get_max_threads();
  omp_set_num_threads(1);
}

void nl_blas_leave_seat(void) {
  if (uses_openmp()) omp_set_num_threads(callers_openmp_threads);
  sem_post(&vacancies);
}
