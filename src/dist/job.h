/* job.h: how the processes that a launcher has started begin and end together. */
#ifndef NL_JOB_H
#define NL_JOB_H
#include "base/status.h"

/* Starts MPI under a launcher, and nothing otherwise. Call it before any thread starts. From then on, exit(0) waits for
 * the other ranks and fails if they are waiting for this one, and any other exit ends them all. */
nl_status nl_job_start(nl_error *err);
/* The same, with this rank's usual share of the cores. It does nothing if MPI has been started. */
nl_status nl_job_join(nl_error *err);

/* In a job of several ranks: prints `message` and ends them all with `status`. If they all fail alike within a moment,
 * it is printed once. */
_Noreturn void nl_job_fail(const char *message, int status);

/* Ends the process with `status`, and every other rank of its job, without a message. */
_Noreturn void nl_job_end(int status);

/* Lets any rank of several tell the first why the job should stop, without a collective. On the others it sends
 * `reason` once, unless that is 0, and returns 0. On the first it returns a reason that has come, or 0. */
int nl_job_relay(int reason);

/* A clock that never jumps, which a signal handler may read. */
double nl_seconds(void);

/* The MPI library that this program was built with, such as "MPICH 4.0.2". */
const char *nl_job_library(void);

#endif
