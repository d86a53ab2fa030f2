/* tile.h: the register tile, where every multiplication of a convolution happens. */
#ifndef NL_TILE_H
#define NL_TILE_H
#include "backend/cpu/conv/lookahead.h"
#include "backend/cpu/vector.h"

enum {
  TILE_WIDTH = TILE_VECTORS * LANES,
  TILE_STEPS = 4, /* between two fetches */
};

/* `steps` consecutive terms of the sums, which start at these offsets in the two operands. */
typedef struct {
  int64_t a, b, steps;
} nl_run;

/* c[m][n] = the sum, over each step i of each run, of a[m][run.a + i * a_step] * b[run.b + i * b_step + n] */
typedef struct {
  int rows, vectors; /* from 1 to TILE_ROWS and TILE_VECTORS */
  const float *a[TILE_ROWS], *b;
  int64_t a_step, b_step;
  nl_run *runs;
  int64_t run_count;
  float *c;
  int64_t c_pitch;
  bool adds; /* to what c holds */
  nl_lookahead ahead;
  int64_t b_ahead; /* every TILE_STEPS steps, the line this many floats from the place in b is fetched too */
} nl_tile;

void nl_tile_multiply(nl_tile *tile) NL_PER_ISA(nl_tile_multiply);
/* The same with a[m][run.a + i * a_step + n], so that no lane meets another. */
void nl_tile_multiply_lanes(nl_tile *tile) NL_PER_ISA(nl_tile_multiply_lanes);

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

/* The rows of the next tile when `left` remain. The last two share theirs, since a tile of few rows is slow. */
static inline int nl_tile_rows(int64_t left) {
  return (int)(left <= TILE_ROWS ? left : left < 2 * TILE_ROWS ? (left + 1) / 2 : TILE_ROWS);
}

/* As many tiles as it takes for `count` rows, which start `pitch` floats apart in `a`. It moves `c` past them. */
static inline void nl_tile_multiply_rows(nl_tile *tile, const float *a, int64_t pitch, int64_t count) {
  for (int rows; count > 0; count -= rows, a += rows * pitch, tile->c += rows * tile->c_pitch) {
    rows = tile->rows = nl_tile_rows(count);
    NL_UNROLL for (int m = 0; m < TILE_ROWS; m++) tile->a[m] = a + m * pitch;
    nl_tile_multiply(tile);
  }
}

#endif
