#include "vision/regions.h"

#include "base/arith.h"
#include <stdlib.h>

enum { STEPS = 5, CENTRE = 2 }; /* of the fine grid in a pixel, and the one just before the pixel's centre */
enum { CROSSED = 2 };           /* marks a pixel, while a polygon is painted, at which its column enters or leaves it */

typedef struct {
  int64_t x, y;
} point;

nl_corner nl_corner_at(double x, double y) {
  return (nl_corner){(int32_t)(STEPS * x + 0.5), (int32_t)(STEPS * y + 0.5)};
}

/* The first of `size` pixels whose centre is not before `fine`, or `size`. */
static int64_t pixel_from(int64_t fine, int64_t size) {
  return nl_min(nl_ceil_div(nl_max(fine - CENTRE, 0), STEPS), size);
}

static void mark_step(nl_mask mask, point a, point b) {
  int64_t left = nl_min(a.x, b.x);
  if (a.x == b.x || left % STEPS != CENTRE || left / STEPS >= mask.width) return;
  int64_t row = pixel_from(nl_min(a.y, b.y), mask.height);
  if (row < mask.height) mask.pixels[row * mask.width + left / STEPS] ^= CROSSED;
}

/* Walks up the longer axis, so that an edge rounds alike in both directions. */
static void mark_edge(nl_mask mask, point a, point b) {
  bool steep = llabs(b.y - a.y) > llabs(b.x - a.x), backward = steep ? a.y > b.y : a.x > b.x;
  point from = backward ? b : a, to = backward ? a : b, last = from;
  int64_t length = steep ? to.y - from.y : to.x - from.x;
  if (length == 0) return;
  double slope = (double)(steep ? to.x - from.x : to.y - from.y) / (double)length;
  for (int64_t step = 0; step <= length; step++) {
    int64_t across = (int64_t)((double)(steep ? from.x : from.y) + slope * (double)step + 0.5);
    point next = steep ? (point){across, from.y + step} : (point){from.x + step, across};
    if (step > 0) mark_step(mask, last, next);
    last = next;
  }
}

void nl_paint_polygon(nl_mask mask, const nl_corner *corners, size_t count, bool value) {
  point low = {INT32_MAX, INT32_MAX}, high = {INT32_MIN, INT32_MIN};
  for (size_t i = 0; i < count; i++) {
    point a = {corners[i].x, corners[i].y}, b = {corners[(i + 1) % count].x, corners[(i + 1) % count].y};
    mark_edge(mask, a, b);
    low = (point){nl_min(low.x, a.x), nl_min(low.y, a.y)};
    high = (point){nl_max(high.x, a.x), nl_max(high.y, a.y)};
  }
  int64_t top = pixel_from(low.y, mask.height), bottom = nl_min(pixel_from(high.y, mask.height) + 1, mask.height);
  for (int64_t x = pixel_from(low.x, mask.width); x < pixel_from(high.x, mask.width); x++) {
    bool inside = false;
    for (int64_t y = top; y < bottom; y++) {
      uint8_t *pixel = &mask.pixels[y * mask.width + x];
      inside ^= (*pixel & CROSSED) != 0;
      *pixel = inside ? value : *pixel & ~CROSSED;
    }
  }
}

void nl_paint_runs(nl_mask mask, const uint32_t *runs, size_t count, bool value) {
  int64_t start = 0, total = mask.height * mask.width;
  for (size_t i = 0; i < count && start < total; start += runs[i++]) {
    if (i % 2 == 0) continue;
    int64_t x = start / mask.height, y = start % mask.height;
    for (int64_t left = nl_min(runs[i], total - start); left > 0; left--) {
      mask.pixels[y * mask.width + x] = value;
      if (++y == mask.height) y = 0, x++;
    }
  }
}

/* A number is groups of five bits, lowest first, one to a character. */
enum { FIRST_CHARACTER = '0', GROUP_BITS = 5, MORE = 1 << GROUP_BITS, SIGN = MORE / 2, MOST_BITS = 35 };

nl_status nl_parse_runs(uint32_t *runs, size_t *count, const char *text, size_t length, nl_error *err) {
  *count = 0;
  for (size_t at = 0; at < length;) {
    int64_t run = 0;
    int bits = 0, group = MORE;
    for (; group & MORE; bits += GROUP_BITS) {
      if (at == length) return nl_fail(err, NL_INVALID, "ends within a number");
      group = text[at++] - FIRST_CHARACTER;
      if (group < 0 || group >= 2 * MORE || bits == MOST_BITS)
        return nl_fail(err, NL_INVALID, "is damaged at character %zu", at);
      run |= (int64_t)(group % MORE) << bits;
    }
    if (group & SIGN) run -= INT64_C(1) << bits;
    if (*count > 2) run += runs[*count - 2];
    if (run < 0 || run > UINT32_MAX) return nl_fail(err, NL_INVALID, "is damaged at character %zu", at);
    runs[(*count)++] = (uint32_t)run;
  }
  return NL_OK;
}
