/* work.h: dividing a kernel's work, and finding it scratch. */
#ifndef NL_WORK_H
#define NL_WORK_H
#include "base/arith.h"
#include "base/memory.h"
#include "base/pool.h"
#include "tensor/tensor.h"

enum {
  NL_FLOATS_PER_TASK = 1 << 14, /* of a kernel that only passes over memory */
  NL_MOST_CHUNKS = 64,          /* of a reduction, each with partial sums of its own */
  NL_TASKS_PER_THREAD = 8,      /* enough that the threads finish together */
};

typedef struct {
  int64_t start, end;
} nl_range;

/* Of numbers that are not negative. Intel's older cores divide 32 bits three times as fast as 64. */
static inline int64_t nl_quotient(int64_t a, int64_t b) { return (a | b) >> 32 ? a / b : (uint32_t)a / (uint32_t)b; }

/* Part `index` of 0 to total - 1 cut into `parts` nearly equal ones. */
static inline nl_range nl_part(int64_t total, int64_t parts, int64_t index) {
  return (nl_range){nl_quotient(total * index, parts), nl_quotient(total * (index + 1), parts)};
}

typedef struct {
  nl_range items, within;
} nl_share;

/* A task's share of `items` that each have `size` parts: several items or, if there are more tasks, some of one. It may
 * be empty. */
static inline nl_share nl_share_of(int64_t items, int64_t size, int64_t tasks, int64_t task) {
  int64_t sharers = nl_max(1, nl_min(size, tasks / items)), teams = tasks / sharers;
  if (task >= teams * sharers) return (nl_share){0};
  return (nl_share){nl_part(items, teams, task / sharers), nl_part(size, sharers, task % sharers)};
}

/* The size of the nearly equal pieces, of at most `largest`, that cover `total`. */
static inline int64_t nl_even_piece(int64_t total, int64_t largest) {
  return nl_ceil_div(total, nl_ceil_div(total, nl_max(1, largest)));
}

/* How many tasks to make of `rows` rows of `width` floats. It depends on nothing else, as a reduction's must not. */
static inline int64_t nl_task_count(int64_t rows, int64_t width) {
  return nl_min(rows, nl_ceil_div(rows * width, NL_FLOATS_PER_TASK));
}

static inline int64_t nl_chunk_count(int64_t rows, int64_t width) {
  enum { FEWEST_ROWS = 16 }; /* or adding up the chunks would be most of the work */
  return nl_min(nl_min(nl_task_count(rows, width), nl_ceil_div(rows, FEWEST_ROWS)), NL_MOST_CHUNKS);
}

/* How many tasks to make where the results do not depend on that. */
static inline int64_t nl_enough_tasks(void) {
  return nl_pool_threads() > 1 ? NL_TASKS_PER_THREAD * nl_pool_threads() : 1;
}

static inline float *nl_floats(const nl_tensor *tensor) { return tensor ? nl_tensor_data(tensor) : NULL; }

/* Owns the scratch of one kernel call. Start it zeroed, and check `failed` before touching any block. */
typedef struct {
  void *block[20];
  int count;
  bool failed;
  nl_tensor weights; /* as the kernel wants them, and perhaps shared with later calls */
} nl_scratch;

static inline void *nl_scratch_take(nl_scratch *scratch, int64_t count, size_t bytes_each) {
  void *block = nl_alloc(count * bytes_each);
  scratch->failed |= !block;
  return scratch->block[scratch->count++] = block;
}

/* Frees every block, and says whether they could all be had. */
static inline nl_status nl_scratch_free(nl_scratch *scratch) {
  while (scratch->count > 0) nl_free(scratch->block[--scratch->count]);
  nl_tensor_release(&scratch->weights);
  return scratch->failed ? NL_NO_MEMORY : NL_OK;
}

/* A block for each thread, on cache lines of its own. */
typedef struct {
  char *first;
  int64_t bytes;
} nl_per_thread;

static inline nl_per_thread nl_scratch_per_thread(nl_scratch *scratch, int64_t count, size_t bytes_each) {
  int64_t bytes = nl_round_up(count * (int64_t)bytes_each, NL_ALIGNMENT);
  return (nl_per_thread){nl_scratch_take(scratch, nl_pool_threads(), bytes), bytes};
}

static inline void *nl_of_thread(nl_per_thread blocks, int thread) { return blocks.first + thread * blocks.bytes; }

#endif
