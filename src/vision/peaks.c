/* Resizing and blurring are both linear and separable, so each axis takes them as one filter of a few cells. */
#include "vision/peaks.h"

#include "base/memory.h"
#include <math.h>
#include <stdbool.h>
#include <string.h>

enum { BLOCK = 16 }; /* a loop of a constant length is vectorised */

/* Pixel d is the sum over k of weights[d * taps + k] times cell first[d] + k. */
typedef struct {
  int64_t taps, *first; /* which holds the weights too */
  float *weights;
} filter;

typedef struct {
  filter across, down;
} filters;

static int64_t mirrored(int64_t pixel, int64_t pixels) {
  pixel = (pixel < 0 ? -1 - pixel : pixel) % (2 * pixels);
  return pixel < pixels ? pixel : 2 * pixels - 1 - pixel;
}

static double bell(int64_t offset, double sigma) {
  return offset == 0 ? 1 : exp(-(double)(offset * offset) / (2 * sigma * sigma));
}

static bool make_filter(filter *f, int64_t pixels, int64_t cells, double sigma, double gain) {
  int64_t radius = (int64_t)(4 * sigma + 0.5);
  f->taps = nl_min(cells, 2 * radius * cells / pixels + 3);
  f->first = nl_alloc(pixels * (sizeof *f->first + f->taps * sizeof *f->weights));
  if (!f->first) return false;
  f->weights = memset(f->first + pixels, 0, pixels * f->taps * sizeof *f->weights);
  for (int64_t d = 0; d < pixels; d++)
    f->first[d] = nl_min(nl_cells_at(nl_max(d - radius, 0), pixels, cells).before, cells - f->taps);
  double total = 0;
  for (int64_t offset = -radius; offset <= radius; offset++) total += bell(offset, sigma);
  for (int64_t offset = -radius; offset <= radius; offset++) {
    double share = gain * bell(offset, sigma) / total;
    for (int64_t d = 0; d < pixels; d++) {
      nl_cell_pair pair = nl_cells_at(mirrored(d + offset, pixels), pixels, cells);
      float *weights = f->weights + d * f->taps;
      weights[pair.before - f->first[d]] += (float)(share * (1 - pair.part));
      /* Rounding can bring a cell just past the taps within reach, with no weight to speak of. */
      weights[nl_min(pair.after - f->first[d], f->taps - 1)] += (float)(share * pair.part);
    }
  }
  return true;
}

/* A frame's pixels inside a border of zeros, in rows of whole blocks. */
typedef struct {
  float *origin;
  int64_t height, width, stride;
} canvas;

static inline void add_block(float *restrict to, const float *restrict from, float weight) {
#pragma GCC unroll 4
  for (int i = 0; i < BLOCK; i++) to[i] += weight * from[i];
}

/* `widened` has a row of the canvas for each of the map's, and is 0 past the width. */
static void add_blurred(canvas to, float *widened, const float *map, nl_pose_output size, filters f) {
  for (int64_t row = 0; row < size.rows; row++, map += size.columns) {
    for (int64_t x = 0; x < to.width; x++) {
      float sum = 0;
      for (int64_t k = 0; k < f.across.taps; k++)
        sum += f.across.weights[x * f.across.taps + k] * map[f.across.first[x] + k];
      widened[row * to.stride + x] = sum;
    }
  }
  for (int64_t y = 0; y < to.height; y++) {
    for (int64_t k = 0; k < f.down.taps; k++) {
      const float *from = widened + (f.down.first[y] + k) * to.stride, weight = f.down.weights[y * f.down.taps + k];
      for (int64_t x = 0; x < to.width; x += BLOCK) add_block(to.origin + y * to.stride + x, from + x, weight);
    }
  }
}

/* Counts them, and lists them too unless `found` is NULL. */
static int64_t scan(nl_peak *found, canvas map, double threshold) {
  int64_t count = 0;
  for (int64_t y = 0; y < map.height; y++) {
    const float *p = map.origin + y * map.stride;
    for (int64_t x = 0; x < map.width; x++, p++) {
      if (!(*p > threshold && *p > p[-map.stride] && *p > p[map.stride] && *p > p[-1] && *p > p[1])) continue;
      if (found) found[count] = (nl_peak){x, y, *p};
      count++;
    }
  }
  return count;
}

static bool find_all(nl_peaks *peaks, int64_t joints, const nl_pose_frame *frame, const filters *f, double threshold) {
  int64_t stride = nl_round_up(frame->width + 1, BLOCK), rows = frame->height + 2, most_rows = 0;
  for (int64_t s = 0; s < frame->scale_count; s++) most_rows = nl_max(most_rows, frame->scales[s].rows);
  float *scratch = nl_alloc((rows + most_rows) * stride * sizeof *scratch);
  if (!scratch) return false;
  canvas blurred = {scratch + stride, frame->height, frame->width, stride};
  bool ok = true;
  for (int64_t j = 0; ok && j < joints; j++) {
    memset(scratch, 0, (rows + most_rows) * stride * sizeof *scratch);
    for (int64_t s = 0; s < frame->scale_count; s++) {
      nl_pose_output output = frame->scales[s];
      add_blurred(blurred, scratch + rows * stride, output.heatmaps + j * output.rows * output.columns, output, f[s]);
    }
    peaks[j].at = nl_alloc((scan(NULL, blurred, threshold) + 1) * sizeof(nl_peak));
    ok = peaks[j].at != NULL;
    if (ok) peaks[j].count = scan(peaks[j].at, blurred, threshold);
  }
  nl_free(scratch);
  return ok;
}

nl_status nl_find_peaks(nl_peaks *peaks, int64_t joints, const nl_pose_frame *frame, double sigma, double threshold,
                        nl_error *err) {
  filters *f = nl_alloc(frame->scale_count * sizeof *f);
  bool ok = f != NULL;
  int64_t made = 0;
  for (; ok && made < frame->scale_count; made++) {
    f[made] = (filters){0};
    ok = make_filter(&f[made].across, frame->width, frame->scales[made].columns, sigma, 1) &&
         make_filter(&f[made].down, frame->height, frame->scales[made].rows, sigma, 1 / (double)frame->scale_count);
  }
  ok = ok && find_all(peaks, joints, frame, f, threshold);
  while (made-- > 0) {
    nl_free(f[made].across.first);
    nl_free(f[made].down.first);
  }
  nl_free(f);
  return ok ? NL_OK : nl_fail(err, NL_NO_MEMORY, "out of memory for finding joints");
}
