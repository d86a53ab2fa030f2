/* Resizing as Pillow does it: one axis at a time, rounding to the image's type in between. */
#include "base/arith.h"
#include "base/memory.h"
#include "image/image.h"
#include <math.h>

enum {
  FRACTION_BITS = 22, /* bytes are filtered in fixed point */
  HALF = 1 << (FRACTION_BITS - 1),
  BLOCK = 16, /* a loop of a constant length is vectorised */
  STRIP = 16 * BLOCK,
};

/* In two's complement, split at bit 16, because every vector unit multiplies 16-bit numbers quickly. */
typedef struct {
  uint16_t low, high;
} fixed_weight;

/* The run of inputs that one output position reads. The weights sum to 1. */
typedef struct {
  int64_t first, count;
  double *weight;
  fixed_weight *fixed;
} taps;

static double triangle(double d) { return d < 1 ? 1 - d : 0; }

/* Keys' kernel with a = -0.5. */
static double cubic(double d) {
  if (d < 1) return (1.5 * d - 2.5) * d * d + 1;
  return d < 2 ? (((d - 5) * d + 8) * d - 4) * -0.5 : 0;
}

typedef struct {
  double (*weight_at)(double distance);
  double stretch, support; /* it is widened by the first, and is 0 from the second on */
} kernel;

static kernel kernel_of(nl_filter kind, double step) {
  double stretch = kind == NL_BILINEAR ? 1 : fmax(step, 1);
  return kind == NL_BICUBIC ? (kernel){cubic, stretch, 2 * stretch} : (kernel){triangle, stretch, stretch};
}

static void weigh(taps *t, int64_t position, int64_t inputs, double step, const kernel *k) {
  double centre = ((double)position + 0.5) * step, support = k->support, slope = 1 / k->stretch, total = 0;
  t->first = nl_max(0, (int64_t)(centre - support + 0.5));
  t->count = nl_min(inputs, (int64_t)(centre + support + 0.5)) - t->first;
  for (int64_t j = 0; j < t->count; j++) {
    double distance = fabs(((double)(t->first + j) - centre + 0.5) * slope);
    total += t->weight[j] = k->weight_at(distance);
  }
  for (int64_t j = 0; j < t->count; j++) {
    t->weight[j] /= total;
    uint32_t fixed = (uint32_t)(int32_t)(copysign(0.5, t->weight[j]) + t->weight[j] * (1 << FRACTION_BITS));
    t->fixed[j] = (fixed_weight){fixed & 0xFFFF, fixed >> 16};
  }
}

/* The taps of every output position, in one block from the pool, or NULL. */
static taps *new_filter(nl_filter kind, int64_t inputs, int64_t outputs) {
  double step = (double)inputs / (double)outputs;
  kernel k = kernel_of(kind, step);
  int64_t most = 2 * (int64_t)ceil(k.support) + 1;
  taps *filter = nl_alloc(outputs * (sizeof(taps) + most * (sizeof(double) + sizeof(fixed_weight))));
  if (!filter) return NULL;
  double *weights = (double *)(filter + outputs);
  fixed_weight *fixed = (fixed_weight *)(weights + outputs * most);
  for (int64_t i = 0; i < outputs; i++) {
    filter[i] = (taps){.weight = weights + i * most, .fixed = fixed + i * most};
    weigh(&filter[i], i, inputs, step, &k);
  }
  return filter;
}

/* Filters `lanes` neighbouring bytes, at most BLOCK. */
static inline void filter_bytes(uint8_t *restrict to, const uint8_t *from, int64_t stride, const taps *t, int lanes) {
  uint32_t low[BLOCK] = {0};
  uint16_t high[BLOCK] = {0};
  for (int64_t j = 0; j < t->count; j++, from += stride) {
    fixed_weight weight = t->fixed[j];
    for (int i = 0; i < lanes; i++) {
      low[i] += from[i] * (uint32_t)weight.low;
      high[i] += from[i] * weight.high;
    }
  }
  for (int i = 0; i < lanes; i++) {
    int16_t value = (int16_t)((int16_t)(high[i] + (low[i] >> 16) + (HALF >> 16)) >> (FRACTION_BITS - 16));
    value = (int16_t)(value > 0 ? value : 0);
    to[i] = value < 255 ? value : 255;
  }
}

static int64_t joined(fixed_weight weight) { return (int64_t)weight.high << 16 | weight.low; }

/* Two weights that sum to exactly 1, as when enlarging. A negative one is joined as over 1, and so fails. */
static bool is_blend(const taps *t) {
  return t->count == 2 && joined(t->fixed[0]) + joined(t->fixed[1]) == 1 << FRACTION_BITS;
}

/* filter_bytes for a blend: a + weight * (b - a) needs only 16 bits. */
static inline void blend_bytes(uint8_t *restrict to, const uint8_t *a, const uint8_t *b, fixed_weight weight) {
  int16_t low = (int16_t)weight.low, high = (int16_t)(weight.high + (low < 0));
  for (int i = 0; i < BLOCK; i++) {
    int16_t rise = (int16_t)(b[i] - a[i]);
    int16_t part = (int16_t)(rise * high + (int16_t)(rise * low >> 16) + (HALF >> 16));
    to[i] = (uint8_t)(a[i] + (part >> (FRACTION_BITS - 16)));
  }
}

/* The last block overlaps the one before. */
static void filter_byte_row(uint8_t *to, const uint8_t *from, int64_t stride, int64_t width, const taps *t) {
  int64_t last = width - BLOCK;
  if (last < 0) {
    filter_bytes(to, from, stride, t, (int)width);
  } else if (is_blend(t)) {
    fixed_weight weight = t->fixed[1];
    for (int64_t next = 0; next < width; next += BLOCK) {
      int64_t i = nl_min(next, last);
      blend_bytes(to + i, from + i, from + stride + i, weight);
    }
  } else {
    for (int64_t next = 0; next < width; next += BLOCK) {
      int64_t i = nl_min(next, last);
      filter_bytes(to + i, from + i, stride, t, BLOCK);
    }
  }
}

static void filter_float_row(void *to, const uint8_t *from, const nl_image *x, const taps *t) {
  for (int64_t i = 0; i < x->width; i++) {
    double sum = 0;
    for (int64_t j = 0; j < t->count; j++) {
      const void *row = from + j * x->row_stride;
      sum += (x->dtype == NL_F32 ? ((const float *)row)[i] : ((const double *)row)[i]) * t->weight[j];
    }
    if (x->dtype == NL_F32)
      ((float *)to)[i] = (float)sum;
    else
      ((double *)to)[i] = sum;
  }
}

static void filter_rows(const nl_image *out, const nl_image *x, const taps *filter) {
  for (int64_t c = 0; c < x->channels; c++) {
    for (int64_t y = 0; y < out->height; y++) {
      const uint8_t *from = nl_image_row(x, c, filter[y].first);
      if (x->dtype == NL_U8)
        filter_byte_row(nl_image_row(out, c, y), from, x->row_stride, x->width, &filter[y]);
      else
        filter_float_row(nl_image_row(out, c, y), from, x, &filter[y]);
    }
  }
}

static nl_image strip_of(const nl_image *x, int64_t top, int64_t height) {
  nl_image strip = *x;
  strip.data = nl_image_row(x, 0, top);
  strip.height = height;
  return strip;
}

/* Transposed, a strip of rows at a time, so that neighbouring elements share their weights here too. */
static nl_status filter_columns(const nl_image *out, const nl_image *x, const taps *filter, nl_error *err) {
  nl_image both;
  NL_TRY(nl_image_new(&both, x->dtype, x->channels, x->width + out->width, nl_min(x->height, STRIP), err));
  nl_image columns = strip_of(&both, 0, x->width), scaled = strip_of(&both, x->width, out->width);
  for (int64_t next = 0; next < x->height; next += STRIP) {
    int64_t top = nl_min(next, nl_max(0, x->height - BLOCK)); /* the last strip is a whole block at least */
    int64_t height = columns.width = scaled.width = nl_min(x->height - top, STRIP);
    nl_image from = strip_of(x, top, height), to = strip_of(out, top, height);
    nl_image_orient(&columns, &from, NL_TRANSPOSE);
    filter_rows(&scaled, &columns, filter);
    nl_image_orient(&to, &scaled, NL_TRANSPOSE);
  }
  nl_free(both.data);
  return NL_OK;
}

/* The images differ in height or in width, not in both. */
static nl_status scale_one_axis(const nl_image *out, const nl_image *x, nl_filter kind, nl_error *err) {
  bool vertical = out->height != x->height;
  taps *filter = vertical ? new_filter(kind, x->height, out->height) : new_filter(kind, x->width, out->width);
  if (!filter) return nl_fail(err, NL_NO_MEMORY, "out of memory for resizing an image");
  nl_status status = NL_OK;
  if (vertical)
    filter_rows(out, x, filter);
  else
    status = filter_columns(out, x, filter, err);
  nl_free(filter);
  return status;
}

static void scale_nearest(const nl_image *out, const nl_image *x) {
  double across = (double)x->width / (double)out->width, down = (double)x->height / (double)out->height;
  nl_image_warp(out, x, &(nl_warp){{across, 0, (across - 1) / 2, 0, down, (down - 1) / 2}, .nearest = true});
}

nl_status nl_image_scale(const nl_image *out, const nl_image *x, nl_filter filter, nl_error *err) {
  if (filter == NL_NEAREST) {
    scale_nearest(out, x);
    return NL_OK;
  }
  if (out->height == x->height && out->width == x->width) {
    nl_image_reframe(out, x, 0, 0);
    return NL_OK;
  }
  if (out->height == x->height || out->width == x->width) return scale_one_axis(out, x, filter, err);

  /* The order decides the rounding. This is Pillow 13's. */
  int64_t rows_lost = x->height - out->height;
  bool height_first = rows_lost > 0 && rows_lost > 2 * (x->width - out->width);
  nl_image between;
  NL_TRY(nl_image_new(&between, x->dtype, x->channels, height_first ? out->height : x->height,
                      height_first ? x->width : out->width, err));
  nl_status status = scale_one_axis(&between, x, filter, err);
  if (status == NL_OK) status = scale_one_axis(out, &between, filter, err);
  nl_free(between.data);
  return status;
}
