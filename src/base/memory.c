#include "base/memory.h"

#include "base/cgroup.h"
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes) ((void)0)
#endif

enum {
  HUGE_PAGE = 2 << 20,
  SMALLEST_IN_ARENA = 64 << 10, /* smaller blocks would only fragment it, and malloc serves them well */
  OUTSIDE_ARENA = 64 << 20,     /* left for code, stacks and Lua in a container, which kills at its limit */
};

/* Sits in the NL_ALIGNMENT bytes before every block. */
typedef struct header {
  size_t bytes;             /* the header's own included */
  struct header *next_free; /* in address order, so that neighbours can merge */
  void *allocation;         /* what malloc gave for it; NULL in the arena */
} header;

static struct {
  pthread_mutex_t lock;
  char *base; /* of the reserved address range, whose first usage.mapped bytes are usable */
  size_t reserved;
  header *first_free;
  nl_memory_usage usage;
} arena = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local struct {
  void (*reclaim)(void *context);
  void *context;
} reclaimer;

static size_t round_up(size_t bytes, size_t multiple) { return (bytes + multiple - 1) / multiple * multiple; }
static char *end_of(header *block) { return (char *)block + block->bytes; }

/* No more than the machine or container could back, so that an absurd request is an error and not a kill. */
static size_t bytes_to_reserve(void) {
  struct sysinfo machine;
  if (sysinfo(&machine) != 0) machine = (struct sysinfo){.totalram = (size_t)1 << 36, .mem_unit = 1};
  size_t memory = machine.totalram * machine.mem_unit, allowed = (size_t)nl_cgroup_memory(NL_OWN_CGROUP);
  allowed -= allowed / 2 < OUTSIDE_ARENA ? allowed / 2 : OUTSIDE_ARENA;
  size_t bytes = (allowed > 0 && allowed < memory ? allowed : memory) + machine.totalswap * machine.mem_unit;
  struct rlimit limit; /* under an address-space limit, leave room for stacks, Lua and BLAS */
  if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur / 2 < bytes) bytes = limit.rlim_cur / 2;
  const char *setting = getenv("NNLUA_MEMORY_MB");
  size_t megabytes = setting ? strtoul(setting, NULL, 10) : 0;
  return megabytes > 0 && megabytes < bytes >> 20 ? (megabytes << 20) + HUGE_PAGE : bytes;
}

static void reserve_addresses(void) {
  for (size_t bytes = bytes_to_reserve(); bytes > HUGE_PAGE; bytes /= 2) {
    char *start = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) continue;
    arena.base = start + (round_up((uintptr_t)start, HUGE_PAGE) - (uintptr_t)start);
    arena.reserved = bytes - HUGE_PAGE;
    (void)madvise(arena.base, arena.reserved, MADV_HUGEPAGE); /* small pages work too, only slower */
    return;
  }
}

static void add_free(header *block) {
  header *before = NULL, **link = &arena.first_free;
  for (; *link && *link < block; link = &before->next_free) before = *link;
  block->next_free = *link;
  *link = block;
  if (block->next_free && end_of(block) == (char *)block->next_free) {
    block->bytes += block->next_free->bytes;
    block->next_free = block->next_free->next_free;
  }
  if (before && end_of(before) == (char *)block) {
    before->bytes += block->bytes;
    before->next_free = block->next_free;
  }
}

static header *take_best_fit(size_t bytes) {
  header **best = NULL;
  for (header **link = &arena.first_free; *link; link = &(*link)->next_free)
    if ((*link)->bytes >= bytes && (!best || (*link)->bytes < (*best)->bytes)) best = link;
  if (!best) return NULL;

  header *block = *best;
  *best = block->next_free;
  if (block->bytes > bytes) {
    header *rest = (header *)((char *)block + bytes);
    ASAN_UNPOISON_MEMORY_REGION(rest, sizeof *rest);
    *rest = (header){.bytes = block->bytes - bytes, .next_free = block->next_free};
    *best = rest;
    block->bytes = bytes;
  }
  return block;
}

/* Extends the arena until its last free block holds `bytes`. */
static bool grow(size_t bytes) {
  if (!arena.base) reserve_addresses();
  if (!arena.base) return false;
  char *top = arena.base + arena.usage.mapped;
  for (header *block = arena.first_free; block; block = block->next_free)
    if (end_of(block) == top) bytes -= block->bytes;
  bytes = round_up(bytes, HUGE_PAGE);
  if (bytes > arena.reserved - arena.usage.mapped || mprotect(top, bytes, PROT_READ | PROT_WRITE) != 0) return false;

  arena.usage.mapped += bytes;
  header *block = (header *)top;
  *block = (header){.bytes = bytes};
  ASAN_POISON_MEMORY_REGION(block + 1, bytes - sizeof *block);
  add_free(block);
  return true;
}

static header *take_from_arena(size_t bytes, bool may_grow) {
  pthread_mutex_lock(&arena.lock);
  header *block = take_best_fit(bytes);
  if (!block && may_grow && grow(bytes)) block = take_best_fit(bytes);
  pthread_mutex_unlock(&arena.lock);
  return block;
}

/* Aligned by hand, because glibc's aligned_alloc fragments the heap, which then creeps up over a long run. */
static header *take_from_heap(size_t bytes) {
  char *start = malloc(bytes + NL_ALIGNMENT);
  if (!start) return NULL;
  size_t gap = round_up((uintptr_t)start, NL_ALIGNMENT) - (uintptr_t)start;
  header *block = (header *)(start + gap);
  *block = (header){.bytes = bytes, .allocation = start};
  ASAN_POISON_MEMORY_REGION(block + 1, bytes + NL_ALIGNMENT - gap - sizeof *block);
  return block;
}

static header *take_block(size_t bytes) {
  bool is_small = bytes < SMALLEST_IN_ARENA;
  header *block = is_small ? take_from_heap(bytes) : take_from_arena(bytes, false);
  if (block) return block;
  if (reclaimer.reclaim) reclaimer.reclaim(reclaimer.context);
  return is_small ? take_from_heap(bytes) : take_from_arena(bytes, true);
}

static void lock_arena(void) { pthread_mutex_lock(&arena.lock); }
static void unlock_arena(void) { pthread_mutex_unlock(&arena.lock); }

/* A child would wait for ever for a lock that another thread held at the fork. */
__attribute__((constructor)) static void prepare_for_forks(void) {
  pthread_atfork(lock_arena, unlock_arena, unlock_arena);
}

void *nl_alloc(size_t bytes) {
  if (bytes > SIZE_MAX / 2) return NULL;
  /* Even an empty block's address lies within it, or leak checkers take it for lost. */
  header *block = take_block(NL_ALIGNMENT + round_up(bytes ? bytes : 1, NL_ALIGNMENT));
  if (!block) return NULL;
  pthread_mutex_lock(&arena.lock);
  arena.usage.in_use += block->bytes;
  if (arena.usage.in_use > arena.usage.peak) arena.usage.peak = arena.usage.in_use;
  pthread_mutex_unlock(&arena.lock);
  ASAN_UNPOISON_MEMORY_REGION((char *)block + NL_ALIGNMENT, bytes);
  return (char *)block + NL_ALIGNMENT;
}

void nl_free(void *data) {
  if (!data) return;
  header *block = (header *)((char *)data - NL_ALIGNMENT);
  void *allocation = block->allocation;
  ASAN_POISON_MEMORY_REGION(data, block->bytes - NL_ALIGNMENT);
  pthread_mutex_lock(&arena.lock);
  arena.usage.in_use -= block->bytes;
  if (!allocation) add_free(block);
  pthread_mutex_unlock(&arena.lock);
  free(allocation);
}

void nl_memory_set_reclaimer(void (*reclaim)(void *context), void *context) {
  reclaimer.reclaim = reclaim;
  reclaimer.context = context;
}

nl_memory_usage nl_memory_used(void) {
  pthread_mutex_lock(&arena.lock);
  nl_memory_usage usage = arena.usage;
  pthread_mutex_unlock(&arena.lock);
  return usage;
}

size_t nl_memory_limit(void) {
  pthread_mutex_lock(&arena.lock);
  if (!arena.base) reserve_addresses();
  size_t limit = arena.reserved;
  pthread_mutex_unlock(&arena.lock);
  return limit;
}

void nl_memory_reset_peak(void) {
  pthread_mutex_lock(&arena.lock);
  arena.usage.peak = arena.usage.in_use;
  pthread_mutex_unlock(&arena.lock);
}
