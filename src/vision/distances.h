/* distances.h: squared Euclidean distances among queries and a gallery, a block of rows at a time, so that the whole
 * matrix never exists. Items count from 0: the queries, then the gallery. */
#ifndef NL_DISTANCES_H
#define NL_DISTANCES_H
#include "tensor/tensor.h"

typedef struct {
  const nl_tensor *query, *gallery; /* borrowed */
  int64_t queries, count;           /* `count` includes the gallery */
  struct nl_item_norm *norms;
} nl_items;

/* The features are contiguous float [Q,D] and [G,D], neither empty, with Q + G at most INT32_MAX. With `normalize`,
 * each counts as divided by max(its norm, 1e-12). Fails on one that is not finite, and then holds nothing. */
nl_status nl_items_open(nl_items *items, const nl_tensor *query, const nl_tensor *gallery, bool normalize,
                        nl_error *err);
void nl_items_close(nl_items *items);

float nl_items_distance(const nl_items *items, int64_t a, int64_t b);

/* Takes one row of distances, which it may overwrite. It runs in the pool, and `thread` is as in nl_task. */
typedef void nl_row_visitor(void *context, int64_t item, float *distances, int thread);

/* Visits each query's distances to the gallery. */
nl_status nl_items_visit_queries(const nl_items *items, nl_row_visitor *visit, void *context);
/* Visits each item's distances to all items. */
nl_status nl_items_visit_all(const nl_items *items, nl_row_visitor *visit, void *context);

#endif
