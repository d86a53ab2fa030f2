/* rerank.h: k-reciprocal re-ranking (Zhong et al., 2017) with k1 = 20, k2 = 6 and lambda = 0.3. Each item's
 * neighbourhood is a sparse row, so memory grows with the number of items and not with its square. */
#ifndef NL_RERANK_H
#define NL_RERANK_H
#include "vision/distances.h"

/* As nl_items_visit_queries, with the re-ranked distances. */
nl_status nl_rerank_visit_queries(const nl_items *items, nl_row_visitor *visit, void *context);

#endif
