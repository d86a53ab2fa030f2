/* boundaries.h: one image's counts in the BSDS boundary benchmark. At each threshold the map is made binary, thinned,
 * and matched to each annotator's boundaries separately. */
#ifndef NL_BOUNDARIES_H
#define NL_BOUNDARIES_H
#include "base/status.h"
#include <stdint.h>

enum { NL_MAX_THRESHOLDS = 1000 };

typedef struct {
  int64_t recalled, annotated; /* true pixels, summed over annotators: the matched ones, and all */
  int64_t correct, predicted;  /* predicted pixels: those matched for any annotator, and all */
} nl_boundary_counts;

typedef struct {
  int64_t annotators, height, width; /* none is 0 */
  const double *map;                 /* [height, width], from 0 to `white` */
  double white;
  const uint8_t *truth; /* [annotators, height, width], not 0 on a boundary */
} nl_boundary_image;

/* Threshold `index`, from 0, of `thresholds` that are evenly spaced between 0 and 1. */
static inline double nl_boundary_threshold(int64_t index, int64_t thresholds) {
  return (double)(index + 1) / (double)(thresholds + 1);
}

/* Fills `counts` for each threshold. `max_distance` is a fraction of the diagonal. */
nl_status nl_count_boundaries(nl_boundary_counts *counts, int64_t thresholds, const nl_boundary_image *image,
                              double max_distance, nl_error *err);

#endif
