/* grouping.h: people from a pose network's maps, as in Cao et al., arXiv 1611.08050. Each limb in turn connects peaks
 * along its affinity field, best first, and each connection starts, extends or merges people. */
#ifndef NL_GROUPING_H
#define NL_GROUPING_H
#include "tensor/tensor.h"
#include "vision/peaks.h"
#include "vision/skeleton.h"

typedef struct {
  double sigma, peak_threshold; /* as nl_find_peaks takes them */
  int64_t points;               /* where a limb's field is read: at least 2, from end to end */
  double aligned_points;        /* more than this many must have a product with its direction over `alignment` */
  double alignment;
  double length_ratio, length_penalty; /* its score gains min(ratio * the frame's width / its length - penalty, 0) */
  double least_joints, least_score;    /* of a person who is kept; the score is for each joint */
} nl_grouping_options;

/* Makes a matrix of doubles with a row for each person: their score, then each nl_joint in the frame's pixels, which is
 * zeros if absent and otherwise has visibility 2. */
nl_status nl_find_people(nl_tensor *people, const nl_pose_frame *frame, nl_skeleton skeleton,
                         const nl_grouping_options *options, nl_error *err);

#endif
