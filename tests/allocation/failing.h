/* failing.h: makes chosen allocations fail, on any thread. It stands in for the process's malloc, so no code can go
 * round it, the libraries' included. */
#ifndef FAILING_H
#define FAILING_H
#include <stdbool.h>
#include <stdint.h>

enum {
  FAIL_C = 1,      /* malloc, calloc, realloc and nl_alloc */
  FAIL_LUA = 2,    /* Lua's allocator, which collects garbage and asks again before it gives up */
  FAIL_THREAD = 4, /* pthread_create */
};

/* Of the requests of these kinds from now on, counted from 1, refuses `first` to `last`. */
void failing_start(int kinds, int64_t first, int64_t last);
/* Returns how many requests there were. */
int64_t failing_stop(void);

#endif
