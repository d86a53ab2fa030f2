/* fft.h: convolution as a product of Fourier transforms, whose cost hardly grows with the window.
 *
 * The weights are real, so two patches travel as the real and imaginary parts of one complex patch: a pair. At each
 * frequency (u, v) the pairs are the rows of a matrix product. The weights at (-u, -v) are the conjugates, so the pairs
 * there are conjugated and join the same product, and only the columns v up to half the side are visited.
 *
 * A product (a + ib)(p + iq) takes three real ones: with j = (a + b) p, k = a (q - p) and l = b (p + q), it is
 * (j - l) + i (j + k). The weights are transformed along their rows once. The other half of their transform is done for
 * a few frequencies at a time, just before its use, since all of it would not fit any cache. */
#ifndef NL_FFT_H
#define NL_FFT_H
#include "backend/cpu/conv/patches.h"
#include "backend/cpu/load.h"

enum {
  NL_LONGEST_SIDE = 36,
  NL_MOST_TAPS = 31, /* along an axis */
  NL_TERMS = 3,      /* of a complex product */
  NL_AT_ONCE = 2,    /* frequencies, whose terms are a tile's rows */
};

typedef struct {
  vec re, im;
} nl_complex;

typedef struct {
  int side, factors[2];
  float cos[NL_LONGEST_SIDE], sin[NL_LONGEST_SIDE]; /* of each fraction of a turn */
  nl_patching patching;
  int64_t pairs, block; /* all of them, and as many as are transformed at a time */
  int64_t columns;      /* that are visited */
  int64_t plane;        /* room for a panel's weights at one tap or frequency */
  double cost;          /* in multiply-adds of the register tile; infinite if no side suits */
} nl_fourier;

/* The cheapest way for a plan without stride, dilation or groups. */
nl_fourier nl_fourier_of(const nl_plan *plan) NL_PER_ISA(nl_fourier_of);

/* The half-transformed weights, or their gradient: [panel][column][real, imaginary][row of taps][plane]. */
static inline int64_t nl_half_offset(const nl_fourier *f, const nl_plan *plan, int64_t panel, int64_t column) {
  return (panel * f->columns + column) * 2 * plan->rows.taps * f->plane;
}

/* A block of transformed pairs: [pair][vector of channels][v][u]. */
typedef struct {
  nl_complex *data;
  int64_t vectors, pairs;
} nl_spectra;

static inline nl_spectra nl_spectra_new(nl_scratch *scratch, const nl_fourier *f, int64_t channels) {
  int64_t vectors = nl_ceil_div(channels, LANES);
  return (nl_spectra){nl_scratch_take(scratch, f->block * vectors * (f->side * f->side + 1), sizeof(nl_complex)),
                      vectors, 0};
}

static inline nl_complex *nl_spectrum(const nl_spectra *s, const nl_fourier *f, int64_t pair, int64_t channel) {
  return s->data + (pair * s->vectors + channel / LANES) * (f->side * f->side + 1); /* spread over the cache's sets */
}

/* Transforms s->pairs pairs from `first_pair` on: their sources through `loader`, or if that is NULL their targets. */
void nl_fft_patches(const nl_spectra *s, const nl_fourier *f, const nl_plan *plan, const nl_loader *loader,
                    int64_t first_pair) NL_PER_ISA(nl_fft_patches);
/* In place, to [column][row], without dividing by the number of frequencies. */
void nl_fft_invert(nl_complex *spectrum, const nl_fourier *f) NL_PER_ISA(nl_fft_invert);

/* The rows of the products in one column of frequencies, for some channels. */
typedef struct {
  const nl_fourier *fourier;
  const nl_spectra *spectra;
  int64_t column;
  nl_range channels;
  float *data; /* [frequency of those at once][term][row][channel] */
  int64_t count, pitch;
} nl_fft_rows;

static inline int64_t nl_fft_row_room(const nl_fourier *f, int64_t channels) {
  return NL_AT_ONCE * NL_TERMS * 2 * f->block * (nl_round_up(channels, LANES) + NL_LINE);
}

static inline nl_fft_rows nl_fft_rows_of(const nl_fourier *f, const nl_spectra *s, int64_t column, nl_range channels,
                                         float *room) {
  bool is_own_mirror = 2 * column % f->side == 0;
  return (nl_fft_rows){f,
                       s,
                       column,
                       channels,
                       room,
                       is_own_mirror ? s->pairs : 2 * s->pairs,
                       nl_load_pitch(channels.end - channels.start)};
}

static inline float *nl_fft_matrix(const nl_fft_rows *rows, int64_t index) {
  return rows->data + index * rows->count * rows->pitch;
}

/* Each of these is for the frequencies from `u` on. The right factor is conjugated. */
void nl_fft_read_left(const nl_fft_rows *rows, int u) NL_PER_ISA(nl_fft_read_left);
void nl_fft_read_right(const nl_fft_rows *rows, int u) NL_PER_ISA(nl_fft_read_right);
void nl_fft_write_products(const nl_fft_rows *rows, int u) NL_PER_ISA(nl_fft_write_products);
void nl_fft_look_ahead(nl_lookahead *ahead, const nl_fft_rows *rows, int u) NL_PER_ISA(nl_fft_look_ahead);

/* Arrays of floats, `pitch` apart. */
typedef struct {
  float *data;
  int64_t count, pitch;
} nl_planes;

/* Each plane of `to` becomes, or gains, the sum of the planes of `from` times its row of `factors`. */
void nl_mix_planes(nl_planes to, const float *factors, nl_planes from, int64_t floats, bool adds)
    NL_PER_ISA(nl_mix_planes);

#endif
