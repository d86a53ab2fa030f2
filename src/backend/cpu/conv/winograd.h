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

/* A matrix for each point, with a row for each patch or source channel. */
typedef struct {
  float *data;
  int64_t per_point, per_row;
} nl_points;

/* Without its data. */
static inline nl_points nl_points_of(int64_t rows, int64_t per_row) {
  return (nl_points){NULL, nl_odd_lines(rows * per_row), per_row};
}

static inline int64_t nl_points_floats(nl_points points) { return NL_POINTS * points.per_point; }

static inline nl_points nl_points_in(nl_points points, float *data, int64_t row) {
  points.data = data + row * points.per_row;
  return points;
}

/* These two write a row for each patch, in whole vectors. */
void nl_winograd_sources(nl_points to, const nl_plan *plan, const nl_loader *loader, nl_range patches)
    NL_PER_ISA(nl_winograd_sources);
void nl_winograd_gradients(nl_points to, const nl_plan *plan, nl_range patches) NL_PER_ISA(nl_winograd_gradients);
/* Turns the first row of products into the 16 pixels of a patch. */
void nl_winograd_targets(float *const *pixels, nl_points products, int64_t width) NL_PER_ISA(nl_winograd_targets);

/* Between a row of points and nine taps, `per_tap` floats apart. A negative distance turns the window around. */
void nl_winograd_weights(nl_points to, const float *taps, int64_t per_tap, int64_t floats)
    NL_PER_ISA(nl_winograd_weights);
void nl_winograd_taps(float *taps, int64_t per_tap, nl_points from, int64_t floats) NL_PER_ISA(nl_winograd_taps);

#endif
