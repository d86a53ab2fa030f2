/* fft.h: convolution as a product of Fourier transforms, whose cost hardly grows with the window.
 *
 * The weights are real, so two patches travel as the real and imaginary parts of one complex patch: a pair. At each
 * frequency (u, v) the pairs are the rows of a matrix product. The weights at (-u, -v) are the conjugates, so the pairs
 * there are conjugated and join the same product, and only the columns v up to half the side are visited.
 *
 * A product (a + ib)(p + iq) takes three real ones: with j = (a + b) p, k = a (q - p) and l = b (p + q), it is
 * (j - l) + i (j + k). The weights are transformed along their rows once. The other half of their transform is done for
 * u and -u just before its use, since all of it would not fit any cache. */
#ifndef NL_FFT_H
#define NL_FFT_H
#include "backend/cpu/conv/patches.h"
#include "backend/cpu/store.h"

enum {
  NL_LONGEST_SIDE = 30,
  NL_TERMS = 3,  /* of a complex product */
  NL_COUPLE = 2, /* frequencies that are taken together: u and -u, or 0 and half the side */
  NL_COUPLE_TERMS = NL_COUPLE * NL_TERMS,
};

typedef struct {
  vec re, im;
} nl_complex;

NL_INLINE nl_complex nl_plus(nl_complex a, float factor, nl_complex b) {
  return (nl_complex){vec_fma(vec_all(factor), b.re, a.re), vec_fma(vec_all(factor), b.im, a.im)};
}

typedef struct {
  int side, factors[2];
  float cos[NL_LONGEST_SIDE], sin[NL_LONGEST_SIDE]; /* of each fraction of a turn */
  nl_plan plan;                                     /* with its slices chosen */
  nl_patching patching;
  int64_t pairs, block; /* all of them, and as many as are transformed at a time */
  int64_t columns;      /* that are visited */
  int64_t reach;        /* rows of the window on either side of its middle one, which is the transform's origin */
  int64_t plane;        /* room for one term of a slice and a panel of the weights */
  double cost;          /* in multiply-adds of the register tile; infinite if no side suits */
} nl_fourier;

/* The cheapest way for a plan without stride, dilation or groups. */
nl_fourier nl_fourier_of(const nl_plan *plan) NL_PER_ISA(nl_fourier_of);

/* A block of transformed pairs: [pair][vector of channels][v][u, in couples]. */
typedef struct {
  nl_complex *data;
  int64_t vectors, pairs;
} nl_spectra;

static inline int64_t nl_spectrum_room(const nl_fourier *f) {
  return f->side * f->side + NL_COUPLE; /* spread over the cache's sets */
}

static inline nl_spectra nl_spectra_new(nl_scratch *scratch, const nl_fourier *f, int64_t channels) {
  int64_t vectors = nl_ceil_div(channels, LANES);
  return (nl_spectra){nl_scratch_take(scratch, f->block * vectors * nl_spectrum_room(f), sizeof(nl_complex)), vectors,
                      0};
}

static inline nl_complex *nl_spectrum(const nl_spectra *s, const nl_fourier *f, int64_t pair, int64_t channel) {
  return s->data + (pair * s->vectors + channel / LANES) * nl_spectrum_room(f);
}

/* fft_transforms.c: between the maps and s->pairs spectra, from `first_pair` on. */

typedef struct {
  const nl_fourier *fourier;
  const nl_spectra *spectra;
  int64_t first_pair;
  nl_per_thread pieces;
} nl_fft_block;

/* The sources through `loader`, or if that is NULL the targets. */
void nl_fft_load(nl_fft_block block, const nl_loader *loader) NL_PER_ISA(nl_fft_load);
/* Spoils the spectra. A pair's chunk is its place in the block. */
void nl_fft_store(nl_fft_block block, const nl_storer *storer) NL_PER_ISA(nl_fft_store);

/* fft_rows.c: between spectra and the rows of the products in one column of frequencies, for some channels. */

typedef struct {
  const nl_fourier *fourier;
  const nl_spectra *spectra;
  int64_t column;
  nl_range channels;
  float *data; /* [frequency of the couple][term][row][channel] */
  int64_t count, pitch;
} nl_fft_rows;

static inline nl_per_thread nl_fft_row_rooms(nl_scratch *scratch, const nl_fourier *f, int64_t channels) {
  return nl_scratch_per_thread(scratch, NL_COUPLE_TERMS * 2 * f->block * (channels + 2 * NL_LINE), sizeof(float));
}

static inline nl_fft_rows nl_fft_rows_of(const nl_fourier *f, const nl_spectra *s, int64_t column, nl_range channels,
                                         float *room) {
  bool is_own_mirror = 2 * column % f->side == 0;
  int64_t count = is_own_mirror ? s->pairs : 2 * s->pairs;
  return (nl_fft_rows){f, s, column, channels, room, count, nl_load_pitch(channels.end - channels.start)};
}

static inline float *nl_fft_matrix(const nl_fft_rows *rows, int64_t index) {
  return rows->data + index * rows->count * rows->pitch;
}

/* The right factor is conjugated. */
void nl_fft_read_left(const nl_fft_rows *rows, int couple) NL_PER_ISA(nl_fft_read_left);
void nl_fft_read_right(const nl_fft_rows *rows, int couple) NL_PER_ISA(nl_fft_read_right);
void nl_fft_write_products(const nl_fft_rows *rows, int couple, bool adds) NL_PER_ISA(nl_fft_write_products);
void nl_fft_look_ahead(nl_lookahead *ahead, const nl_fft_rows *rows, int couple) NL_PER_ISA(nl_fft_look_ahead);

/* fft_weights.c: between the weights, their half transform and a couple's terms. The gradient takes each step back.
 *
 * The half transform is [panel][column][source][folded row][real, imaginary][channel of the panel]. The folded rows are
 * the middle one, and then the sum and the difference of each two that are equally far from it. */

static inline int64_t nl_half_offset(const nl_fourier *f, int64_t panel, int64_t column, int64_t source) {
  const nl_packing *packing = &f->plan.packing;
  return ((panel * f->columns + column) * packing->sources + source) * 2 * (2 * f->reach + 1) * packing->panel_width;
}

static inline int64_t nl_half_floats(const nl_fourier *f) { return nl_half_offset(f, f->plan.packing.panels, 0, 0); }

void nl_fft_weights_to_half(float *half, const nl_tensor *weight, const nl_fourier *f, nl_scratch *scratch)
    NL_PER_ISA(nl_fft_weights_to_half);
void nl_fft_half_to_weights(const nl_tensor *dweight, float *half, const nl_fourier *f, nl_scratch *scratch)
    NL_PER_ISA(nl_fft_half_to_weights);

/* One slice of one column of one panel. */
typedef struct {
  float *half;
  float *terms; /* NL_COUPLE_TERMS planes of [source][channel of the panel] */
  int64_t sources;
} nl_fft_slice;

/* p, q - p and p + q. */
void nl_fft_make_terms(nl_fft_slice slice, const nl_fourier *f, int couple) NL_PER_ISA(nl_fft_make_terms);
/* From j, k and l. */
void nl_fft_add_terms(nl_fft_slice slice, const nl_fourier *f, int couple, bool is_first) NL_PER_ISA(nl_fft_add_terms);

#endif
