/* derive.h: gradients are more nodes on the same record, so they are fused, run and freed like any others. */
#ifndef NL_DERIVE_H
#define NL_DERIVE_H
#include "graph/record.h"

/* Given the gradients of `count` outputs (NULL for none), sets `gradient` on every node that needs one and has one. */
void nl_derive(nl_record *r, nl_node *const *outputs, nl_node *const *gradients, int count);

/* Marks as kept exactly the nodes that the gradients of these outputs would read. It derives them to find out, and
 * leaves the record as it was, so no op has to list what its gradient needs. */
void nl_keep_for_backward(nl_record *r, nl_node *const *outputs, int count);

#endif
