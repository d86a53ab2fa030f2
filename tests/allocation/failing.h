/* failing.h: makes chosen allocations fail, on any thread. It stands in for the process's malloc, so no code can go
 * round it, the libraries' included. */
#ifndef FAILING_H
#define FAILING_H
#include <stdbool.h>
#include <stdint.h>

enum {
  FAIL_OWN = 1,     /* nnlua's calls of malloc, calloc, realloc and nl_alloc */
  FAIL_LIBRARY = 2, /* the libraries' calls of the first three */
  FAIL_LUA = 4,     /* Lua's allocator, which collects garbage and asks again before it gives up */
  FAIL_THREAD = 8,  /* pthread_create */
};

/* Of the requests of these kinds from now on, counted from 1, refuses `first` to `last`. Of those that Lua's compiler
 * makes for a file, only the first few count: it has thousands, and one way out for them all. */
void failing_start(int kinds, int64_t first, int64_t last);
/* Returns how many requests there were. */
int64_t failing_stop(void);

/* Until failing_stop, `observe` hears of each request before it is judged. It may call failing_refuse. */
void failing_observe(void (*observe)(int64_t request));
void failing_refuse(int64_t first, int64_t last);
bool failing_refuses(int64_t request);

/* Spares this thread, and has its next request of Lua's allocator call `pause` first. */
void failing_pause_thread(void (*pause)(void));

#endif
