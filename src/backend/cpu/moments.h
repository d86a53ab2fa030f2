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
NL_INLINE void nl_tally_count(const nl_tally *tally, int64_t chunk, int64_t channel, int64_t pixels) {
  if (channel == 0) tally->counts[chunk].pixels += pixels;
}

/* One vector of channels. A few pixels are summed here, in float, before they go into the doubles. */
typedef struct {
  vec origin, sum, square;
} nl_open_tally;

NL_INLINE nl_open_tally nl_tally_open(const nl_tally *tally, int64_t chunk, int64_t channel, int64_t lanes) {
  return (nl_open_tally){.origin = vec_load(tally->origins + chunk * tally->channels + channel, lanes)};
}

/* If so, it must be started with the first value. */
NL_INLINE bool nl_tally_is_new(const nl_open_tally *open) { return isnan(open->origin[0]); }

NL_INLINE void nl_tally_start(const nl_tally *tally, int64_t chunk, int64_t channel, int64_t lanes, nl_open_tally *open,
                              vec first) {
  open->origin = vec_where(vec_is_nan(open->origin), first, open->origin);
  vec_store(tally->origins + chunk * tally->channels + channel, open->origin, lanes);
}

NL_INLINE void nl_tally_add(nl_open_tally *open, vec value) {
  vec difference = value - open->origin;
  open->sum += difference;
  open->square = vec_fma(difference, difference, open->square);
}

NL_INLINE void nl_tally_close(const nl_tally *tally, int64_t chunk, int64_t channel, int64_t lanes,
                              nl_open_tally open) {
  vec_accumulate(tally->sums + chunk * tally->channels + channel, open.sum, lanes);
  vec_accumulate(tally->squares + chunk * tally->channels + channel, open.square, lanes);
}

/* Merges the chunks, none of them empty, in order. */
void nl_tally_finish(const nl_tally *tally, const nl_tensor *moments) NL_PER_ISA(nl_tally_finish);

#endif
