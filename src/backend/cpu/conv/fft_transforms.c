/* Between patches and their spectra, a vector of channels at a time. */
#include "backend/cpu/conv/fft.h"

enum { LARGEST_FACTOR = 6 };

NL_INLINE nl_complex sum(nl_complex a, nl_complex b) { return (nl_complex){a.re + b.re, a.im + b.im}; }
NL_INLINE nl_complex difference(nl_complex a, nl_complex b) { return (nl_complex){a.re - b.re, a.im - b.im}; }

NL_INLINE nl_complex plus(nl_complex a, float factor, nl_complex b) {
  return (nl_complex){vec_fma(vec_all(factor), b.re, a.re), vec_fma(vec_all(factor), b.im, a.im)};
}

/* Turned clockwise by so many steps of the circle. */
NL_INLINE nl_complex turned(nl_complex z, const nl_fourier *f, int steps) {
  vec cos = vec_all(f->cos[steps]), sin = vec_all(f->sin[steps]);
  return (nl_complex){vec_fma(z.im, sin, z.re * cos), vec_fma(z.im, cos, -(z.re * sin))};
}

/* The transform of `n` values, a constant. Values j and n - j share their cosines, and so do results. */
NL_INLINE void butterfly(nl_complex *y, const nl_complex *x, int n, const nl_fourier *f, int step) {
  nl_complex sums[LARGEST_FACTOR / 2], differences[LARGEST_FACTOR / 2];
  nl_complex start[2] = {n % 2 ? x[0] : sum(x[0], x[n / 2]), n % 2 ? x[0] : difference(x[0], x[n / 2])};
  NL_UNROLL for (int j = 1; 2 * j < n; j++) {
    sums[j] = sum(x[j], x[n - j]);
    differences[j] = difference(x[j], x[n - j]);
  }
  NL_UNROLL for (int k = 0; 2 * k <= n; k++) {
    nl_complex even = start[k % 2], odd = {0};
    bool is_paired = k > 0 && 2 * k < n;
    NL_UNROLL for (int j = 1; 2 * j < n; j++) {
      even = plus(even, f->cos[j * k % n * step], sums[j]);
      if (is_paired) odd = plus(odd, f->sin[j * k % n * step], differences[j]);
    }
    y[k] = is_paired ? (nl_complex){even.re + odd.im, even.im - odd.re} : even;
    if (is_paired) y[n - k] = (nl_complex){even.re - odd.im, even.im + odd.re};
  }
}

typedef struct {
  nl_complex *data;
  int64_t stride;
} line;

/* One of Cooley and Tukey's two steps: `count` interleaved transforms of `n` values. The first step turns its results,
 * and leaves them in the order that the second reads. */
NL_INLINE void butterflies(line to, line from, int n, int count, bool is_first, const nl_fourier *restrict f) {
  for (int i = 0; i < count; i++) {
    nl_complex x[LARGEST_FACTOR], y[LARGEST_FACTOR];
    NL_UNROLL for (int j = 0; j < n; j++) x[j] = from.data[(i + j * count) * from.stride];
    butterfly(y, x, n, f, count);
    NL_UNROLL for (int k = 0; k < n; k++) {
      to.data[(is_first ? i * n + k : i + k * count) * to.stride] = is_first && k > 0 ? turned(y[k], f, i * k) : y[k];
    }
  }
}

NL_INLINE void take_step(line to, line from, bool is_first, const nl_fourier *f) {
  int count = f->factors[is_first];
  switch (f->factors[!is_first]) {
  case 3: butterflies(to, from, 3, count, is_first, f); break;
  case 4: butterflies(to, from, 4, count, is_first, f); break;
  case 5: butterflies(to, from, 5, count, is_first, f); break;
  default: butterflies(to, from, LARGEST_FACTOR, count, is_first, f);
  }
}

/* The two may be the same. */
static void transform(line to, line from, const nl_fourier *f) {
  nl_complex between[NL_LONGEST_SIDE];
  take_step((line){between, 1}, from, true, f);
  take_step(to, (line){between, 1}, false, f);
}

static void transform_columns(nl_complex *spectrum, const nl_fourier *f) {
  for (int v = 0; v < f->side; v++) transform((line){spectrum + v * f->side, 1}, (line){spectrum + v * f->side, 1}, f);
}

/* Transforming twice gives the values back in reverse order, so the inverse is a transform that is read backward. */
static void invert(line values, const nl_fourier *f) {
  nl_complex reversed[NL_LONGEST_SIDE];
  transform((line){reversed, 1}, values, f);
  values.data[0] = reversed[0];
  for (int i = 1; i < f->side; i++) values.data[i * values.stride] = reversed[f->side - i];
}

void nl_fft_invert(nl_complex *spectrum, const nl_fourier *f) {
  for (int v = 0; v < f->side; v++) invert((line){spectrum + v * f->side, 1}, f);
  for (int row = 0; row < f->patching.height; row++) invert((line){spectrum + row, f->side}, f);
}

typedef struct {
  const nl_spectra *spectra;
  const nl_fourier *fourier;
  const nl_plan *plan;
  const nl_loader *loader;
  int64_t first_pair;
} patch_pass;

/* The last pair's second patch may not exist, and is then empty. */
static nl_patch patch_at(const patch_pass *p, int64_t index) {
  const nl_patching *patching = &p->fourier->patching;
  if (index >= patching->count) return (nl_patch){0};
  return (p->loader ? nl_patch_sources : nl_patch_targets)(p->plan, patching, index);
}

NL_INLINE vec pixel_of(const nl_patch *patch, int row, int column, const nl_vector_loader *loader, int64_t channel,
                       int64_t lanes) {
  if (!nl_holds(patch->rows, row) || !nl_holds(patch->columns, column)) return vec_all(0);
  return nl_vector_loaded(loader, patch->data + nl_patch_offset(patch, row, column) + channel, lanes);
}

static void transform_pair(void *context, int64_t task, int thread) {
  (void)thread;
  const patch_pass *p = context;
  const nl_fourier *f = p->fourier;
  int64_t pair = task / p->spectra->vectors, channel = task % p->spectra->vectors * LANES;
  int64_t lanes = (p->loader ? p->plan->source.channels : p->plan->target.channels) - channel;
  const nl_patch real = patch_at(p, 2 * (p->first_pair + pair)),
                 imaginary = patch_at(p, 2 * (p->first_pair + pair) + 1);
  const nl_vector_loader loader =
      nl_vector_loader_of(p->loader && p->loader->changes ? p->loader : NULL, channel, lanes);
  nl_complex *spectrum = nl_spectrum(p->spectra, f, pair, channel), pixels[NL_LONGEST_SIDE];
  for (int row = 0; row < f->side; row++) {
    for (int i = 0; i < f->side; i++)
      pixels[i] = (nl_complex){pixel_of(&real, row, i, &loader, channel, lanes),
                               pixel_of(&imaginary, row, i, &loader, channel, lanes)};
    transform((line){spectrum + row, f->side}, (line){pixels, 1}, f);
  }
  transform_columns(spectrum, f);
}

void nl_fft_patches(const nl_spectra *s, const nl_fourier *f, const nl_plan *plan, const nl_loader *loader,
                    int64_t first_pair) {
  nl_parallel_for(s->pairs * s->vectors, transform_pair, &(patch_pass){s, f, plan, loader, first_pair});
}
