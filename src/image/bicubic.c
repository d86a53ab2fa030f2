/* Bicubic warps of bytes, in 16-bit fixed point. The part of the image that shows is first copied with its channels
 * side by side and its border written out, so a pixel's taps in one row are one vector. Loops of a constant length are
 * vectorised. */
#include "base/arith.h"
#include "base/memory.h"
#include "image/image.h"
#include "image/wide.h"
#include <math.h>
#include <string.h>

enum {
  TAPS = 4,
  GROUP = 4, /* channels that are filtered together */
  LANES = TAPS * GROUP,
  BLOCK = 32,
  PHASES = 512, /* positions between two pixels */
  PIXEL_BITS = 7,
  WEIGHT_BITS = 14,
  RESULT_BITS = 4,
  ROUNDING = 11, /* a half, and what truncating the products loses on average */
};

/* The pixels that are read along one axis, which may start and end outside the image. */
typedef struct {
  int64_t first, count;
} span;

typedef struct {
  int16_t weights[PHASES + 1][LANES];
  span across, down;
  int16_t pixels[][GROUP];
} window;

/* Keys' kernel with a = -0.75. */
static double cubic(double d) { return d <= 1 ? (1.25 * d - 2.25) * d * d + 1 : ((-0.75 * d + 3.75) * d - 6) * d + 3; }

static void weigh(window *w) {
  for (int phase = 0; phase <= PHASES; phase++) {
    for (int k = 0; k < TAPS; k++) {
      int16_t weight = (int16_t)lrint(cubic(fabs(k - 1 - (double)phase / PHASES)) * (1 << WEIGHT_BITS));
      for (int c = 0; c < GROUP; c++) w->weights[phase][k * GROUP + c] = weight;
    }
  }
}

/* Also catches NaN. */
static inline double clamped(double x, double low, double high) {
  x = x > low ? x : low;
  return x < high ? x : high;
}

/* Nothing changes from 2 pixels outside the image on. */
static span span_of(const double *m, const nl_image *out, int64_t size) {
  double across = m[0] * (double)(out->width - 1), down = m[1] * (double)(out->height - 1);
  double low = clamped(m[2] + fmin(across, 0) + fmin(down, 0), -2, (double)size + 1);
  double high = clamped(m[2] + fmax(across, 0) + fmax(down, 0), low, (double)size + 1);
  int64_t first = (int64_t)floor(low) - 1;
  return (span){first, (int64_t)ceil(high) - first + 3};
}

static inline void interleave(int16_t (*restrict to)[GROUP], const uint8_t *const from[GROUP], int64_t at, int count) {
  const uint8_t *a = from[0] + at, *b = from[1] + at, *c = from[2] + at, *d = from[3] + at;
  for (int i = 0; i < count; i++) {
    to[i][0] = (int16_t)(a[i] << PIXEL_BITS);
    to[i][1] = (int16_t)(b[i] << PIXEL_BITS);
    to[i][2] = (int16_t)(c[i] << PIXEL_BITS);
    to[i][3] = (int16_t)(d[i] << PIXEL_BITS);
  }
}

/* Takes GROUP channels from `channel` on, repeating the last if they run out. */
static void load(window *w, const nl_image *x, int64_t channel, const float *fill) {
  int16_t(*to)[GROUP] = w->pixels, outside[GROUP];
  int64_t end = w->across.first + w->across.count;
  for (int64_t y = w->down.first; y < w->down.first + w->down.count; y++) {
    int64_t row = nl_min(nl_max(y, 0), x->height - 1);
    const uint8_t *from[GROUP];
    for (int c = 0; c < GROUP; c++) {
      int64_t source = nl_min(channel + c, x->channels - 1);
      from[c] = nl_image_row(x, source, row);
      outside[c] = (int16_t)(fill ? (int)(fill[source] + 0.5) << PIXEL_BITS : 0);
    }
    for (int64_t i = w->across.first, count; i < end; i += count, to += count) {
      int64_t column = nl_min(nl_max(i, 0), x->width - 1);
      count = 1;
      if (fill && (row != y || column != i))
        memcpy(to, outside, sizeof outside);
      else if (i >= 0 && i + BLOCK <= nl_min(end, x->width))
        interleave(to, from, i, (int)(count = BLOCK));
      else
        interleave(to, from, column, 1);
    }
  }
}

/* Where a block's pixels read along one axis of the window. */
typedef struct {
  int32_t first[BLOCK], phase[BLOCK];
} places;

static void locate(places *p, const double *m, int64_t left, int64_t y, span s) {
  double first[BLOCK], offset = m[1] * (double)y + m[2] - (double)(s.first + 1), last = (double)(s.count - TAPS);
  for (int i = 0; i < BLOCK; i++) first[i] = clamped(m[0] * ((double)left + i) + offset, 0, last);
  for (int i = 0; i < BLOCK; i++) {
    p->first[i] = (int32_t)first[i];
    p->phase[i] = (int32_t)((first[i] - p->first[i]) * PHASES + 0.5);
  }
}

static inline int16_t product(int16_t a, int16_t b) { return (int16_t)(a * b >> 16); }

static inline void filter_taps(int16_t *restrict to, const int16_t *from, int64_t stride, const int16_t *across,
                               const int16_t *down) {
  for (int l = 0; l < LANES; l++) {
    int column = product(from[l], down[0]) + product(from[stride + l], down[GROUP]) +
                 product(from[2 * stride + l], down[2 * GROUP]) + product(from[3 * stride + l], down[3 * GROUP]);
    to[l] = product((int16_t)(2 * column), across[l]);
  }
}

static inline uint8_t to_byte(int16_t sum) {
  int16_t value = (int16_t)((int16_t)(sum + ROUNDING) >> RESULT_BITS);
  value = (int16_t)(value > 0 ? value : 0);
  return value < 255 ? value : 255;
}

static void filter_block(uint8_t planes[GROUP][BLOCK], const window *w, const places *across, const places *down) {
  int16_t terms[BLOCK][LANES], sums[BLOCK][GROUP];
  for (int64_t i = 0, width = w->across.count; i < BLOCK; i++)
    filter_taps(terms[i], (const int16_t *)(w->pixels + down->first[i] * width + across->first[i]), width * GROUP,
                w->weights[across->phase[i]], w->weights[down->phase[i]]);
  for (int i = 0; i < BLOCK; i++)
    for (int c = 0; c < GROUP; c++)
      sums[i][c] = (int16_t)(terms[i][c] + terms[i][GROUP + c] + terms[i][2 * GROUP + c] + terms[i][3 * GROUP + c]);
  for (int i = 0; i < BLOCK; i++) {
#pragma GCC unroll 4
    for (int c = 0; c < GROUP; c++) planes[c][i] = to_byte(sums[i][c]);
  }
}

NL_WIDE static void warp_group(const nl_image *out, const nl_image *x, const nl_warp *warp, window *w, int64_t first) {
  load(w, x, first, warp->fill);
  /* Going down a strip finds most taps in the cache. The last strip overlaps the one before. */
  for (int64_t next = 0; next < out->width; next += BLOCK) {
    int64_t left = nl_min(next, nl_max(out->width - BLOCK, 0));
    for (int64_t y = 0; y < out->height; y++) {
      places across, down;
      uint8_t planes[GROUP][BLOCK];
      locate(&across, warp->matrix, left, y, w->across);
      locate(&down, warp->matrix + 3, left, y, w->down);
      filter_block(planes, w, &across, &down);
      for (int64_t c = first; c < nl_min(first + GROUP, x->channels); c++) {
        uint8_t *to = (uint8_t *)nl_image_row(out, c, y) + left;
        if (out->width >= BLOCK)
          memcpy(to, planes[c - first], BLOCK); /* a constant size is copied without a call */
        else
          memcpy(to, planes[c - first], out->width);
      }
    }
  }
}

nl_status nl_image_warp_bicubic(const nl_image *out, const nl_image *x, const nl_warp *warp, nl_error *err) {
  span across = span_of(warp->matrix, out, x->width), down = span_of(warp->matrix + 3, out, x->height);
  window *w = nl_alloc(sizeof *w + across.count * down.count * sizeof *w->pixels);
  if (!w) return nl_fail(err, NL_NO_MEMORY, "out of memory for warping an image");
  w->across = across;
  w->down = down;
  weigh(w);
  for (int64_t c = 0; c < x->channels; c += GROUP) warp_group(out, x, warp, w, c);
  nl_free(w);
  return NL_OK;
}
