/* store.h: the store stage, through which results reach a map. */
#ifndef NL_STORE_H
#define NL_STORE_H
#include "backend/cpu/conv/lookahead.h"
#include "backend/cpu/gate.h"
#include "backend/cpu/moments.h"

/* A map that the caches could not keep until it is read is better written past them, which saves reading it first. */
static inline bool nl_worth_streaming(const nl_tensor *map) {
  enum { FEWEST_FLOATS = 3 << 20 };
  return nl_tensor_count(map) >= FEWEST_FLOATS && (uintptr_t)nl_tensor_data(map) % NL_ALIGNMENT == 0;
}

static inline bool nl_fills_lines(int64_t floats) { return floats * sizeof(float) % NL_ALIGNMENT == 0; }

NL_INLINE void nl_write(float *to, vec x, int64_t count, bool streams) {
  if (streams && count >= LANES)
    vec_stream(to, x);
  else
    vec_store(to, x, count);
}

/* Where a kernel's results go: through a store stage or, if they are a gradient, through a gate. One is NULL. */
typedef struct {
  const nl_store *store;
  const nl_gate_grad *gate;
} nl_destination;

typedef struct {
  nl_destination destination;
  float *map;
  const float *bias, *scale, *shift, *addend; /* any may be NULL */
  nl_bounds bounds;
  bool changes, gates, streams;
  nl_tally tally; /* if it has chunks */
  nl_gater gater;
  const float *also_reads[3]; /* maps, at the pixels being stored; NULL after the last */
} nl_storer;

/* Each pixel must be stored in one of `chunks`, by a rule that depends only on shapes. */
nl_storer nl_storer_new(nl_scratch *scratch, nl_destination to, int64_t chunks) NL_PER_ISA(nl_storer_new);

/* Some channels of a few pixels. */
typedef struct {
  const float *values; /* whole vectors */
  int64_t pitch;
  const int64_t *pixels; /* the offset of each one's channel 0 in the map */
  int count;
  nl_range channels;
  int64_t chunk;
} nl_results;

/* Has the tile that computes the results fetch what storing them will read. */
static inline void nl_store_look_ahead(const nl_storer *storer, const nl_results *results, nl_lookahead *ahead) {
  for (int m = 0; m < NL_COUNT_OF(storer->also_reads) && storer->also_reads[m]; m++)
    nl_lookahead_urge(ahead, storer->also_reads[m] + results->channels.start, results->pixels);
}

/* Fetches it now. */
static inline void nl_store_fetch(const nl_storer *storer, const int64_t *pixels, int64_t count, int64_t channel) {
  for (int m = 0; m < NL_COUNT_OF(storer->also_reads) && storer->also_reads[m]; m++)
    for (int64_t p = 0; p < count; p++) nl_fetch_piece(storer->also_reads[m] + pixels[p] + channel);
}

/* A task that stores ends with vec_end_streams. */
void nl_store_results(const nl_storer *storer, const nl_results *results) NL_PER_ISA(nl_store_results);
void nl_storer_finish(const nl_storer *storer) NL_PER_ISA(nl_storer_finish);

#endif
