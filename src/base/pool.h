/* pool.h: the one thread pool that all computation runs in. */
#ifndef NL_POOL_H
#define NL_POOL_H
#include <stdbool.h>
#include <stdint.h>

enum { NL_MAX_THREADS = 1024 };

/* `thread` is below nl_pool_threads() and no two running tasks of one loop share it, so it can index scratch. */
typedef void nl_task(void *context, int64_t index, int thread);

/* Runs task 0 to count - 1, each once, on whichever threads are free, with denormals flushed to zero. For equal bits
 * at any thread count, what a task computes must depend on `index` alone. A nested loop, or one started while another
 * thread has the pool, runs on its caller. */
void nl_parallel_for(int64_t count, nl_task *task, void *context);

/* The thread budget, the caller included. It starts as nl_usable_cores(), and is 1 on a thread that works alone. */
int nl_pool_threads(void);
/* Only while no other thread computes, except those that work alone, on which it does nothing. */
void nl_pool_set_threads(int count);
/* From now on the calling thread runs its loops itself. Loader workers do, to leave the pool to the model. */
void nl_pool_work_alone(void);
bool nl_pool_works_alone(void);

#endif
