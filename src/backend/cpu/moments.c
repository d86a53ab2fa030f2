#include "backend/cpu/moments.h"

#include "backend/cpu/elements.h"
#include "backend/cpu/table.h"
#include "backend/geometry.h"

enum {
  PIXELS_AT_ONCE = 8,
  CHANNELS_PER_TASK = 128,
};

nl_tally nl_tally_new(nl_scratch *scratch, int64_t chunks, int64_t channels) {
  int64_t count = chunks * channels;
  size_t zeroed = 2 * count * sizeof(double) + chunks * sizeof(nl_pixel_count);
  double *sums = nl_scratch_take(scratch, 1, zeroed + count * sizeof(float));
  if (!sums) return (nl_tally){0};
  void *origins = (char *)sums + zeroed;
  memset(sums, 0, zeroed);
  memset(origins, 0xff, count * sizeof(float));
  return (nl_tally){chunks, channels, origins, sums, sums + count, (void *)(sums + 2 * count)};
}

typedef struct {
  const nl_tally *tally;
  double *mean, *variance;
} merging;

/* Chan's update. The variance is a sum of squares until the end. */
static void merge_channels(void *context, int64_t task, int thread) {
  (void)thread;
  const merging *m = context;
  const nl_tally *t = m->tally;
  int64_t start = task * CHANNELS_PER_TASK, end = nl_min(start + CHANNELS_PER_TASK, t->channels);
  double seen = 0;
  for (int64_t c = start; c < end; c++) m->mean[c] = m->variance[c] = 0;
  for (int64_t chunk = 0; chunk < t->chunks; chunk++) {
    double pixels = (double)t->counts[chunk].pixels, each = 1 / pixels, share = pixels / (seen + pixels);
    for (int64_t c = start, i = chunk * t->channels + start; c < end; c++, i++) {
      double shift = t->sums[i] * each, gap = t->origins[i] + shift - m->mean[c];
      m->mean[c] += gap * share;
      m->variance[c] += t->squares[i] - t->sums[i] * shift + gap * gap * seen * share;
    }
    seen += pixels;
  }
  for (int64_t c = start; c < end; c++) m->variance[c] = m->variance[c] < 0 ? 0 : m->variance[c] / seen;
}

void nl_tally_finish(const nl_tally *tally, const nl_tensor *moments) {
  double *mean = nl_tensor_data(moments);
  nl_parallel_for(nl_ceil_div(tally->channels, CHANNELS_PER_TASK), merge_channels,
                  &(merging){tally, mean, mean + tally->channels});
}

typedef struct {
  nl_tally tally;
  const void *x;
  nl_dtype type;
  int64_t pixels;
} tallying;

NL_INLINE void tally_pixels(const nl_tally *tally, int64_t chunk, const void *x, int pixels, nl_dtype type) {
  nl_tally_count(tally, chunk, 0, pixels);
  for (int64_t c = 0, left = tally->channels; left > 0; c += LANES, left -= LANES) {
    nl_open_tally open = nl_tally_open(tally, chunk, c, left);
    if (nl_tally_is_new(&open)) nl_tally_start(tally, chunk, c, left, &open, vec_read(x, c, left, type));
    NL_UNROLL for (int p = 0; p < pixels; p++) nl_tally_add(&open, vec_read(x, p * tally->channels + c, left, type));
    nl_tally_close(tally, chunk, c, left, open);
  }
}

NL_INLINE void tally_part(const tallying *t, int64_t chunk, nl_dtype type) {
  const nl_tally tally = t->tally;
  nl_range pixels = nl_part(t->pixels, tally.chunks, chunk);
  int64_t p = pixels.start;
  for (; p + PIXELS_AT_ONCE <= pixels.end; p += PIXELS_AT_ONCE)
    tally_pixels(&tally, chunk, nl_element(t->x, p * tally.channels, type), PIXELS_AT_ONCE, type);
  for (; p < pixels.end; p++) tally_pixels(&tally, chunk, nl_element(t->x, p * tally.channels, type), 1, type);
}

static void tally_chunk(void *context, int64_t chunk, int thread) {
  (void)thread;
  const tallying *t = context;
  NL_WITH_TYPE(t->type, tally_part, t, chunk);
}

static nl_status moments(const nl_tensor *out, const nl_tensor *x) {
  nl_scratch scratch = {0};
  nl_map_size size = nl_size_of_map(x);
  tallying t = {nl_tally_new(&scratch, nl_chunk_count(size.pixels, size.channels), size.channels), nl_elements(x),
                x->dtype, size.pixels};
  if (scratch.failed) return nl_scratch_free(&scratch);
  nl_parallel_for(t.tally.chunks, tally_chunk, &t);
  nl_tally_finish(&t.tally, out);
  return nl_scratch_free(&scratch);
}

void nl_cpu_add_moments(nl_kernels *table) { table->moments = moments; }
