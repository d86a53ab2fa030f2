#include "backend/cpu/conv/tile.h"

/* `rows` and `vectors` are constants wherever this is inlined, so the sums live in registers. */
NL_INLINE void multiply(nl_tile *t, const int rows, const int vectors) {
  vec sums[TILE_ROWS][TILE_VECTORS];
  NL_UNROLL for (int m = 0; m < rows; m++) { NL_UNROLL for (int v = 0; v < vectors; v++) sums[m][v] = vec_all(0); }
  const float **line = t->ahead.lines + t->ahead.fetched;
  const float **last_line = t->ahead.lines + nl_min(t->ahead.fetched + t->ahead.per_tile, t->ahead.count);

  for (const nl_run *run = t->runs; run < t->runs + t->run_count; run++) {
    int64_t i = run->a, end = i + run->steps * t->a_step;
    const float *b = t->b + run->b;
    do {
      if (line < last_line) __builtin_prefetch(*line++, 0, 2);
      NL_UNROLL for (int m = 0; m < rows; m++) {
        vec a = vec_all(t->a[m][i]);
        NL_UNROLL for (int v = 0; v < vectors; v++) sums[m][v] = vec_fma(a, vec_load(b + v * LANES, LANES), sums[m][v]);
      }
      b += t->b_step;
      i += t->a_step;
    } while (i != end);
  }

  t->ahead.fetched = line - t->ahead.lines;
  float *c = t->c;
  const int64_t pitch = t->c_pitch;
  const bool adds = t->adds;
  NL_UNROLL for (int m = 0; m < rows; m++, c += pitch) {
    NL_UNROLL for (int v = 0; v < vectors; v++) {
      vec_store(c + v * LANES, adds ? sums[m][v] + vec_load(c + v * LANES, LANES) : sums[m][v], LANES);
    }
  }
}

NL_INLINE void multiply_rows(nl_tile *t, const int rows) {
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
