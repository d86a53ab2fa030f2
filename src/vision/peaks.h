/* peaks.h: where a pose network sees each joint. Its maps are read as if they had been resized bilinearly to a frame,
 * the input's size, and averaged over the scales at which it ran. */
#ifndef NL_PEAKS_H
#define NL_PEAKS_H
#include "base/arith.h"
#include "base/status.h"

/* What the network gave at one scale: dense planes that span the whole frame. */
typedef struct {
  const float *affinities, *heatmaps;
  int64_t rows, columns;
} nl_pose_output;

typedef struct {
  int64_t height, width, scale_count;
  const nl_pose_output *scales;
} nl_pose_frame;

/* The two cells that a pixel blends along one axis, and the share of the second. */
typedef struct {
  int64_t before, after;
  double part;
} nl_cell_pair;

static inline nl_cell_pair nl_cells_at(int64_t pixel, int64_t pixels, int64_t cells) {
  double position = ((double)pixel + 0.5) * (double)cells / (double)pixels - 0.5;
  if (position < 0) position = 0;
  int64_t before = (int64_t)position;
  return (nl_cell_pair){before, nl_min(before + 1, cells - 1), position - (double)before};
}

typedef struct {
  int64_t x, y;
  double score;
} nl_peak;

typedef struct {
  nl_peak *at; /* by row and then column */
  int64_t count;
} nl_peaks;

/* For each joint, blurs its heatmap with a Gaussian of radius 4 sigma and mirrored borders, and lists the pixels that
 * exceed `threshold` and their four neighbours. `peaks` starts zeroed; free each `at` with nl_free, also on failure. */
nl_status nl_find_peaks(nl_peaks *peaks, int64_t joints, const nl_pose_frame *frame, double sigma, double threshold,
                        nl_error *err);

#endif
