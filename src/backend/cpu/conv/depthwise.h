/* depthwise.h: the multiplications of convolutions whose groups have one channel, or a few.
 *
 * Each lane of the tile works on a channel of its own. Groups of several take as many rounds, between which the
 * target's lanes turn by one within each group: in round j, a group's source i meets its target i + j + 1. */
#ifndef NL_DEPTHWISE_H
#define NL_DEPTHWISE_H
#include "backend/cpu/conv/plan.h"

/* Whether tiles can read these channels where they are: whole vectors, and not so far apart as to crowd the cache. */
static inline bool nl_suits_lanes(const nl_grid *map, nl_range channels) {
  return (channels.end - channels.start) % LANES == 0 && map->stride[NL_COLUMNS] <= 2 * TILE_WIDTH;
}

/* Computes target pixels. The runs are one step for each tap. */
void nl_depthwise_multiply(nl_tile *tile, const nl_packing *packing, const float *const *pixels, int64_t count)
    NL_PER_ISA(nl_depthwise_multiply);

/* Adds one box's part of a bundle's weight gradient to `sums`. With several rounds, it turns the target in place. */
void nl_depthwise_correlate(nl_tile *tile, const nl_plan *plan, const nl_grid *source, const nl_grid *target,
                            nl_span *spans, float *sums) NL_PER_ISA(nl_depthwise_correlate);

#endif
