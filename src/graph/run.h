/* run.h: computes nodes. A buffer is freed, or reused by its reader, after its last use in the run, unless its node is
 * kept. A node whose value is gone is simply computed again, and that is all that replay is. */
#ifndef NL_RUN_H
#define NL_RUN_H
#include "graph/record.h"

typedef enum {
  NL_FREE_INTERMEDIATES,
  NL_KEEP_INTERMEDIATES, /* for a record that is still growing, whose later nodes may read any but NL_RECOMPUTE's */
} nl_retention;

/* Gives each root a value, which lasts until the next run. Reports the record's own failure first, if it has one. */
nl_status nl_run(nl_record *r, nl_node *const *roots, int count, nl_retention retention, nl_error *err);

/* Replaces the owned *tensor by a copy, unless it has that layout already. */
nl_status nl_make_dense(nl_tensor *tensor, nl_layout layout, nl_error *err);
/* Replaces the owned *tensor by a copy. */
nl_status nl_make_copy(nl_tensor *tensor, nl_layout layout, nl_error *err);

#endif
