/* What the passes of FFT convolution share: their sizes, and the matrices that they multiply at each frequency. */
#include "backend/cpu/conv/fft.h"

enum {
  BLOCK_FLOATS = 8 << 20, /* in the spectra of either map */
  FEWEST_PAIRS = 6,
  MOST_HALF_FLOATS = 16 << 20,
  /* Costs, fitted to bench_layers. */
  PER_PIXEL_CHANNEL = 150,
  PER_MIXED_WEIGHT = 3,
};

static nl_fourier fourier_with(const nl_plan *plan, int first_factor, int second_factor) {
  const nl_packing *packing = &plan->packing;
  nl_fourier f = {.side = first_factor * second_factor, .factors = {first_factor, second_factor}, .cost = INFINITY};
  int64_t longest = nl_max(plan->rows.taps, plan->columns.taps), frequencies = f.side * f.side;
  if (longest > NL_MOST_TAPS || longest >= f.side) return f;
  f.patching = nl_patching_of(plan, f.side);
  f.pairs = nl_ceil_div(f.patching.count, 2);
  int64_t fitting = BLOCK_FLOATS / (2 * frequencies * nl_max(packing->sources, packing->targets));
  f.block = nl_even_piece(f.pairs, nl_min(nl_max(FEWEST_PAIRS, fitting), NL_MOST_CHUNKS));
  f.columns = f.side / 2 + 1;
  f.plane = nl_odd_lines(packing->sources * packing->panel_width);
  if (nl_half_offset(&f, plan, packing->panels, 0) > MOST_HALF_FLOATS) return f;

  double pixels = (double)(2 * f.pairs * frequencies), blocks = (double)nl_ceil_div(f.pairs, f.block);
  double mixed = (double)(f.columns * 2 * plan->rows.taps) * ((double)plan->columns.taps + blocks * f.side * NL_TERMS);
  f.cost = (pixels * NL_TERMS / 2 + mixed * PER_MIXED_WEIGHT) * (double)(packing->sources * packing->targets) +
           pixels * PER_PIXEL_CHANNEL * (double)(packing->sources + packing->targets);
  return f;
}

nl_fourier nl_fourier_of(const nl_plan *plan) {
  static const int factors[][2] = {{4, 3}, {4, 4}, {5, 4}, {6, 4}, {6, 5}, {6, 6}};
  nl_fourier best = {.cost = INFINITY};
  for (int i = 0; i < NL_COUNT_OF(factors); i++) {
    nl_fourier f = fourier_with(plan, factors[i][0], factors[i][1]);
    if (f.cost < best.cost) best = f;
  }
  for (int i = 0; i < best.side; i++) {
    best.cos[i] = (float)cos(2 * M_PI * i / best.side);
    best.sin[i] = (float)sin(2 * M_PI * i / best.side);
  }
  return best;
}

/* Where a row's first vector is. The rows after the pairs' own are their mirrors'. */
static nl_complex *place_of(const nl_fft_rows *rows, int64_t row, int u) {
  const nl_fourier *f = rows->fourier;
  int64_t pairs = rows->spectra->pairs;
  int64_t frequency =
      row < pairs ? rows->column * f->side + u : (f->side - rows->column) * f->side + (u ? f->side - u : 0);
  return nl_spectrum(rows->spectra, f, row < pairs ? row : row - pairs, rows->channels.start) + frequency;
}

static int64_t between_vectors(const nl_fft_rows *rows) {
  return nl_spectrum(rows->spectra, rows->fourier, 0, LANES) - rows->spectra->data;
}

typedef enum { LEFT, RIGHT, PRODUCT } role;

NL_INLINE void exchange(const nl_fft_rows *rows, int u, role as) {
  int64_t width = rows->channels.end - rows->channels.start, term = rows->count * rows->pitch,
          step = between_vectors(rows);
  for (int64_t row = 0; row < rows->count; row++) {
    vec sign = vec_all((row < rows->spectra->pairs) == (as == RIGHT) ? -1 : 1);
    for (int i = 0; i < NL_AT_ONCE; i++) {
      nl_complex *z = place_of(rows, row, u + i);
      float *j = nl_fft_matrix(rows, i * NL_TERMS) + row * rows->pitch, *k = j + term, *l = k + term;
      for (int64_t c = 0; c < width; c += LANES, z += step) {
        if (as == PRODUCT) {
          vec first = vec_load(j + c, LANES);
          *z = (nl_complex){first - vec_load(l + c, LANES), sign * (first + vec_load(k + c, LANES))};
          continue;
        }
        vec re = z->re, im = sign * z->im;
        vec_store(j + c, as == LEFT ? re + im : re, LANES);
        vec_store(k + c, as == LEFT ? re : im - re, LANES);
        vec_store(l + c, as == LEFT ? im : re + im, LANES);
      }
    }
  }
}

void nl_fft_read_left(const nl_fft_rows *rows, int u) { exchange(rows, u, LEFT); }
void nl_fft_read_right(const nl_fft_rows *rows, int u) { exchange(rows, u, RIGHT); }
void nl_fft_write_products(const nl_fft_rows *rows, int u) { exchange(rows, u, PRODUCT); }

void nl_fft_look_ahead(nl_lookahead *ahead, const nl_fft_rows *rows, int u) {
  int64_t vectors = nl_ceil_div(rows->channels.end - rows->channels.start, LANES);
  for (int64_t row = 0; u < rows->fourier->side && row < rows->count; row++) {
    const nl_complex *lowest = place_of(rows, row, row < rows->spectra->pairs ? u : u + NL_AT_ONCE - 1);
    nl_lookahead_add_run(ahead, (const float *)lowest, vectors, between_vectors(rows) * 2 * LANES);
  }
}

void nl_mix_planes(nl_planes to, const float *factors, nl_planes from, int64_t floats, bool adds) {
  nl_tile tile = {.a_step = 1,
                  .b_step = from.pitch,
                  .runs = &(nl_run){.steps = from.count},
                  .run_count = 1,
                  .c_pitch = to.pitch,
                  .adds = adds};
  for (int64_t i = 0; i < floats; i += TILE_WIDTH) {
    tile.vectors = (int)nl_min(TILE_VECTORS, (floats - i) / LANES);
    tile.b = from.data + i;
    tile.c = to.data + i;
    nl_tile_multiply_rows(&tile, factors, from.count, to.count);
  }
}
