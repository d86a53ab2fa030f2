#include "vision/suppression.h"

#include "base/arith.h"
#include "base/memory.h"
#include "base/pool.h"
#include <math.h>
#include <stdbool.h>

enum { EDGE_RADIUS = 1, NORMAL_RADIUS = 4, FADED_BORDER = 5 };
static const float MARGIN = 1.01F; /* a neighbour must be this much stronger */

typedef struct {
  float *values;
  int64_t height, width;
} plane;

typedef enum { ALONG_X, ALONG_Y } axis;

typedef struct {
  plane to;
  const float *from;
  axis along;
  int radius;
} filter;

/* Reflects at the ends, repeating the outermost sample. */
static int64_t mirror(int64_t i, int64_t size) {
  while (i < 0 || i >= size) i = i < 0 ? -1 - i : 2 * size - 1 - i;
  return i;
}

static void smooth_row(void *context, int64_t y, int thread) {
  (void)thread;
  const filter *f = context;
  int64_t width = f->to.width;
  float *to = f->to.values + y * width;
  for (int64_t x = 0; x < width; x++) to[x] = 0;
  for (int d = -f->radius; d <= f->radius; d++) {
    float weight = (float)(f->radius + 1 - (d < 0 ? -d : d)) / (float)((f->radius + 1) * (f->radius + 1));
    const float *from = f->from + (f->along == ALONG_Y ? mirror(y + d, f->to.height) : y) * width;
    int shift = f->along == ALONG_X ? d : 0;
    for (int64_t x = 0; x < width; x++) to[x] += weight * from[mirror(x + shift, width)];
  }
}

/* A triangle filter along both axes. */
static void smooth(plane to, const float *from, plane spare, int radius) {
  nl_parallel_for(to.height, smooth_row, &(filter){spare, from, ALONG_X, radius});
  nl_parallel_for(to.height, smooth_row, &(filter){to, spare.values, ALONG_Y, radius});
}

/* A central difference, which is one-sided at the border. */
static float slope(plane p, int64_t y, int64_t x, axis along) {
  int64_t place = along == ALONG_X ? x : y, size = along == ALONG_X ? p.width : p.height;
  int64_t step = along == ALONG_X ? 1 : p.width;
  bool has_before = place > 0, has_after = place + 1 < size;
  const float *here = p.values + y * p.width + x;
  return (here[has_after ? step : 0] - here[has_before ? -step : 0]) * (has_before && has_after ? 0.5F : 1);
}

static float clamp_inside(float place, int64_t size) { return fmaxf(0, fminf(place, (float)((double)size - 1.001))); }

static float sample(plane p, float y, float x) {
  y = clamp_inside(y, p.height);
  x = clamp_inside(x, p.width);
  int64_t x0 = nl_min((int64_t)x, p.width - 1), x1 = nl_min(x0 + 1, p.width - 1);
  int64_t y0 = nl_min((int64_t)y, p.height - 1), y1 = nl_min(y0 + 1, p.height - 1);
  float right = x - (float)x0, left = 1 - right, down = y - (float)y0, up = 1 - down;
  const float *top = p.values + y0 * p.width, *bottom = p.values + y1 * p.width;
  return top[x0] * left * up + top[x1] * right * up + bottom[x0] * left * down + bottom[x1] * right * down;
}

typedef struct {
  uint8_t *result;
  plane edges, blurred, dx, dy; /* the last two are the slopes of `blurred` */
} suppression;

static void differentiate_row(void *context, int64_t y, int thread) {
  (void)thread;
  const suppression *s = context;
  for (int64_t x = 0; x < s->dx.width; x++) {
    s->dx.values[y * s->dx.width + x] = slope(s->blurred, y, x, ALONG_X);
    s->dy.values[y * s->dx.width + x] = slope(s->blurred, y, x, ALONG_Y);
  }
}

static bool is_peak(const suppression *s, int64_t y, int64_t x, float strength) {
  float xx = slope(s->dx, y, x, ALONG_X), xy = slope(s->dy, y, x, ALONG_X), yy = slope(s->dy, y, x, ALONG_Y);
  float normal = atanf(yy * (float)((xy < 0) - (xy > 0)) / (xx + 1e-5F));
  float across = cosf(normal), down = sinf(normal);
  return sample(s->edges, (float)y + down, (float)x + across) <= MARGIN * strength &&
         sample(s->edges, (float)y - down, (float)x - across) <= MARGIN * strength;
}

static float fade(int64_t place, int64_t size, int64_t border) {
  int64_t inset = nl_min(place, size - 1 - place);
  return inset < border ? (float)inset / (float)border : 1;
}

static void suppress_row(void *context, int64_t y, int thread) {
  (void)thread;
  const suppression *s = context;
  int64_t height = s->edges.height, width = s->edges.width, border = nl_min(FADED_BORDER, nl_min(height, width) / 2);
  for (int64_t x = 0; x < width; x++) {
    float strength = s->edges.values[y * width + x];
    float stored = fminf(roundf(strength * fade(x, width, border) * fade(y, height, border) * 255), 255);
    s->result[y * width + x] = stored > 0 && is_peak(s, y, x, strength) ? (uint8_t)stored : 0;
  }
}

nl_status nl_suppress(uint8_t *suppressed, const float *map, int64_t height, int64_t width, nl_error *err) {
  int64_t pixels = height * width;
  float *planes = nl_alloc((size_t)(4 * pixels) * sizeof *planes);
  if (!planes) return nl_fail(err, NL_NO_MEMORY, "out of memory for suppressing a map");
  suppression s = {suppressed,
                   {planes, height, width},
                   {planes + pixels, height, width},
                   {planes + 2 * pixels, height, width},
                   {planes + 3 * pixels, height, width}};
  smooth(s.edges, map, s.dx, EDGE_RADIUS);
  smooth(s.blurred, s.edges.values, s.dx, NORMAL_RADIUS);
  nl_parallel_for(height, differentiate_row, &s);
  nl_parallel_for(height, suppress_row, &s);
  nl_free(planes);
  return NL_OK;
}
