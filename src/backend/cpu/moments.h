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

/* Adds a few pixels, `pitch` floats apart, which hold `width` channels from `channel` on. Tasks may share a chunk but
 * not its channels. */
NL_INLINE void nl_tally_add(const nl_tally *tally, int64_t chunk, int64_t channel, int64_t width, const float *values,
                            int64_t pitch, int64_t pixels) {
  int64_t first = chunk * tally->channels + channel;
  float *origins = tally->origins + first;
  double *sums = tally->sums + first, *squares = tally->squares + first;
  if (channel == 0) tally->counts[chunk].pixels += pixels;
  if (isnan(origins[0]))
    for (int64_t c = 0; c < width; c++)
      if (isnan(origins[c])) origins[c] = values[c];

  for (int64_t c = 0; c < width; c += LANES) {
    vec origin = vec_load(origins + c, width - c), sum = {0}, square = {0};
    NL_UNROLL for (int64_t p = 0; p < pixels; p++) {
      vec difference = vec_load(values + p * pitch + c, width - c) - origin;
      sum += difference;
      square = vec_fma(difference, difference, square);
    }
    vec_accumulate(sums + c, sum, width - c);
    vec_accumulate(squares + c, square, width - c);
  }
}

/* Merges the chunks, none of them empty, in order. */
void nl_tally_finish(const nl_tally *tally, const nl_tensor *moments) NL_PER_ISA(nl_tally_finish);

#endif
