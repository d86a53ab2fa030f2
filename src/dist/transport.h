/* transport.h: the little of MPI that nnlua uses. It lives in a loadable module, because merely linking MPI slows the
 * start of every run and takes over signals. Only the thread that started it may call it. */
#ifndef NL_TRANSPORT_H
#define NL_TRANSPORT_H
#include "dist/comm.h"

typedef int nl_group;  /* an MPI communicator */
typedef int nl_ticket; /* a transfer in flight, whose buffers must stay until `test` has said that it is over */

typedef struct {
  /* Returns the group of all ranks. Any later error of MPI's goes to `on_error`, which must not return. */
  nl_group (*start)(void (*on_error)(const char *text));
  void (*finish)(void);
  void (*abort)(int status);

  int (*rank)(nl_group group);
  int (*size)(nl_group group);
  int (*rank_in_job)(nl_group group, int rank);
  /* Blocks until the whole group has called it. With a negative `color`, the result is no group. */
  nl_group (*split)(nl_group group, int color, int key);

  nl_ticket (*reduce)(nl_group group, void *data, int count, nl_dtype dtype, nl_reduction reduction);
  nl_ticket (*broadcast)(nl_group group, void *data, int bytes, int root);
  /* Every rank's `bytes` to every rank. */
  nl_ticket (*exchange)(nl_group group, const void *mine, void *all, int bytes);
  /* Every rank's `bytes[rank]` to `offsets[rank]` at `root`, which may be NL_EVERY_RANK. */
  nl_ticket (*gather)(nl_group group, const void *mine, void *all, const int64_t *bytes, const int64_t *offsets,
                      int root);
  bool (*test)(nl_ticket *ticket); /* also moves every other transfer along */

  /* Neither waits. What is sent must stay for good. `receive` returns the sender, or -1 if nothing has come. */
  void (*send)(nl_group group, int to, const void *data, int bytes);
  int (*receive)(nl_group group, void *data, int most_bytes);
} nl_transport;

/* NULL until nl_transport_load has succeeded, and so always in a job of one rank. */
extern const nl_transport *nl_mpi;
nl_status nl_transport_load(nl_error *err);

#endif
