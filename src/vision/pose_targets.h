/* pose_targets.h: the maps that a pose network learns to give. All are dense, with one plane for each channel. */
#ifndef NL_POSE_TARGETS_H
#define NL_POSE_TARGETS_H
#include "base/status.h"
#include "vision/skeleton.h"

/* Each cell stands for the centre of its square of `stride` input pixels. */
typedef struct {
  int64_t rows, columns, stride;
} nl_grid;

typedef struct {
  nl_skeleton skeleton;
  int64_t count;
  const nl_joint *joints; /* person by person, in input pixels; those present are finite */
} nl_people;

/* For each joint, the greatest of the people's Gaussians; and last the background, 1 less the greatest of those. */
nl_status nl_pose_heatmaps(float *maps, nl_grid grid, nl_people people, double sigma, nl_error *err);

/* For each limb, its mean direction over the people in whom it passes within `reach` of the cell, ends cut square. */
nl_status nl_pose_affinities(float *maps, nl_grid grid, nl_people people, double reach, nl_error *err);

/* The share of the four pixels around each cell's centre that are 0 in `ignored`. */
void nl_pose_weights(float *map, nl_grid grid, const uint8_t *ignored, int64_t height, int64_t width);

#endif
