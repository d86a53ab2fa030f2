/* ranking.h: how well features re-identify, by Market-1501's protocol. Each query ranks the gallery by distance, less
 * the images that have both its identity and its camera. Equal distances keep the gallery's order. */
#ifndef NL_RANKING_H
#define NL_RANKING_H
#include "tensor/tensor.h"

typedef struct {
  const nl_tensor *features;    /* as nl_items_open takes them */
  const int64_t *ids, *cameras; /* one for each row */
} nl_ranked_images;

typedef struct {
  bool normalize, rerank;
} nl_ranking_options;

enum { NL_CMC_RANKS = 50 };

/* Fractions, over the queries that have a match. */
typedef struct {
  double mean_average_precision;
  double cmc[NL_CMC_RANKS]; /* cmc[k - 1]: a match is among the first k */
} nl_ranking_scores;

/* NL_INVALID if a feature is not finite or no query has a match. The scores do not depend on the thread count. */
nl_status nl_score_ranking(nl_ranking_scores *scores, nl_ranked_images query, nl_ranked_images gallery,
                           nl_ranking_options options, nl_error *err);

#endif
