/* The weights' transform, in two halves. Folding the rows about the middle one lets u and -u share their products. */
#include "backend/cpu/conv/fft.h"

typedef struct {
  const nl_fourier *fourier;
  const nl_tensor *weight;
  float *half;
  nl_packing packing; /* in thin slices */
  nl_per_thread taps, pieces;
  float factors[2][NL_LONGEST_SIDE / 2 + 1][NL_LONGEST_SIDE]; /* [real, imaginary][column][tap] */
} exchange;

/* Going back, the window is turned around. */
static int64_t place_of_tap(const nl_axis *axis, int64_t tap) { return axis->backward ? axis->taps - 1 - tap : tap; }

static int64_t floats_in_row(const exchange *e) {
  return e->fourier->plan.columns.taps * nl_packed_tap_floats(&e->packing);
}

/* Where in a packed block the row is that lies so far from the middle. An even window lacks the last, which is put
 * after the others. */
static float *row_at(float *taps, const exchange *e, int64_t distance) {
  const nl_axis *rows = &e->fourier->plan.rows;
  int64_t row = e->fourier->reach + distance;
  return taps + (row < rows->taps ? place_of_tap(rows, row) : row) * floats_in_row(e);
}

/* The sums take the places of the rows after the middle, and the differences those before. It is its own transpose. */
static void fold(float *taps, const exchange *e) {
  for (int64_t distance = 1; distance <= e->fourier->reach; distance++) {
    float *after = row_at(taps, e, distance), *before = row_at(taps, e, -distance);
    for (int64_t i = 0, floats = floats_in_row(e); i < floats; i += LANES) {
      vec a = vec_load(after + i, LANES), b = vec_load(before + i, LANES);
      vec_store(after + i, a + b, LANES);
      vec_store(before + i, a - b, LANES);
    }
  }
}

static float *folded_row(float *taps, const exchange *e, int64_t index) {
  return row_at(taps, e, index % 2 ? (index + 1) / 2 : -index / 2);
}

static void look_ahead_at_half(nl_lookahead *ahead, const nl_fourier *f, const float *half) {
  nl_lookahead_add_rows(ahead, half, f->columns, nl_half_offset(f, 0, 1, 0), nl_half_offset(f, 0, 0, 1));
}

/* Along the rows of each source's window, in either direction. */
static void transform_rows(const exchange *e, float *taps, int64_t block, bool to_half, int thread) {
  const nl_fourier *f = e->fourier;
  const nl_packing *packing = &e->packing;
  int64_t width = packing->panel_width, per_tap = nl_packed_tap_floats(packing),
          per_column = nl_half_offset(f, 0, 1, 0);
  nl_range sources = nl_slice_channels(packing, 0, block / packing->panels);
  nl_tile tile = {.vectors = (int)(width / LANES),
                  .a_step = to_half ? 1 : NL_LONGEST_SIDE,
                  .b_step = to_half ? per_tap : per_column,
                  .runs = &(nl_run){.steps = to_half ? f->plan.columns.taps : f->columns},
                  .run_count = 1,
                  .c_pitch = to_half ? per_column : per_tap};
  for (int64_t source = sources.start; source < sources.end; source++) {
    float *half = e->half + nl_half_offset(f, block % packing->panels, 0, source);
    tile.ahead = nl_lookahead_in(e->pieces, thread);
    if (source + 1 < sources.end) look_ahead_at_half(&tile.ahead, f, half + nl_half_offset(f, 0, 0, 1));
    for (int64_t i = 0; i < 2 * (2 * f->reach + 1); i++, half += width) {
      float *row = folded_row(taps, e, i / 2) + (source - sources.start) * width;
      tile.b = to_half ? row : half;
      tile.c = to_half ? half : row;
      tile.adds = !to_half && i % 2;
      nl_tile_multiply_rows(&tile, e->factors[i % 2][0], to_half ? NL_LONGEST_SIDE : 1,
                            to_half ? f->columns : f->plan.columns.taps);
    }
  }
}

static void block_to_half(void *context, int64_t block, int thread) {
  const exchange *e = context;
  float *taps = nl_of_thread(e->taps, thread);
  nl_pack_block(taps, e->weight, &e->packing, block);
  if (e->fourier->plan.rows.taps % 2 == 0)
    memset(row_at(taps, e, e->fourier->reach), 0, floats_in_row(e) * sizeof *taps);
  fold(taps, e);
  transform_rows(e, taps, block, true, thread);
}

static void block_to_weights(void *context, int64_t block, int thread) {
  const exchange *e = context;
  float *taps = nl_of_thread(e->taps, thread);
  transform_rows(e, taps, block, false, thread);
  fold(taps, e);
  nl_unpack_block(e->weight, taps, &e->packing, block);
}

/* Going back, each pair's two patches add up in the real part. */
static void exchange_blocks(exchange *e, nl_task *task, nl_scratch *scratch) {
  const nl_fourier *f = e->fourier;
  e->packing = f->plan.packing;
  nl_packing_slice(&e->packing, LANES);
  float frequencies = (float)(f->side * f->side), sign = task == block_to_half ? 1 : -1;
  for (int64_t v = 0; v < f->columns; v++)
    for (int64_t tap = 0; tap < f->plan.columns.taps; tap++) {
      int64_t angle = v * place_of_tap(&f->plan.columns, tap) % f->side;
      e->factors[0][v][tap] = f->cos[angle] / frequencies;
      e->factors[1][v][tap] = sign * f->sin[angle] / frequencies;
    }
  e->taps = nl_scratch_per_thread(scratch, (2 * f->reach + 1) * floats_in_row(e), sizeof(float));
  e->pieces = nl_lookahead_rooms(scratch);
  if (!scratch->failed) nl_parallel_for(nl_packed_blocks(&e->packing), task, e);
}

void nl_fft_weights_to_half(float *half, const nl_tensor *weight, const nl_fourier *f, nl_scratch *scratch) {
  exchange_blocks(&(exchange){f, weight, .half = half}, block_to_half, scratch);
}

void nl_fft_half_to_weights(const nl_tensor *dweight, float *half, const nl_fourier *f, nl_scratch *scratch) {
  exchange_blocks(&(exchange){f, dweight, .half = half}, block_to_weights, scratch);
}

/* One frequency and its negative, which may be the same. */
typedef struct {
  float *plus, *minus; /* the first planes of their terms */
  int64_t plane, reach, width;
  float cos[NL_LONGEST_SIDE / 2], sin[NL_LONGEST_SIDE / 2]; /* for each distance from the middle row */
} turn;

static turn turn_of(const nl_fourier *f, int64_t u, float *plus, float *minus, float share) {
  turn t = {plus, minus, f->plane, f->reach, .width = f->plan.packing.panel_width};
  for (int64_t distance = 0; distance <= f->reach; distance++) {
    t.cos[distance] = share * f->cos[u * distance % f->side];
    t.sin[distance] = share * f->sin[u * distance % f->side];
  }
  return t;
}

NL_INLINE void write_terms(float *terms, int64_t plane, vec p, vec q) {
  vec_store(terms, p, LANES);
  vec_store(terms + plane, q - p, LANES);
  vec_store(terms + 2 * plane, p + q, LANES);
}

NL_INLINE nl_complex read_half(const float *at, int64_t width) {
  return (nl_complex){vec_load(at, LANES), vec_load(at + width, LANES)};
}

NL_INLINE void make_terms_of_width(const turn *restrict t, nl_fft_slice slice, int64_t width) {
  const float *half = slice.half;
  for (int64_t i = 0; i < slice.sources * width; i += width) {
    nl_complex even[TILE_VECTORS] = {0}, odd[TILE_VECTORS] = {0};
    NL_EACH_VECTOR(v, width) even[v] = read_half(half + v * LANES, width);
    half += 2 * width;
    for (int64_t distance = 1; distance <= t->reach; distance++, half += 4 * width) {
      NL_EACH_VECTOR(v, width) {
        even[v] = nl_plus(even[v], t->cos[distance], read_half(half + v * LANES, width));
        odd[v] = nl_plus(odd[v], t->sin[distance], read_half(half + 2 * width + v * LANES, width));
      }
    }
    NL_EACH_VECTOR(v, width) {
      write_terms(t->plus + i + v * LANES, t->plane, even[v].re - odd[v].im, even[v].im + odd[v].re);
      write_terms(t->minus + i + v * LANES, t->plane, even[v].re + odd[v].im, even[v].im - odd[v].re);
    }
  }
}

static void make_terms(turn t, nl_fft_slice slice) {
  if (t.width == TILE_WIDTH)
    make_terms_of_width(&t, slice, TILE_WIDTH);
  else
    make_terms_of_width(&t, slice, t.width);
}

void nl_fft_make_terms(nl_fft_slice slice, const nl_fourier *f, int couple) {
  float *first = slice.terms, *second = first + NL_TERMS * f->plane;
  make_terms(turn_of(f, couple, first, couple > 0 ? second : first, 1), slice);
  if (couple == 0) make_terms(turn_of(f, f->side / 2, second, second, 1), slice);
}

NL_INLINE nl_complex read_product(const float *terms, int64_t plane) {
  vec j = vec_load(terms, LANES);
  return (nl_complex){j - vec_load(terms + 2 * plane, LANES), j + vec_load(terms + plane, LANES)};
}

NL_INLINE void add_to_half(float *at, int64_t width, float factor, nl_complex z) {
  z = nl_plus(read_half(at, width), factor, z);
  vec_store(at, z.re, LANES);
  vec_store(at + width, z.im, LANES);
}

NL_INLINE void add_terms_of_width(const turn *restrict t, nl_fft_slice slice, int64_t width) {
  float *half = slice.half;
  for (int64_t i = 0; i < slice.sources * width; i += width) {
    nl_complex even[TILE_VECTORS] = {0}, odd[TILE_VECTORS] = {0};
    NL_EACH_VECTOR(v, width) {
      nl_complex a = read_product(t->plus + i + v * LANES, t->plane),
                 b = read_product(t->minus + i + v * LANES, t->plane);
      even[v] = (nl_complex){a.re + b.re, a.im + b.im};
      odd[v] = (nl_complex){b.im - a.im, a.re - b.re};
      add_to_half(half + v * LANES, width, t->cos[0], even[v]);
    }
    half += 2 * width;
    for (int64_t distance = 1; distance <= t->reach; distance++, half += 4 * width) {
      NL_EACH_VECTOR(v, width) {
        add_to_half(half + v * LANES, width, t->cos[distance], even[v]);
        add_to_half(half + 2 * width + v * LANES, width, t->sin[distance], odd[v]);
      }
    }
  }
}

static void add_terms(turn t, nl_fft_slice slice) {
  if (t.width == TILE_WIDTH)
    add_terms_of_width(&t, slice, TILE_WIDTH);
  else
    add_terms_of_width(&t, slice, t.width);
}

void nl_fft_add_terms(nl_fft_slice slice, const nl_fourier *f, int couple, bool is_first) {
  float *first = slice.terms, *second = first + NL_TERMS * f->plane;
  if (is_first) memset(slice.half, 0, nl_half_offset(f, 0, 0, slice.sources) * sizeof(float));
  add_terms(turn_of(f, couple, first, couple > 0 ? second : first, couple > 0 ? 1 : 0.5F), slice);
  if (couple == 0) add_terms(turn_of(f, f->side / 2, second, second, 0.5F), slice);
}
