#include "backend/cpu/conv/tile.h"

typedef vec tile_sums[TILE_ROWS][TILE_VECTORS];

/* A constant wherever the functions that take it are inlined, so the sums live in registers. */
typedef struct {
  int rows, vectors;
  bool by_lane;
  bool is_packed; /* the steps are 1 and TILE_WIDTH */
} form;

NL_INLINE void add_step(tile_sums sums, const float *const *a, int64_t i, const float *b, form f) {
  NL_UNROLL for (int m = 0; m < f.rows; m++) {
    const float *row = a[m] + i;
    if (f.by_lane) __asm__("" : "+r"(row)); /* Intel's cores split a multiply-add whose address has an index */
    NL_UNROLL for (int v = 0; v < f.vectors; v++) {
      vec factor = f.by_lane ? vec_load(row + v * LANES, LANES) : vec_all(*row);
      sums[m][v] = vec_fma_in_place(factor, vec_load(b + v * LANES, LANES), sums[m][v]);
    }
  }
}

NL_INLINE void multiply(nl_tile *t, form f) {
  enum { PIECES_PER_LANE_STEP = 3 }; /* there are few of them for what they read */
  const int64_t a_step = f.is_packed ? 1 : t->a_step, b_step = f.is_packed ? TILE_WIDTH : t->b_step;
  tile_sums sums;
  NL_UNROLL for (int m = 0; m < f.rows; m++) { NL_UNROLL for (int v = 0; v < f.vectors; v++) sums[m][v] = vec_all(0); }
  const float **piece = t->ahead.pieces + t->ahead.fetched;
  const float **last_piece =
      t->ahead.pieces + nl_min(t->ahead.fetched + t->ahead.urgent + t->ahead.per_tile, t->ahead.count);

  for (const nl_run *run = t->runs; run < t->runs + t->run_count; run++) {
    int64_t i = run->a, left = run->steps;
    const float *b = t->b + run->b;
    for (; !f.by_lane && left >= TILE_STEPS; left -= TILE_STEPS) {
      if (piece < last_piece) nl_fetch_piece(*piece++);
      nl_fetch_line(b, t->b_ahead);
      NL_UNROLL for (int step = 0; step < TILE_STEPS; step++, i += a_step, b += b_step) {
        add_step(sums, t->a, i, b, f);
      }
    }
    for (; left > 0; left--, i += a_step, b += b_step) {
      for (int n = 0; f.by_lane && n < PIECES_PER_LANE_STEP && piece < last_piece; n++) nl_fetch_piece(*piece++);
      add_step(sums, t->a, i, b, f);
    }
  }

  t->ahead.fetched = piece - t->ahead.pieces;
  t->ahead.urgent = 0;
  float *c = t->c;
  const int64_t pitch = t->c_pitch;
  const bool adds = t->adds;
  NL_UNROLL for (int m = 0; m < f.rows; m++, c += pitch) {
    NL_UNROLL for (int v = 0; v < f.vectors; v++) {
      vec_store(c + v * LANES, adds ? sums[m][v] + vec_load(c + v * LANES, LANES) : sums[m][v], LANES);
    }
  }
}

NL_INLINE void multiply_rows(nl_tile *t, int rows, bool by_lane) {
  _Static_assert(TILE_VECTORS <= 4, "each width needs a line here");
  if (t->vectors == TILE_VECTORS)
    multiply(t, (form){rows, TILE_VECTORS, by_lane, false});
  else if (t->vectors == 3 && TILE_VECTORS > 3)
    multiply(t, (form){rows, 3, by_lane, false});
  else if (t->vectors == 2 && TILE_VECTORS > 2)
    multiply(t, (form){rows, 2, by_lane, false});
  else
    multiply(t, (form){rows, 1, by_lane, false});
}

NL_INLINE void multiply_any(nl_tile *t, bool by_lane) {
  _Static_assert(TILE_ROWS <= 6, "each height needs a line here");
  if (!by_lane && t->rows == TILE_ROWS && t->vectors == TILE_VECTORS && t->a_step == 1 && t->b_step == TILE_WIDTH)
    multiply(t, (form){TILE_ROWS, TILE_VECTORS, .is_packed = true});
  else if (t->rows == TILE_ROWS)
    multiply_rows(t, TILE_ROWS, by_lane);
  else if (t->rows == 5 && TILE_ROWS > 5)
    multiply_rows(t, 5, by_lane);
  else if (t->rows == 4 && TILE_ROWS > 4)
    multiply_rows(t, 4, by_lane);
  else if (t->rows == 3 && TILE_ROWS > 3)
    multiply_rows(t, 3, by_lane);
  else if (t->rows == 2)
    multiply_rows(t, 2, by_lane);
  else
    multiply_rows(t, 1, by_lane);
}

void nl_tile_multiply(nl_tile *tile) { multiply_any(tile, false); }
void nl_tile_multiply_lanes(nl_tile *tile) { multiply_any(tile, true); }
