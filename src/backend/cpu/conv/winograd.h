/* winograd.h: the transforms of Winograd's F(4x4, 3x3), which takes 36 multiplications for a patch of 4 by 4 pixels
 * where direct convolution takes 144.
 *
 * A patch's 6 by 6 sources and the 3 by 3 weights each become values at 36 points. Their products, summed over channels
 * by the register tile, become the patch's targets. The weight gradient runs the last step and the weights' backward.
 */
#ifndef NL_WINOGRAD_H
#define NL_WINOGRAD_H
#include "backend/cpu/conv/patches.h"
#include "backend/cpu/load.h"

enum { NL_PATCH = 4, NL_PATCH_PIXELS = NL_PATCH * NL_PATCH, NL_SIDE = 6, NL_POINTS = NL_SIDE * NL_SIDE };

/* A matrix for each point, with a row for each patch or source channel, and its columns in panels. */
typedef struct {
  float *data;
  int64_t per_point, per_panel, per_row;
  int64_t floats;
} nl_points;

/* Without its data. */
static inline nl_points nl_points_of(int64_t panels, int64_t rows, int64_t per_row) {
  int64_t per_point = nl_odd_lines(panels * rows * per_row);
  return (nl_points){NULL, per_point, rows * per_row, per_row, NL_POINTS * per_point};
}

static inline float *nl_point(const nl_points *p, int64_t point, int64_t panel, int64_t row) {
  return p->data + point * p->per_point + panel * p->per_panel + row * p->per_row;
}

/* A step multiplies one panel at one point, and fetches a share of the `count` rows of `sources` at the next point.
 * This then moves on to the next step, for which the caller fetches the rest. False if there is none. */
static inline bool nl_look_ahead_a_step(nl_lookahead *ahead, const nl_packing *packing, const nl_points *sources,
                                        int64_t count, int64_t *point, int64_t *panel) {
  nl_range rows = nl_part(count, packing->panels, *panel);
  if (*point + 1 < NL_POINTS)
    nl_lookahead_add_rows(ahead, nl_point(sources, *point + 1, 0, rows.start), rows.end - rows.start, sources->per_row,
                          packing->sources);
  if (++*panel < packing->panels) return true;
  *panel = 0;
  return ++*point < NL_POINTS;
}

/* Blocks that the threads share run one after another, in one room, and their steps are parallel loops. */
static inline nl_per_thread nl_winograd_room(nl_scratch *scratch, int64_t floats, bool is_shared) {
  if (is_shared) return (nl_per_thread){nl_scratch_take(scratch, floats, sizeof(float)), 0};
  return nl_scratch_per_thread(scratch, floats, sizeof(float));
}

static inline void nl_winograd_run(int64_t count, nl_task *task, void *context, bool is_shared) {
  if (!is_shared) nl_parallel_for(count, task, context);
  for (int64_t i = 0; is_shared && i < count; i++) task(context, i, 0);
}

/* The sources of a patch, but for those that it shares with the one to its left. */
static inline nl_grid nl_winograd_new_sources(const nl_plan *plan, const nl_patching *patching, int64_t index) {
  nl_patch patch = nl_patch_sources(plan, patching, index);
  if (patch.columns.start < 0) patch.columns.start = NL_SIDE - NL_PATCH;
  return nl_patch_grid(patch, &plan->source, NL_SIDE);
}

typedef struct {
  const nl_points *to;
  const nl_plan *plan;
  const nl_loader *loader; /* of the sources; or NULL to transform the targets, which are a gradient */
  bool fetches;
} nl_transform;

/* One task's share of writing a row for each patch, in whole vectors. */
void nl_winograd_patches(const nl_transform *t, nl_range patches, int64_t tasks, int64_t task, nl_lookahead room)
    NL_PER_ISA(nl_winograd_patches);
/* Turns a row of products into the 16 pixels of a patch. */
void nl_winograd_targets(float *const *pixels, const float *products, int64_t per_point, int vectors,
                         nl_lookahead *ahead) NL_PER_ISA(nl_winograd_targets);

/* Between rows of points and nine taps, `per_tap` floats apart. A negative distance turns the window around. */
void nl_winograd_weights(float *points, int64_t per_point, const float *taps, int64_t per_tap, int64_t floats)
    NL_PER_ISA(nl_winograd_weights);
void nl_winograd_taps(float *taps, int64_t per_tap, const float *points, int64_t per_point, int64_t floats)
    NL_PER_ISA(nl_winograd_taps);

#endif
