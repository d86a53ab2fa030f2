#include "dist/cores.h"

#include "base/arith.h"
#include "base/cpu.h"
#include "base/pool.h"
#include "dist/queue.h"
#include <string.h>
#include <unistd.h>

static nl_job_layout layout;

static bool same_host(const nl_seat *a, const nl_seat *b) { return strcmp(a->host, b->host) == 0; }

int nl_seat_threads(const nl_seat *seats, int count, int rank) {
  const nl_seat *own = &seats[rank];
  if (own->threads > 0) return own->threads;
  int neighbours = 0, users[CPU_SETSIZE] = {0};
  for (const nl_seat *seat = seats; seat < seats + count; seat++) {
    if (!same_host(seat, own)) continue;
    neighbours++;
    for (int core = 0; core < CPU_SETSIZE; core++) users[core] += CPU_ISSET(core, &seat->cores) != 0;
  }
  double share = 1e-6; /* so that three thirds make one */
  for (int core = 0; core < CPU_SETSIZE; core++)
    if (CPU_ISSET(core, &own->cores)) share += 1.0 / users[core];
  int64_t threads = (int64_t)share;
  if (own->quota > 0 && neighbours > 0) threads = nl_min(threads, own->quota / neighbours);
  return (int)nl_max(1, threads);
}

static bool is_first_on_host(const nl_seat *seats, int rank) {
  for (int earlier = 0; earlier < rank; earlier++)
    if (same_host(&seats[earlier], &seats[rank])) return false;
  return true;
}

/* Every rank's `bytes` at `mine`, end to end. */
static nl_status gather(nl_tensor *all, const void *mine, int64_t bytes, nl_error *err) {
  nl_tensor own;
  NL_TRY(nl_tensor_new(&own, NL_U8, NL_SHAPE(bytes), NL_CONTIGUOUS, err));
  memcpy(nl_tensor_data(&own), mine, bytes);
  nl_collective census = {.kind = NL_COMM_GATHER, .label = "its start", .tensor = &own, .root = NL_EVERY_RANK};
  nl_request *request;
  nl_status status = nl_request_start(&request, nl_world(), census, err);
  if (status == NL_OK) status = nl_request_wait(request, err);
  if (status == NL_OK) *all = nl_tensor_share(nl_request_received(request));
  nl_request_release(request);
  nl_tensor_release(&own);
  return status;
}

nl_status nl_share_cores(int threads, nl_error *err) {
  const nl_comm *world = nl_world();
  if (world->size == 1) {
    if (threads > 0) nl_pool_set_threads(threads);
    return NL_OK;
  }
  nl_seat own = {.quota = nl_core_quota(), .threads = threads};
  if (sched_getaffinity(0, sizeof own.cores, &own.cores) != 0) /* the host has more cores than a mask holds */
    memset(&own.cores, 0xff, sizeof own.cores);
  gethostname(own.host, sizeof own.host - 1);
  nl_tensor all;
  NL_TRY(gather(&all, &own, sizeof own, err));
  const nl_seat *seats = nl_tensor_data(&all);
  nl_pool_set_threads(nl_seat_threads(seats, world->size, world->rank));
  layout = (nl_job_layout){.fewest_threads = NL_MAX_THREADS};
  for (int rank = 0; rank < world->size; rank++) layout.hosts += is_first_on_host(seats, rank);
  nl_tensor_release(&all);

  threads = nl_pool_threads();
  NL_TRY(gather(&all, &threads, sizeof threads, err));
  const int *budgets = nl_tensor_data(&all);
  for (int rank = 0; rank < world->size; rank++) {
    layout.fewest_threads = (int)nl_min(layout.fewest_threads, budgets[rank]);
    layout.most_threads = (int)nl_max(layout.most_threads, budgets[rank]);
  }
  nl_tensor_release(&all);
  return NL_OK;
}

nl_job_layout nl_shared_cores(void) {
  return nl_world()->size > 1 ? layout : (nl_job_layout){1, nl_pool_threads(), nl_pool_threads()};
}
