/* moments.h: each channel's mean and variance, gathered in chunks as the pixels pass.
 *
 * A chunk sums differences from the first value it saw, so a large mean does not swamp a small deviation. */
#ifndef NL_MOMENTS_H
#define NL_MOMENTS_H
#include "backend/cpu/vector.h"
#include "backend/cpu/work.h"
#include <math.h>

typedef struct {
  int64_t pixels;
  char rest_of_line[NL_ALIGNMENT - sizeof(int64_t)]; /* which no other thread then writes */
} nl_pixel_count;

typedef struct {
  int64_t chunks, channels;
  float *origins;         /* [chunks][channels]; NaN before the first value */
  double *sums, *squares; /* the same shape */
  nl_pixel_count *counts; /* [chunks] */
} nl_tally;

nl_tally nl_tally_new(nl_scratch *scratch, int64_t chunks, int64_t channels) NL_PER_ISA(nl_tally_new);

/* Counts pixels whose channels from `channel` on are being added. Tasks may share a chunk but not its channels. */
NL_INLINE void nl_tally_count(const nl_tally *tally, int64_t chunk, int64_t channel, int pixels) {
  if (channel == 0) tally->counts[chunk].pixels += pixels;
}

/* Adds `lanes` channels of a few pixels, which are summed in float before they go into the doubles. */
NL_INLINE void nl_tally_vector(const nl_tally *tally, int64_t chunk, int64_t channel, int64_t lanes, const vec *values,
                               int pixels) {
  int64_t first = chunk * tally->channels + channel;
  double *sums = tally->sums + first, *squares = tally->squares + first;
  vec origin = vec_load(tally->origins + first, lanes), sum = {0}, square = {0};
  if (__builtin_expect(isnan(origin[0]), 0)) {
    origin = vec_where(vec_is_nan(origin), values[0], origin);
    vec_store(tally->origins + first, origin, lanes);
  }
  NL_UNROLL for (int p = 0; p < pixels; p++) {
    vec difference = values[p] - origin;
    sum += difference;
    square = vec_fma(difference, difference, square);
  }
  vec_accumulate(sums, sum, lanes);
  vec_accumulate(squares, square, lanes);
}

/* Merges the chunks, none of them empty, in order. */
void nl_tally_finish(const nl_tally *tally, const nl_tensor *moments) NL_PER_ISA(nl_tally_finish);

#endif
