/* weights.h: the order in which the register tile wants weights, and gives their gradients.
 *
 * The source's channels are cut into slices that fit the cache, and the target's into panels of one tile's width:
 * [bundle][slice][panel][tap][channel of the slice][channel of the panel]. A bundle is a group, or as many small groups
 * as fill a vector, with zeros between one group and another.
 *
 * In a depthwise packing a bundle is a panel's width of channels, in one slice: [bundle][tap][round][channel]. */
#ifndef NL_WEIGHTS_H
#define NL_WEIGHTS_H
#include "backend/cpu/conv/tile.h"

typedef struct {
  int64_t bundles, slices, panels, taps;
  int64_t slice_depth, panel_width;     /* the room for each; the last may use less */
  int64_t sources, targets;             /* the channels of a bundle */
  int64_t group_sources, group_targets; /* and of a group */
  int64_t groups;
  int64_t rounds; /* of depthwise.h; 0 unless it is a depthwise packing */
  bool backward;  /* the source's channels are the filters */
  bool in_pairs;  /* of neighbouring source channels, as bfloat16, in the weights though not in their gradient */
} nl_packing;

/* With a single slice. */
nl_packing nl_packing_of(const nl_tensor *weight, int groups, bool backward) NL_PER_ISA(nl_packing_of);

/* Into nearly equal slices of whole vectors: of at most `deepest` channels, or of one vector. */
static inline void nl_packing_slice(nl_packing *p, int64_t deepest) {
  if (p->rounds) return;
  p->slice_depth = nl_min(p->sources, nl_even_piece(nl_ceil_div(p->sources, LANES), deepest / LANES) * LANES);
  p->slices = nl_ceil_div(p->sources, p->slice_depth);
}

/* Halves the panels, unless they are one vector wide already. It changes no sum, and is not for depthwise packings. */
static inline bool nl_packing_narrow(nl_packing *p) {
  if (p->panel_width == LANES) return false;
  p->panel_width = nl_round_up(p->panel_width / 2, LANES);
  p->panels = nl_ceil_div(p->targets, p->panel_width);
  return true;
}

static inline int64_t nl_packed_tap_floats(const nl_packing *p) {
  return (p->rounds ? p->rounds : p->slice_depth) * p->panel_width;
}

static inline int64_t nl_packed_offset(const nl_packing *p, int64_t bundle, int64_t slice, int64_t panel) {
  return ((bundle * p->slices + slice) * p->panels + panel) * p->taps * nl_packed_tap_floats(p);
}

static inline int64_t nl_packed_floats(const nl_packing *p) { return nl_packed_offset(p, p->bundles, 0, 0); }

/* An offset or a size in the packed weights themselves. */
static inline int64_t nl_in_weights(const nl_packing *p, int64_t floats) { return p->in_pairs ? floats / 2 : floats; }

/* These two count the channels of the whole map. */
static inline nl_range nl_slice_channels(const nl_packing *p, int64_t bundle, int64_t slice) {
  int64_t first = bundle * p->sources, end = nl_min(first + p->sources, p->groups * p->group_sources);
  return (nl_range){first + slice * p->slice_depth, nl_min(first + (slice + 1) * p->slice_depth, end)};
}

static inline nl_range nl_panel_channels(const nl_packing *p, int64_t bundle, int64_t panel) {
  int64_t first = bundle * p->targets, end = nl_min(first + p->targets, p->groups * p->group_targets);
  return (nl_range){first + panel * p->panel_width, nl_min(first + (panel + 1) * p->panel_width, end)};
}

/* The weights as an algorithm multiplies by them. */
typedef struct {
  int64_t side; /* of the algorithm's transform, or 0 */
  int64_t floats;
  void (*write)(float *to, const nl_tensor *weight, void *context);
  void *context;
} nl_weight_form;

/* Weights in that form, which last as long as the scratch; or NULL if that has failed. From the second forward pass
 * with unchanged weights, the form stays with them. A data gradient drops it, so that training keeps nothing. */
float *nl_weights_in_form(nl_scratch *scratch, const nl_tensor *weight, const nl_packing *packing, nl_weight_form form)
    NL_PER_ISA(nl_weights_in_form);
/* In the form of the packing itself. */
float *nl_packed_weights(nl_scratch *scratch, const nl_tensor *weight, const nl_packing *packing)
    NL_PER_ISA(nl_packed_weights);

/* A block is one panel of one slice. */
static inline int64_t nl_packed_blocks(const nl_packing *p) { return p->bundles * p->slices * p->panels; }
static inline int64_t nl_packed_block_floats(const nl_packing *p) { return p->taps * nl_packed_tap_floats(p); }

void nl_pack_block(float *packed, const nl_tensor *weight, const nl_packing *packing, int64_t block)
    NL_PER_ISA(nl_pack_block);
void nl_unpack_block(const nl_tensor *weight, float *packed, const nl_packing *packing, int64_t block)
    NL_PER_ISA(nl_unpack_block);
/* Writes the sum, in order, of `copies` packed arrays that follow one another. The first of them is overwritten. */
void nl_unpack_weights(const nl_tensor *weight, float *packed, int64_t copies, const nl_packing *packing)
    NL_PER_ISA(nl_unpack_weights);

#endif
