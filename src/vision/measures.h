/* measures.h: the scores of the BSDS boundary benchmark, from its counts. docs/edge-benchmark.md defines them. */
#ifndef NL_MEASURES_H
#define NL_MEASURES_H
#include "vision/boundaries.h"

typedef struct {
  double threshold, recall, precision, f;
} nl_boundary_point;

typedef struct {
  nl_boundary_point ods, ois; /* OIS has no one threshold, and gives 0 */
  double ap, r50;
} nl_boundary_scores;

/* `counts` is [images, thresholds]. Also fills the dataset's `curve`, for each threshold, and each image's `best`. */
nl_boundary_scores nl_measure_boundaries(nl_boundary_point *curve, nl_boundary_point *best,
                                         const nl_boundary_counts *counts, int64_t images, int64_t thresholds);

#endif
