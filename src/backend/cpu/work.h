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
};

typedef struct {
  int64_t start, end;
} nl_range;

/* Part `index` of 0 to total - 1 cut into `parts` nearly equal ones. */
static inline nl_range nl_part(int64_t total, int64_t parts, int64_t index) {
  return (nl_range){total * index / parts, total * (index + 1) / parts};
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

static inline float *nl_floats(const nl_tensor *tensor) { return tensor ? nl_tensor_data(tensor) : NULL; }

/* Owns the scratch of one kernel call. Start it zeroed, and check `failed` before touching any block. */
typedef struct {
  void *block[12];
  int count;
  bool failed;
} nl_scratch;

static inline void *nl_scratch_take(nl_scratch *scratch, int64_t count, size_t bytes_each) {
  void *block = nl_alloc(count * bytes_each);
  scratch->failed |= !block;
  return scratch->block[scratch->count++] = block;
}

/* Frees every block, and says whether they could all be had. */
static inline nl_status nl_scratch_free(nl_scratch *scratch) {
  while (scratch->count > 0) nl_free(scratch->block[--scratch->count]);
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
