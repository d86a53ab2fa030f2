/* comm.h: communicators and their collectives. All ranks of a communicator must start the same collectives in the same
 * order, which is checked before any data moves. Once a collective has failed, all later ones fail and so does the job.
 * Only the program's main thread may use them. */
#ifndef NL_COMM_H
#define NL_COMM_H
#include "tensor/tensor.h"

typedef struct nl_comm nl_comm; /* lives until the process ends */
typedef struct nl_request nl_request;

nl_comm *nl_world(void);
int nl_comm_rank(const nl_comm *comm); /* from 0 */
int nl_comm_size(const nl_comm *comm);
nl_status nl_comm_check_thread(nl_error *err);

/* Blocks until every rank holds the sum, in place. `label` names it in messages, and must be the same on all ranks. */
nl_status nl_comm_sum(nl_comm *comm, const nl_tensor *contiguous, const char *label, nl_error *err);

/* The ranks that give the same color, in order of key and then of rank. With a negative color, *part is NULL. */
nl_status nl_comm_split(nl_comm *comm, int color, int key, nl_comm **part, nl_error *err);

typedef enum {
  NL_COMM_MEET,      /* no tensor */
  NL_COMM_REDUCE,    /* in place, at any strides; 16-bit types are reduced in float */
  NL_COMM_BROADCAST, /* in place, at any strides */
  NL_COMM_SEND,      /* all receive the root's bytes, however many */
  NL_COMM_GATHER,    /* the root receives every rank's bytes, however many, end to end */
} nl_collective_kind;

typedef enum { NL_COMM_SUM, NL_COMM_MAX, NL_COMM_MIN } nl_reduction;

enum { NL_EVERY_RANK = -1 }; /* as the root of a gather */

typedef struct {
  nl_collective_kind kind;
  const char *label;
  const nl_tensor *tensor; /* the request keeps its storage alive */
  nl_reduction reduction;
  int root;
} nl_collective;

/* On failure *started is NULL. Requests advance only inside the calls of this header. */
nl_status nl_request_start(nl_request **started, nl_comm *comm, nl_collective collective, nl_error *err);
nl_status nl_request_test(nl_request *request, bool *done, nl_error *err);
nl_status nl_request_wait(nl_request *request, nl_error *err);
/* The bytes that a finished send or gather has brought to this rank, or NULL. */
const nl_tensor *nl_request_received(const nl_request *request);
/* Accepts NULL. An unfinished collective still runs to its end. */
void nl_request_release(nl_request *request);

/* How many seconds a wait may last. It may be infinite. */
double nl_comm_timeout(void);
void nl_comm_set_timeout(double seconds);

#endif
