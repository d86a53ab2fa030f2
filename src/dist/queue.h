/* queue.h: what the files of src/dist share. A collective has two stages. First its ranks exchange headers, which
 * shows whether they mean the same one. Then its data moves, when that of all earlier ones has. The stages use two MPI
 * communicators, so each sees its calls in the same order on every rank, whenever the ranks happen to poll. */
#ifndef NL_QUEUE_H
#define NL_QUEUE_H
#include "dist/transport.h"

enum { NL_PIECES_IN_FLIGHT = 4 };

typedef struct {
  char text[240];
} nl_description;

struct nl_comm {
  int rank, size;
  nl_group headers, data; /* only if size > 1 */
  char name[48];          /* "world", or "world.2" for its second split */
  int splits;
  nl_request *first, *last; /* unfinished, oldest first */
  nl_request *ending;       /* its last collective, when the process ends */
  nl_comm *next;            /* all communicators are a list that starts at the world */
};

typedef struct {
  uint64_t signature;
  int64_t bytes;
} nl_header;

struct nl_request {
  nl_comm *comm;
  nl_request *next;
  nl_collective collective; /* without its label and tensor, which were borrowed */
  nl_description description;
  enum { NL_MEETING, NL_MOVING, NL_DISAGREEING, NL_DONE } stage;
  bool released;
  nl_tensor target;   /* the caller's tensor, if the buffer is a copy */
  nl_tensor buffer;   /* contiguous */
  nl_tensor gathered; /* every rank's bytes or, when they disagree, every rank's description */
  int64_t posted;     /* elements of the buffer, or bytes of what is gathered */
  int speaker;        /* of a large allgather: the rank whose bytes are being posted */
  int in_flight;
  nl_ticket tickets[NL_PIECES_IN_FLIGHT]; /* oldest first */
  int64_t *sizes;                         /* of a gather: each rank's bytes, and then each rank's offset */
  nl_header header, headers[];
};

/* Makes `err` the failure of every request from now on, unless there has been one. */
nl_status nl_break_off(nl_status status, const nl_error *err);

/* Makes the world all of MPI's ranks. */
void nl_world_start(nl_group everyone);
/* The whole job again, for what must get through when collectives cannot. */
nl_group nl_side_channel(void);
/* Messages number ranks as the world does. */
int nl_rank_in_job(const nl_comm *comm, int rank);
/* Starts, waits and releases. */
nl_status nl_comm_run(nl_comm *comm, nl_collective collective, nl_error *err);

/* Gives the core away between polls: briefly if something happened within `idle` seconds, and longer otherwise. */
void nl_pause(double idle);
/* Tells any rank that has timed out what this one is waiting in, if anything. */
void nl_answer_roll_calls(void);

#endif
