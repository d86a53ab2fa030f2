#include "vision/pose_targets.h"

#include "base/arith.h"
#include "base/memory.h"
#include <math.h>
#include <string.h>

static double centre_of(int64_t cell, int64_t stride) { return (double)(cell * stride) + (double)(stride - 1) / 2; }

/* Tails under 1e-18 are 0, since their products would be denormal, which is slow. */
static float gaussian(double distance, double sigma) {
  double exponent = distance / sigma * (distance / sigma) / 2;
  return exponent < 42 ? (float)exp(-exponent) : 0;
}

static void raise_peak(float *map, float *across, nl_grid grid, nl_joint joint, double sigma) {
  int64_t first = grid.columns, last = -1;
  for (int64_t i = 0; i < grid.columns; i++) {
    across[i] = gaussian(centre_of(i, grid.stride) - joint.x, sigma);
    if (across[i] > 0) first = nl_min(first, last = i);
  }
  for (int64_t y = 0; y < grid.rows; y++, map += grid.columns) {
    float down = gaussian(centre_of(y, grid.stride) - joint.y, sigma);
    for (int64_t i = first; down > 0 && i <= last; i++) map[i] = map[i] > down * across[i] ? map[i] : down * across[i];
  }
}

nl_status nl_pose_heatmaps(float *maps, nl_grid grid, nl_people people, double sigma, nl_error *err) {
  int64_t cells = grid.rows * grid.columns, joints = people.skeleton.joint_count;
  float *across = nl_alloc(grid.columns * sizeof *across), *background = maps + joints * cells;
  if (!across) return nl_fail(err, NL_NO_MEMORY, "out of memory for heatmaps");
  memset(maps, 0, (joints + 1) * cells * sizeof *maps);
  for (int64_t i = 0; i < people.count * joints; i++) {
    if (!(people.joints[i].visibility > 0)) continue;
    raise_peak(maps + i % joints * cells, across, grid, people.joints[i], sigma);
    raise_peak(background, across, grid, people.joints[i], sigma);
  }
  for (int64_t i = 0; i < cells; i++) background[i] = 1 - background[i];
  nl_free(across);
  return NL_OK;
}

static int64_t cell_near(double position, int64_t stride, int64_t cells) {
  return (int64_t)fmin(fmax(position / (double)stride, 0), (double)(cells - 1));
}

/* Takes one more limb into the running means. */
static void add_limb(float *field, float *counts, nl_grid grid, nl_joint a, nl_joint b, double reach) {
  double dx = b.x - a.x, dy = b.y - a.y, square = dx * dx + dy * dy, length = sqrt(square);
  if (length == 0) return;
  int64_t left = cell_near(fmin(a.x, b.x) - reach, grid.stride, grid.columns);
  int64_t right = cell_near(fmax(a.x, b.x) + reach, grid.stride, grid.columns);
  int64_t bottom = cell_near(fmax(a.y, b.y) + reach, grid.stride, grid.rows);
  for (int64_t row = cell_near(fmin(a.y, b.y) - reach, grid.stride, grid.rows); row <= bottom; row++) {
    for (int64_t column = left; column <= right; column++) {
      double x = centre_of(column, grid.stride) - a.x, y = centre_of(row, grid.stride) - a.y, along = x * dx + y * dy;
      bool covered = along >= 0 && along <= square && fabs(x * dy - y * dx) <= reach * length;
      if (!covered) continue;
      int64_t cell = row * grid.columns + column;
      float *mean_x = field + cell, *mean_y = mean_x + grid.rows * grid.columns, count = ++counts[cell];
      *mean_x += ((float)(dx / length) - *mean_x) / count;
      *mean_y += ((float)(dy / length) - *mean_y) / count;
    }
  }
}

nl_status nl_pose_affinities(float *maps, nl_grid grid, nl_people people, double reach, nl_error *err) {
  int64_t cells = grid.rows * grid.columns;
  float *counts = nl_alloc(cells * sizeof *counts);
  if (!counts) return nl_fail(err, NL_NO_MEMORY, "out of memory for affinity fields");
  for (int64_t l = 0; l < people.skeleton.limb_count; l++) {
    float *field = memset(maps + 2 * l * cells, 0, 2 * cells * sizeof *maps);
    memset(counts, 0, cells * sizeof *counts);
    for (int64_t p = 0; p < people.count; p++) {
      const nl_joint *person = people.joints + p * people.skeleton.joint_count;
      nl_joint a = person[people.skeleton.limbs[l].from], b = person[people.skeleton.limbs[l].to];
      if (a.visibility > 0 && b.visibility > 0) add_limb(field, counts, grid, a, b, reach);
    }
  }
  nl_free(counts);
  return NL_OK;
}

void nl_pose_weights(float *map, nl_grid grid, const uint8_t *ignored, int64_t height, int64_t width) {
  for (int64_t row = 0; row < grid.rows; row++) {
    for (int64_t column = 0; column < grid.columns; column++) {
      int kept = 0;
      for (int corner = 0; corner < 4; corner++) {
        int64_t y = nl_min(row * grid.stride + (grid.stride - corner / 2) / 2, height - 1);
        int64_t x = nl_min(column * grid.stride + (grid.stride - corner % 2) / 2, width - 1);
        kept += ignored[y * width + x] == 0;
      }
      *map++ = (float)kept / 4;
    }
  }
}
