/* moments.h: each channel's mean and variance, gathered in chunks as the pixels pass.
 *
 * A chunk sums differences from the first value it saw, so a large mean does not swamp a small deviation. */
#ifndef NL_MOMENTS_H
#define NL_MOMENTS_H
#include "backend/cpu/vector.h"
#include "backend/cpu/work.h"

typedef struct {
  int64_t chunks, channels;
  float *origins;         /* [chunks][channels]; NaN before the first value */
  double *sums, *squares; /* the same shape */
  int64_t *pixels;        /* [chunks] */
} nl_tally;

nl_tally nl_tally_new(nl_scratch *scratch, int64_t chunks, int64_t channels) NL_PER_ISA(nl_tally_new);

/* Adds a few pixels, `pitch` floats apart, which hold `channels`. Tasks may share a chunk but not its channels. */
void nl_tally_add(const nl_tally *tally, int64_t chunk, nl_range channels, const float *values, int64_t pitch,
                  int64_t pixels) NL_PER_ISA(nl_tally_add);

/* Merges the chunks, none of them empty, in order. */
void nl_tally_finish(const nl_tally *tally, const nl_tensor *moments) NL_PER_ISA(nl_tally_finish);

#endif
