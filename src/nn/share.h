/* share.h: one rank's part of a batch that spans all ranks. */
#ifndef NL_SHARE_H
#define NL_SHARE_H
#include "graph/ops.h"

typedef struct {
  nl_exchange exchange;
  int64_t first, own, total; /* samples: those of earlier ranks, this rank's, and all */
  int64_t held;              /* `own`; or if that is 0, the stand-ins that it runs, which count for nothing */
} nl_share;                  /* zeroed, the batch is this process's alone */

/* The rows of every rank's `x`, in rank order. */
nl_node *nl_rows_of_all_ranks(nl_record *r, nl_node *x, const nl_share *share);

#endif
