#include "base/arith.h"
#include "base/cgroup.h"
#include "base/lending.h"
#include "base/memory.h"
#include "base/pool.h"
#include "base/rng.h"
#include "base/shares.h"
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include <cmocka.h>

static const size_t MB = 1 << 20;

static void freed_neighbours_merge(void **state) {
  (void)state;
  void *blocks[8];
  for (int i = 0; i < 8; i++) blocks[i] = nl_alloc(4 * MB);
  size_t mapped = nl_memory_used().mapped;
  for (int i = 0; i < 8; i++) nl_free(blocks[i * 3 % 8]);
  void *whole = nl_alloc(32 * MB);
  assert_ptr_equal(whole, blocks[0]);
  assert_int_equal((uintptr_t)whole % NL_ALIGNMENT, 0);
  assert_int_equal(nl_memory_used().mapped, mapped);
  nl_free(whole);
  assert_int_equal(nl_memory_used().in_use, 0);
}

static void varying_sizes_keep_the_arena_bounded(void **state) {
  (void)state;
  void *live[8] = {NULL};
  nl_rng rng = {1, 0};
  for (int i = 0; i < 5000; i++) {
    void **place = &live[nl_rng_below(&rng, 8)];
    nl_free(*place);
    assert_non_null(*place = nl_alloc(nl_rng_below(&rng, 4 * MB)));
  }
  assert_in_range(nl_memory_used().mapped, 1, 64 * MB);
  for (int i = 0; i < 8; i++) nl_free(live[i]);
  assert_null(nl_alloc((size_t)1 << 50));
}

static void free_garbage(void *garbage) { nl_free(garbage); }

static void the_reclaimer_runs_before_the_arena_grows(void **state) {
  (void)state;
  void *garbage = nl_alloc(100 * MB);
  size_t mapped = nl_memory_used().mapped;
  nl_memory_set_reclaimer(free_garbage, garbage);
  void *block = nl_alloc(100 * MB);
  nl_memory_set_reclaimer(NULL, NULL);
  assert_int_equal(nl_memory_used().mapped, mapped);
  nl_free(block);
}

enum { TASKS = 500 };

typedef struct {
  atomic_int runs[TASKS], faults;
  int threads;
} tally;

static void count_run(void *context, int64_t index, int thread) {
  tally *t = context;
  volatile float smallest_normal = 0x1p-126F;
  t->runs[index]++;
  t->faults += thread >= t->threads || smallest_normal / 2 != 0;
}

static void count_nested(void *context, int64_t index, int thread) {
  (void)index, (void)thread;
  nl_parallel_for(TASKS, count_run, context);
}

static void each_task_runs_once_without_denormals(void **state) {
  (void)state;
  for (int threads = 7; threads >= 1; threads -= 3) {
    tally t = {.threads = threads};
    nl_pool_set_threads(threads);
    for (int i = 0; i < 100; i++) nl_parallel_for(TASKS, count_run, &t);
    nl_parallel_for(10, count_nested, &t);
    for (int i = 0; i < TASKS; i++) assert_int_equal(t.runs[i], 110);
    assert_int_equal(t.faults, 0);
  }
  volatile float smallest_normal = 0x1p-126F;
  assert_true(smallest_normal / 2 != 0);
}

static void count_slowly(void *context, int64_t index, int thread) {
  sched_yield(); /* so that any thread that may join has time to */
  count_run(context, index, thread);
}

static void a_lent_thread_leaves_the_loops_one_fewer(void **state) {
  (void)state;
  for (int threads = 1; threads <= 3; threads++) {
    tally t = {.threads = threads > 1 ? threads - 1 : 1};
    nl_pool_set_threads(threads);
    nl_pool_lend(true);
    for (int i = 0; i < 3; i++) nl_parallel_for(TASKS, count_slowly, &t);
    nl_pool_lend(false);
    for (int i = 0; i < TASKS; i++) assert_int_equal(t.runs[i], 3);
    assert_int_equal(t.faults, 0);
  }
}

/* The caller's task ends the loan, and then waits for the other task, which only a late helper can run. */
static void meet_helper(void *context, int64_t index, int thread) {
  (void)index;
  atomic_bool *helped = context;
  if (thread > 0) *helped = true;
  nl_pool_lend(false);
  for (time_t start = time(NULL); !*helped && time(NULL) < start + 30;) sched_yield();
}

static void a_thread_that_is_given_back_joins_a_running_loop(void **state) {
  (void)state;
  atomic_bool helped = false;
  nl_pool_set_threads(2);
  nl_pool_lend(true);
  nl_parallel_for(2, meet_helper, &helped);
  assert_true(helped);
}

static void takers_beyond_the_runs_share_them(void **state) {
  (void)state;
  enum { TAKERS = NL_MOST_RUNS + 36 };
  for (int tasks = 0; tasks <= TASKS; tasks += TASKS / 10) {
    nl_shares shares;
    nl_shares_deal(&shares, tasks, TAKERS);
    int taken[TASKS] = {0};
    for (int turn = 0; turn < tasks + TAKERS; turn++) {
      int run = TAKERS - 1 - turn * turn % TAKERS;
      int64_t task = nl_shares_take(&shares, &run);
      assert_true(turn < tasks ? task >= 0 && task < tasks && taken[task]++ == 0 : task == -1);
    }
  }
}

/* Random123's known answers for Philox4x32-10. */
static void philox_gives_the_published_bits(void **state) {
  (void)state;
  uint64_t bits[2];
  nl_philox(0, 0, 0, bits);
  assert_true(bits[0] == 0xe169c58d6627e8d5 && bits[1] == 0x9b00dbd8bc57ac4c);
  nl_philox(UINT64_MAX, UINT64_MAX, UINT64_MAX, bits);
  assert_true(bits[0] == 0x41c83b0e408f276d && bits[1] == 0x6d5451fda20bc7c6);
}

static void write_file(const char *path, const char *text) {
  FILE *file = fopen(path, "we");
  assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void the_tightest_quota_counts(void **state) {
  (void)state;
  char folder[] = "/tmp/nnlua-test.XXXXXX";
  assert_true(mkdtemp(folder) && chdir(folder) == 0 && mkdir("job", 0700) == 0 && mkdir("cpu", 0700) == 0);
  write_file("self", "0::/job\n");
  write_file("job/cpu.max", "max 100000\n");
  assert_int_equal(nl_cgroup_cores("self", folder), 0);
  write_file("cpu.max", "250000 100000\n");
  assert_int_equal(nl_cgroup_cores("self", folder), 3);
  write_file("self", "4:cpu:/outside/the/container\n0::/job\n");
  write_file("cpu/cpu.cfs_quota_us", "100000\n");
  write_file("cpu/cpu.cfs_period_us", "50000\n");
  assert_int_equal(nl_cgroup_cores("self", folder), 2);

  assert_int_equal(nl_cgroup_memory("self", folder), 0);
  write_file("job/memory.max", "max\n");
  write_file("memory.max", "8589934592\n");
  assert_int_equal(nl_cgroup_memory("self", folder), (int64_t)8 << 30);
  write_file("job/memory.limit_in_bytes", "1000000\n");
  assert_int_equal(nl_cgroup_memory("self", folder), 1000000);

  const char *made[] = {"memory.max",  "job/memory.max",       "job/memory.limit_in_bytes", "self", "cpu.max",
                        "job/cpu.max", "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us",     "job",  "cpu",
                        folder};
  for (int i = 0; i < NL_COUNT_OF(made); i++) assert_int_equal(remove(made[i]), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(freed_neighbours_merge),
      cmocka_unit_test(varying_sizes_keep_the_arena_bounded),
      cmocka_unit_test(the_reclaimer_runs_before_the_arena_grows),
      cmocka_unit_test(each_task_runs_once_without_denormals),
      cmocka_unit_test(a_lent_thread_leaves_the_loops_one_fewer),
      cmocka_unit_test(a_thread_that_is_given_back_joins_a_running_loop),
      cmocka_unit_test(takers_beyond_the_runs_share_them),
      cmocka_unit_test(philox_gives_the_published_bits),
      cmocka_unit_test(the_tightest_quota_counts),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
