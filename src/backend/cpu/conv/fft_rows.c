/* The matrices that FFT convolution multiplies at each frequency. */
#include "backend/cpu/conv/fft.h"

/* Where the couple of a row's first vector is. The rows after the pairs' own are their mirrors'. */
static nl_complex *place_of(const nl_fft_rows *rows, int64_t row, int couple) {
  const nl_fourier *f = rows->fourier;
  int64_t pairs = rows->spectra->pairs, column = row < pairs ? rows->column : f->side - rows->column;
  return nl_spectrum(rows->spectra, f, row < pairs ? row : row - pairs, rows->channels.start) + column * f->side +
         NL_COUPLE * couple;
}

typedef enum { LEFT, RIGHT, PRODUCT, FURTHER_PRODUCT } role;

NL_INLINE void exchange_vector(nl_complex *z, float *j, int64_t term, vec sign, role as) {
  float *k = j + term, *l = k + term;
  if (as == PRODUCT || as == FURTHER_PRODUCT) {
    vec first = vec_load(j, LANES), re = first - vec_load(l, LANES), im = sign * (first + vec_load(k, LANES));
    *z = as == PRODUCT ? (nl_complex){re, im} : (nl_complex){z->re + re, z->im + im};
    return;
  }
  vec re = z->re, im = sign * z->im;
  vec_store(j, as == LEFT ? re + im : re, LANES);
  vec_store(k, as == LEFT ? re : im - re, LANES);
  vec_store(l, as == LEFT ? im : re + im, LANES);
}

NL_INLINE void exchange(const nl_fft_rows *restrict rows, int couple, role as) {
  int64_t width = rows->channels.end - rows->channels.start, term = rows->count * rows->pitch;
  int64_t step = nl_spectrum_room(rows->fourier);
  for (int64_t row = 0; row < rows->count; row++) {
    bool is_mirror = row >= rows->spectra->pairs, is_swapped = is_mirror && couple > 0;
    vec sign = vec_all(is_mirror == (as == RIGHT) ? 1 : -1);
    nl_complex *z = place_of(rows, row, couple);
    float *first = nl_fft_matrix(rows, is_swapped ? NL_TERMS : 0) + row * rows->pitch;
    float *second = nl_fft_matrix(rows, is_swapped ? 0 : NL_TERMS) + row * rows->pitch;
    for (int64_t c = 0; c < width; c += LANES, z += step) {
      exchange_vector(z, first + c, term, sign, as);
      exchange_vector(z + 1, second + c, term, sign, as);
    }
  }
}

void nl_fft_read_left(const nl_fft_rows *rows, int couple) { exchange(rows, couple, LEFT); }
void nl_fft_read_right(const nl_fft_rows *rows, int couple) { exchange(rows, couple, RIGHT); }

void nl_fft_write_products(const nl_fft_rows *rows, int couple, bool adds) {
  if (adds)
    exchange(rows, couple, FURTHER_PRODUCT);
  else
    exchange(rows, couple, PRODUCT);
}

/* Where a piece holds several couples, each of them fetches its share of the rows' next pieces. */
void nl_fft_look_ahead(nl_lookahead *ahead, const nl_fft_rows *rows, int couple) {
  enum { PER_PIECE = NL_PIECE / (NL_COUPLE * 2 * LANES) };
  if (NL_COUPLE * couple >= rows->fourier->side) return;
  for (int64_t row = couple % PER_PIECE; row < rows->count; row += PER_PIECE)
    nl_lookahead_add_run(ahead, (const float *)place_of(rows, row, couple), nl_tile_vectors(rows->channels),
                         nl_spectrum_room(rows->fourier) * 2 * LANES);
}
