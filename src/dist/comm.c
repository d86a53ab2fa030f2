#include "dist/queue.h"

#include "base/pool.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static nl_comm world = {.size = 1, .name = "world"};
static nl_group side_channel;
static _Thread_local bool started_mpi;
static pthread_mutex_t splitting = PTHREAD_MUTEX_INITIALIZER; /* without MPI, any thread may split */

nl_comm *nl_world(void) { return &world; }
nl_group nl_side_channel(void) { return side_channel; }
int nl_comm_rank(const nl_comm *comm) { return comm->rank; }
int nl_comm_size(const nl_comm *comm) { return comm->size; }
int nl_rank_in_job(const nl_comm *comm, int rank) { return nl_mpi->rank_in_job(comm->data, rank); }

nl_status nl_comm_check_thread(nl_error *err) {
  if (nl_pool_works_alone())
    return nl_fail(err, NL_INVALID, "dist belongs to the main thread; a loader worker cannot use it");
  return !nl_mpi || started_mpi ? NL_OK : nl_fail(err, NL_INVALID, "dist belongs to the thread that started MPI");
}

static void adopt(nl_comm *comm, nl_group group) {
  comm->rank = nl_mpi->rank(group);
  comm->size = nl_mpi->size(group);
  comm->data = group;
  comm->headers = nl_mpi->split(group, 0, 0);
}

void nl_world_start(nl_group everyone) {
  started_mpi = true;
  adopt(&world, everyone);
  side_channel = nl_mpi->split(everyone, 0, 0);
}

nl_status nl_comm_run(nl_comm *comm, nl_collective collective, nl_error *err) {
  nl_request *request;
  NL_TRY(nl_request_start(&request, comm, collective, err));
  nl_status status = nl_request_wait(request, err);
  nl_request_release(request);
  return status;
}

nl_status nl_comm_sum(nl_comm *comm, const nl_tensor *contiguous, const char *label, nl_error *err) {
  return nl_comm_run(comm, (nl_collective){.kind = NL_COMM_REDUCE, .label = label, .tensor = contiguous}, err);
}

nl_status nl_comm_split(nl_comm *comm, int color, int key, nl_comm **part, nl_error *err) {
  *part = NULL;
  /* MPI's split has no timeout, so it starts only when all have come. */
  NL_TRY(nl_comm_run(comm, (nl_collective){.kind = NL_COMM_MEET, .label = "split or duplicate"}, err));
  nl_group group = comm->size > 1 ? nl_mpi->split(comm->data, color, key) : 0;
  pthread_mutex_lock(&splitting);
  comm->splits++;
  nl_comm *made = color < 0 ? NULL : malloc(sizeof *made);
  if (made) {
    *made = (nl_comm){.size = 1, .next = world.next};
    snprintf(made->name, sizeof made->name, "%.32s.%d", comm->name, comm->splits);
    if (comm->size > 1) adopt(made, group);
    *part = world.next = made;
  }
  pthread_mutex_unlock(&splitting);
  if (made || color < 0) return NL_OK;
  nl_error_set(err, "out of memory for a communicator");
  return comm->size > 1 ? nl_break_off(NL_NO_MEMORY, err) : NL_NO_MEMORY; /* other ranks would count on this one */
}
