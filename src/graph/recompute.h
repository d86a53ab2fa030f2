/* recompute.h: trading time for memory. Backward replays whatever has no value, so all there is to decide is which
 * nodes not to keep. Statistics are always kept: they are small, and a kernel of their own would round them otherwise.
 */
#ifndef NL_RECOMPUTE_H
#define NL_RECOMPUTE_H
#include "graph/record.h"

/* Marks the nodes from index `first` on as NL_RECOMPUTE or NL_RECOMPUTE_IN_SEGMENTS. */
void nl_recompute_from(nl_record *r, int64_t first, nl_storing storing);

/* Keeps what the marked nodes are computed from in their place. It comes after forward has been planned, so that what
 * is fused, and with that every bit, is as it is without recomputation. */
nl_status nl_keep_sources_instead(nl_record *r, nl_error *err);

#endif
