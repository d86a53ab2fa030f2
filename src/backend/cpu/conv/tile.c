#include "backend/cpu/conv/tile.h"

enum { STEPS_PER_FETCH = TILE_VECTORS > 2 ? 4 : 8 };

typedef vec tile_sums[TILE_ROWS][TILE_VECTORS];

/* A constant wherever the functions that take it are inlined, so the sums live in registers. Whatever else it fixes
 * saves instructions, and a core that is shared runs out of those before it runs out of multipliers. */
typedef struct {
  int rows, vectors;
  bool by_lane;
  int a_step, b_step;    /* or 0 for the tile's own */
  bool has_single_steps; /* in its runs */
  bool dots;
} form;

NL_INLINE void add_step(tile_sums sums, const float *const *a, int64_t i, const float *b, form f) {
  NL_UNROLL for (int m = 0; m < f.rows; m++) {
    const float *row = a[m] + i;
    if (f.by_lane) __asm__("" : "+r"(row)); /* Intel's cores split a multiply-add whose address has an index */
    NL_UNROLL for (int v = 0; v < f.vectors; v++) {
      vec factor = f.by_lane ? vec_load(row + v * LANES, LANES) : vec_all(*row);
      vec other = vec_load(b + v * LANES, LANES);
      sums[m][v] = f.dots ? vec_dot_in_place(factor, other, sums[m][v]) : vec_fma_in_place(factor, other, sums[m][v]);
    }
  }
}

NL_INLINE void add_run(tile_sums sums, const nl_tile *t, const float *const *a, nl_run run, nl_lookahead *ahead,
                       form f) {
  const int64_t a_step = f.a_step ? f.a_step : t->a_step, b_step = f.b_step ? f.b_step : t->b_step;
  const float *b = t->b + run.b;
  int64_t i = run.a;
  uint64_t left = f.has_single_steps ? 1 : run.steps;
  if (!f.by_lane && 2 * f.rows > TILE_ROWS) {
    for (uint64_t rounds = left / STEPS_PER_FETCH; rounds > 0; rounds--) {
      nl_fetch_next(ahead);
      NL_UNROLL for (int step = 0; step < STEPS_PER_FETCH; step++, i += a_step, b += b_step) add_step(sums, a, i, b, f);
    }
    left %= STEPS_PER_FETCH;
  }
  for (; left > 0; left--, i += a_step, b += b_step) {
    nl_fetch_in_turn(ahead, left, f.by_lane ? 2 * f.rows * f.vectors * LANES / 3 : 0);
    add_step(sums, a, i, b, f);
  }
}

NL_INLINE void multiply_by(nl_tile *t, const float *const *a, form f, bool dots) {
  f.dots = dots;
  tile_sums sums;
  NL_UNROLL for (int m = 0; m < f.rows; m++) { NL_UNROLL for (int v = 0; v < f.vectors; v++) sums[m][v] = vec_all(0); }
  nl_lookahead ahead = t->ahead;
  for (const nl_run *run = t->runs; run < t->runs + t->run_count; run++) add_run(sums, t, a, *run, &ahead, f);
  t->ahead.next = ahead.next;

  float *c = t->c;
  const int64_t pitch = t->c_pitch;
  t->c += f.rows * pitch;
  if (t->adds) {
    NL_UNROLL for (int m = 0; m < f.rows; m++) {
      NL_UNROLL for (int v = 0; v < f.vectors; v++) sums[m][v] += vec_load(c + m * pitch + v * LANES, LANES);
    }
  }
  NL_UNROLL for (int m = 0; m < f.rows; m++, c += pitch) {
    NL_UNROLL for (int v = 0; v < f.vectors; v++) vec_store(c + v * LANES, sums[m][v], LANES);
  }
}

NL_INLINE void multiply(nl_tile *t, const float *const *a, form f) {
  if (!f.by_lane && t->dots && vec_has_bfloat())
    multiply_by(t, a, f, true);
  else
    multiply_by(t, a, f, false);
}

static bool is_packed(const nl_tile *t, int vectors) { return t->vectors == vectors && t->b_step == vectors * LANES; }

NL_INLINE void multiply_any_width(nl_tile *t, const float *const *a, int rows, bool by_lane) {
  _Static_assert(TILE_VECTORS <= 4, "each width needs a line here");
  if (!by_lane && rows < TILE_ROWS && 2 * rows > TILE_ROWS && t->a_step == 1 && is_packed(t, TILE_VECTORS))
    multiply(t, a, (form){rows, TILE_VECTORS, .a_step = 1, TILE_WIDTH});
  else if (t->vectors == TILE_VECTORS)
    multiply(t, a, (form){rows, TILE_VECTORS, .by_lane = by_lane});
  else if (t->vectors == 3 && TILE_VECTORS > 3)
    multiply(t, a, (form){rows, 3, .by_lane = by_lane});
  else if (t->vectors == 2 && TILE_VECTORS > 2)
    multiply(t, a, (form){rows, 2, .by_lane = by_lane});
  else
    multiply(t, a, (form){rows, 1, .by_lane = by_lane});
}

/* The last two tiles share their rows, since a tile of few rows is slow. */
static int rows_of_next_tile(int64_t left) {
  return (int)(left <= TILE_ROWS ? left : left < 2 * TILE_ROWS ? (left + 1) / 2 : TILE_ROWS);
}

static int64_t full_tiles(int64_t rows) { return nl_max(0, rows / TILE_ROWS - (rows % TILE_ROWS > 0)); }

NL_INLINE void multiply_any_size(nl_tile *t, const float *const *a, int64_t count, bool by_lane) {
  _Static_assert(TILE_ROWS <= 6, "each height needs a line here");
  for (int rows; count > 0; count -= rows, a += rows) {
    rows = rows_of_next_tile(count);
    if (rows == TILE_ROWS)
      multiply_any_width(t, a, TILE_ROWS, by_lane);
    else if (rows == 5 && TILE_ROWS > 5)
      multiply_any_width(t, a, 5, by_lane);
    else if (rows == 4 && TILE_ROWS > 4)
      multiply_any_width(t, a, 4, by_lane);
    else if (rows == 3 && TILE_ROWS > 3)
      multiply_any_width(t, a, 3, by_lane);
    else if (rows == 2)
      multiply_any_width(t, a, 2, by_lane);
    else
      multiply_any_width(t, a, 1, by_lane);
  }
}

NL_APART void multiply_any(nl_tile *t, const float *const *a, int64_t count) { multiply_any_size(t, a, count, false); }
NL_APART void multiply_any_lanes(nl_tile *t, const float *const *a, int64_t count) {
  multiply_any_size(t, a, count, true);
}

/* The commonest forms, for full tiles. */

NL_APART void multiply_packed(nl_tile *t, const float *const *a, int64_t tiles) {
  for (; tiles > 0; tiles--, a += TILE_ROWS) multiply(t, a, (form){TILE_ROWS, TILE_VECTORS, .a_step = 1, TILE_WIDTH});
}

NL_APART void multiply_packed_half(nl_tile *t, const float *const *a, int64_t tiles) {
  for (; tiles > 0; tiles--, a += TILE_ROWS)
    multiply(t, a, (form){TILE_ROWS, TILE_VECTORS / 2, .a_step = 1, TILE_WIDTH / 2});
}

NL_APART void multiply_taps_of_lanes(nl_tile *t, const float *const *a, int64_t tiles) {
  for (; tiles > 0; tiles--, a += TILE_ROWS)
    multiply(t, a, (form){TILE_ROWS, TILE_VECTORS, true, .has_single_steps = true});
}

NL_INLINE void multiply_evenly_spaced(nl_tile *t, const float *first, int64_t pitch, int64_t tiles, form f) {
  for (; tiles > 0; tiles--, first += TILE_ROWS * pitch) {
    const float *a[TILE_ROWS];
    NL_UNROLL for (int m = 0; m < TILE_ROWS; m++) a[m] = first + m * pitch;
    multiply(t, a, f);
  }
}

NL_APART void multiply_matrix(nl_tile *t, const float *a, int64_t pitch, int64_t tiles) {
  multiply_evenly_spaced(t, a, pitch, tiles, (form){TILE_ROWS, TILE_VECTORS, .a_step = 1, TILE_WIDTH});
}

NL_APART void multiply_transposed(nl_tile *t, const float *a, int64_t tiles) {
  multiply_evenly_spaced(t, a, 1, tiles, (form){TILE_ROWS, TILE_VECTORS, .b_step = TILE_WIDTH});
}

NL_APART void multiply_transposed_half(nl_tile *t, const float *a, int64_t tiles) {
  multiply_evenly_spaced(t, a, 1, tiles, (form){TILE_ROWS, TILE_VECTORS / 2, .b_step = TILE_WIDTH / 2});
}

void nl_tile_multiply(nl_tile *tile, const float *const *a, int64_t count) {
  int64_t tiles = full_tiles(count);
  if (tile->a_step == 1 && is_packed(tile, TILE_VECTORS))
    multiply_packed(tile, a, tiles);
  else if (tile->a_step == 1 && is_packed(tile, TILE_VECTORS / 2))
    multiply_packed_half(tile, a, tiles);
  else
    tiles = 0;
  if (count > tiles * TILE_ROWS) multiply_any(tile, a + tiles * TILE_ROWS, count - tiles * TILE_ROWS);
}

void nl_tile_multiply_lanes(nl_tile *tile, const float *const *a, int64_t count) {
  int64_t tiles = tile->a_step == 0 && tile->vectors == TILE_VECTORS ? full_tiles(count) : 0;
  if (tiles > 0) multiply_taps_of_lanes(tile, a, tiles);
  if (count > tiles * TILE_ROWS) multiply_any_lanes(tile, a + tiles * TILE_ROWS, count - tiles * TILE_ROWS);
}

void nl_tile_multiply_rows(nl_tile *tile, const float *a, int64_t pitch, int64_t count) {
  int64_t tiles = full_tiles(count);
  if (tile->a_step == 1 && is_packed(tile, TILE_VECTORS))
    multiply_matrix(tile, a, pitch, tiles);
  else if (pitch == 1 && is_packed(tile, TILE_VECTORS))
    multiply_transposed(tile, a, tiles);
  else if (pitch == 1 && is_packed(tile, TILE_VECTORS / 2))
    multiply_transposed_half(tile, a, tiles);
  else
    tiles = 0;
  for (int64_t first = tiles * TILE_ROWS, rows; first < count; first += rows) {
    const float *listed[TILE_ROWS];
    NL_UNROLL for (int m = 0; m < TILE_ROWS; m++) listed[m] = a + (first + m) * pitch;
    rows = rows_of_next_tile(count - first);
    multiply_any(tile, listed, rows);
  }
}
