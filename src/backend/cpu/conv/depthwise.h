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

/* Computes a tile of target pixels, whose runs are one step for each tap. */
void nl_depthwise_multiply(nl_tile *tile, const nl_packing *packing) NL_PER_ISA(nl_depthwise_multiply);

/* Adds one box's part of a bundle's weight gradient to `sums`. With several rounds, it turns `dy` in place. */
void nl_depthwise_grad_weight(nl_tile *tile, const nl_plan *plan, const nl_grid *x, const nl_grid *dy, nl_span *spans,
                              float *sums) NL_PER_ISA(nl_depthwise_grad_weight);

#endif
