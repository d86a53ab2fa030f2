/* alias.h: writes in place, on a record whose nodes never change. A write makes a new node and notes it as the
 * successor of the old; views of the old one are then taken again from the new. So a program sees the aliasing that
 * real tensors have, and gradients stay right. */
#ifndef NL_ALIAS_H
#define NL_ALIAS_H
#include "graph/record.h"

/* `result` as a program may hold it: a node that aliases nothing that the program holds already. */
nl_node *nl_expose(nl_record *r, nl_node *result);
/* What an exposed node, or a view of one, has become. */
nl_node *nl_latest(nl_record *r, nl_node *node);
/* What `node` is a view of, through any number of views; or itself. */
const nl_node *nl_viewed(const nl_node *node);
/* The strides that `node` would have if what it views were contiguous, in a tensor without storage. */
nl_tensor nl_apparent_layout(const nl_node *node);
/* Writes `value`, converted and broadcast, through `node`, which is the latest. */
void nl_overwrite(nl_record *r, nl_node *node, nl_node *value);

/* Before `storage` is written, gives the leaves that share it copies of their own. */
void nl_preserve_leaves(nl_record *r, const nl_storage *storage);

#endif
