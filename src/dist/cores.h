/* cores.h: how the ranks of one host divide its cores. */
#ifndef NL_CORES_H
#define NL_CORES_H
#include "base/status.h"
#include <sched.h>

/* Where a rank runs. */
typedef struct {
  char host[72];
  cpu_set_t cores; /* its affinity mask */
  int quota;       /* its cgroup's, in cores, or 0 */
  int threads;     /* what the user has asked for, or 0 */
} nl_seat;

/* The threads for `rank`: its part of each core that it may run on, within its part of the quota, and at least 1. */
int nl_seat_threads(const nl_seat *seats, int count, int rank);

typedef struct {
  int hosts, fewest_threads, most_threads;
} nl_job_layout;

/* A collective of the world, which sets every rank's thread budget: to `threads`, or to its share if that is 0. */
nl_status nl_share_cores(int threads, nl_error *err);
/* What that came to. */
nl_job_layout nl_shared_cores(void);

#endif
