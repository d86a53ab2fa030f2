#include "backend/cpu/conv/tile.h"

typedef vec tile_sums[TILE_ROWS][TILE_VECTORS];

/* `rows` and `vectors` are constants wherever these are inlined, so the sums live in registers. */
NL_INLINE void add_step(tile_sums sums, const float *const *a, int64_t i, const float *b, int rows, int vectors) {
  NL_UNROLL for (int m = 0; m < rows; m++) {
    vec factor = vec_all(a[m][i]);
    NL_UNROLL for (int v = 0; v < vectors; v++) sums[m][v] =
        vec_fma(factor, vec_load(b + v * LANES, LANES), sums[m][v]);
  }
}

NL_INLINE void multiply(nl_tile *t, int rows, int vectors) {
  tile_sums sums;
  NL_UNROLL for (int m = 0; m < rows; m++) { NL_UNROLL for (int v = 0; v < vectors; v++) sums[m][v] = vec_all(0); }
  const float **piece = t->ahead.pieces + t->ahead.fetched;
  const float **last_piece = t->ahead.pieces + nl_min(t->ahead.fetched + t->ahead.per_tile, t->ahead.count);

  for (const nl_run *run = t->runs; run < t->runs + t->run_count; run++) {
    int64_t i = run->a, left = run->steps;
    const float *b = t->b + run->b;
    for (; left >= TILE_STEPS; left -= TILE_STEPS) {
      if (piece < last_piece) nl_fetch_piece(*piece++);
      nl_fetch_line(b, t->b_ahead);
      NL_UNROLL for (int step = 0; step < TILE_STEPS; step++, i += t->a_step, b += t->b_step) {
        add_step(sums, t->a, i, b, rows, vectors);
      }
    }
    for (; left > 0; left--, i += t->a_step, b += t->b_step) add_step(sums, t->a, i, b, rows, vectors);
  }

  t->ahead.fetched = piece - t->ahead.pieces;
  float *c = t->c;
  const int64_t pitch = t->c_pitch;
  const bool adds = t->adds;
  NL_UNROLL for (int m = 0; m < rows; m++, c += pitch) {
    NL_UNROLL for (int v = 0; v < vectors; v++) {
      vec_store(c + v * LANES, adds ? sums[m][v] + vec_load(c + v * LANES, LANES) : sums[m][v], LANES);
    }
  }
}

NL_INLINE void multiply_rows(nl_tile *t, int rows) {
  _Static_assert(TILE_VECTORS <= 4, "each width needs a line here");
  if (t->vectors == TILE_VECTORS)
    multiply(t, rows, TILE_VECTORS);
  else if (t->vectors == 3 && TILE_VECTORS > 3)
    multiply(t, rows, 3);
  else if (t->vectors == 2 && TILE_VECTORS > 2)
    multiply(t, rows, 2);
  else
    multiply(t, rows, 1);
}

void nl_tile_multiply(nl_tile *tile) {
  _Static_assert(TILE_ROWS <= 6, "each height needs a line here");
  if (tile->rows == TILE_ROWS)
    multiply_rows(tile, TILE_ROWS);
  else if (tile->rows == 5 && TILE_ROWS > 5)
    multiply_rows(tile, 5);
  else if (tile->rows == 4 && TILE_ROWS > 4)
    multiply_rows(tile, 4);
  else if (tile->rows == 3 && TILE_ROWS > 3)
    multiply_rows(tile, 3);
  else if (tile->rows == 2)
    multiply_rows(tile, 2);
  else
    multiply_rows(tile, 1);
}
