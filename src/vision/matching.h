/* matching.h: the best one-to-one matching of predicted pixels to true ones, kept up while the prediction changes.
 * It has the most pairs, and among such matchings the least total distance, each rounded to a hundredth of a pixel.
 * Ties go to the pixels first in reading order, so which predicted pixels are matched does not depend on earlier
 * changes. */
#ifndef NL_MATCHING_H
#define NL_MATCHING_H
#include "base/status.h"
#include "vision/bitmap.h"

typedef struct nl_matching nl_matching;

/* The prediction starts empty, and will always lie within `possible`. A pair is at most `reach` pixels apart.
 * The maps have one size and are not kept. On failure *matching is NULL. */
nl_status nl_matching_new(nl_matching **matching, nl_bitmap possible, nl_bitmap truth, double reach, nl_error *err);
void nl_matching_free(nl_matching *m); /* accepts NULL */

/* Takes time for the pixels that differ from the last prediction. */
void nl_matching_update(nl_matching *m, nl_bitmap prediction);
/* Sets the matched predicted pixels in `matched`, atomically, and returns their number. */
int64_t nl_matching_mark(const nl_matching *m, nl_bitmap matched);

#endif
