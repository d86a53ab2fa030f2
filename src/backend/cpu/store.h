/* store.h: the store stage, through which results reach a map. */
#ifndef NL_STORE_H
#define NL_STORE_H
#include "backend/cpu/gate.h"
#include "backend/cpu/moments.h"

/* Where a kernel's results go: through a store stage or, if they are a gradient, through a gate. One is NULL. */
typedef struct {
  const nl_store *store;
  const nl_gate_grad *gate;
} nl_destination;

typedef struct {
  nl_destination destination;
  nl_dtype type;
  void *map;
  const void *addend;                /* or NULL */
  const float *bias, *scale, *shift; /* likewise */
  nl_bounds bounds;
  bool changes, gates;
  nl_tally tally; /* if it has chunks */
  nl_gater gater;
  const void *touched[5];
  int touched_count;
} nl_storer;

/* Each pixel must be stored in one of `chunks`, by a rule that depends only on shapes. With none, any statistics
 * are gathered by a pass of their own, at the finish. */
nl_storer nl_storer_new(nl_scratch *scratch, nl_destination to, int64_t chunks) NL_PER_ISA(nl_storer_new);

enum { NL_RESULT_PIXELS = 8 * TILE_ROWS }; /* enough to repay a call, and few enough to sum in float */

/* Some channels of about so many pixels. */
typedef struct {
  const float *values; /* whole vectors */
  int64_t pitch;
  const int64_t *pixels; /* the offset of each one's channel 0 in the map */
  int count;
  nl_range channels;
  int64_t chunk;
} nl_results;

/* Every map that storing a part of the target reads or writes. */
static inline void nl_lookahead_add_store(nl_lookahead *ahead, const nl_storer *storer, nl_grid part) {
  for (int m = 0; m < storer->touched_count; m++)
    nl_lookahead_add(ahead, nl_same_part(part, storer->map, storer->touched[m]));
}

/* Counts a map among those, unless it is NULL or there already. */
void nl_storer_touches(nl_storer *storer, const void *map) NL_PER_ISA(nl_storer_touches);

void nl_store_results(const nl_storer *storer, const nl_results *results, nl_lookahead *ahead)
    NL_PER_ISA(nl_store_results);
void nl_storer_finish(const nl_storer *storer, nl_scratch *scratch) NL_PER_ISA(nl_storer_finish);

#endif
