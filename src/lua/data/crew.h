/* crew.h: a loader's worker threads. Each has its own Lua state, and all work on the oldest unfinished batch, a sample
 * at a time, so that the memory in flight does not grow with their number. They share the pool's budget. */
#ifndef NLUA_CREW_H
#define NLUA_CREW_H
#include "lua/data/batch.h"
#include "lua/data/list.h"

/* A value that workers share with the state that started them: one of the two. */
typedef struct {
  nl_tensor tensor;
  nlua_list *list;
} nlua_shared;

/* What each worker passes to the module "data.worker", for the function that produces a sample. */
typedef struct {
  char *path, *cpath; /* for `require` */
  char *parcel;
  size_t parcel_bytes;
  nlua_shared *shared;
  int64_t shared_count;
} nlua_orders;

typedef struct nlua_crew nlua_crew;

/* A crew with no threads and empty orders, or NULL. It will free whatever is put in the orders. */
nlua_crew *nlua_crew_new(void);
nlua_orders *nlua_crew_orders(nlua_crew *crew);
/* Fails only if the system allows no thread at all. */
nl_status nlua_crew_start(nlua_crew *crew, int threads, nl_error *err);
/* Interrupts the workers and waits for them. One that is stuck in a system call is left to end by itself. */
void nlua_crew_free(nlua_crew *crew);

void nlua_crew_submit(nlua_crew *crew, nlua_batch *batch);
/* NULL if the batch is still being filled after that long. Otherwise it is complete, unless the failure has happened.
 */
const nlua_failure *nlua_crew_wait(nlua_crew *crew, const nlua_batch *batch, int milliseconds);

#endif
