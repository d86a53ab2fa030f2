/* memory.h: the pool that tensors and kernel scratch come from. Large blocks share one coalescing arena on huge
 * pages, which only grows, so a steady step maps no new memory. Any thread may call these. */
#ifndef NL_MEMORY_H
#define NL_MEMORY_H
#include <stddef.h>

enum { NL_ALIGNMENT = 64 };

/* Uninitialised bytes aligned to NL_ALIGNMENT, or NULL. */
void *nl_alloc(size_t bytes);
void nl_free(void *data); /* accepts NULL */

/* `reclaim` is called on this thread before the arena grows for it, so that a garbage collector can free blocks
 * first. NULL removes it. */
void nl_memory_set_reclaimer(void (*reclaim)(void *context), void *context);

typedef struct {
  size_t in_use; /* bytes handed out and not yet freed */
  size_t peak;   /* the most in use since the last nl_memory_reset_peak */
  size_t mapped; /* the arena's size */
} nl_memory_usage;

nl_memory_usage nl_memory_used(void);
size_t nl_memory_limit(void); /* the most that the arena can grow to */
void nl_memory_reset_peak(void);

#endif
