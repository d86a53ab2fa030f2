/* skeleton.h: what pose targets and decoding share. Joints and limbs count from 0. Limb l has the affinity channels 2l,
 * for x, and 2l + 1. */
#ifndef NL_SKELETON_H
#define NL_SKELETON_H
#include <stdbool.h>
#include <stdint.h>

typedef struct {
  int64_t from, to;
  bool starts; /* false if it only adds to people whom other limbs have started */
} nl_limb;

typedef struct {
  int64_t joint_count, limb_count;
  const nl_limb *limbs;
} nl_skeleton;

typedef struct {
  double x, y, visibility; /* present if that is over 0 */
} nl_joint;

#endif
