/* tile.h: the register tile, where every multiplication of a convolution happens. */
#ifndef NL_TILE_H
#define NL_TILE_H
#include "backend/cpu/load.h"

enum { TILE_CACHED_STEPS = 6144 / TILE_WIDTH }; /* of b, that stay in the first-level cache from one tile to the next */

/* `steps` consecutive terms of the sums, which start at these offsets in the two operands. */
typedef struct {
  int64_t a, b, steps;
} nl_run;

/* c[m][n] = the sum, over each step i of each run, of a[m][run.a + i * a_step] * b[run.b + i * b_step + n] */
typedef struct {
  int vectors; /* from 1 to TILE_VECTORS */
  const float *b;
  int64_t a_step, b_step;
  nl_run *runs;
  int64_t run_count;
  float *c;
  int64_t c_pitch;
  bool adds; /* to what c holds */
  bool dots; /* a and b hold pairs, as nl_pairing says */
  nl_lookahead ahead;
} nl_tile;

/* Each of these takes as many tiles as `count` rows need, and moves `c` past them. */
void nl_tile_multiply(nl_tile *tile, const float *const *a, int64_t count) NL_PER_ISA(nl_tile_multiply);
/* With a[m][run.a + i * a_step + n], so that no lane meets another. An a_step of 0 promises runs of one step. */
void nl_tile_multiply_lanes(nl_tile *tile, const float *const *a, int64_t count) NL_PER_ISA(nl_tile_multiply_lanes);
/* With rows that start `pitch` floats apart. */
void nl_tile_multiply_rows(nl_tile *tile, const float *a, int64_t pitch, int64_t count)
    NL_PER_ISA(nl_tile_multiply_rows);

/* Joins the run to the last one if it carries on from it. */
static inline void nl_tile_add_run(nl_tile *tile, nl_run run) {
  if (tile->run_count > 0) {
    nl_run *last = &tile->runs[tile->run_count - 1];
    if (run.a == last->a + last->steps * tile->a_step && run.b == last->b + last->steps * tile->b_step) {
      last->steps += run.steps;
      return;
    }
  }
  tile->runs[tile->run_count++] = run;
}

static inline int64_t nl_tile_count(int64_t rows) { return nl_ceil_div(rows, TILE_ROWS); }

static inline int nl_tile_vectors(nl_range channels) { return (int)nl_ceil_div(channels.end - channels.start, LANES); }

#endif
