/* Between patches and their spectra, a vector of channels at a time. */
#include "backend/cpu/conv/fft.h"

enum { LARGEST_FACTOR = 6 };

NL_INLINE nl_complex sum(nl_complex a, nl_complex b) { return (nl_complex){a.re + b.re, a.im + b.im}; }
NL_INLINE nl_complex difference(nl_complex a, nl_complex b) { return (nl_complex){a.re - b.re, a.im - b.im}; }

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
      even = nl_plus(even, f->cos[j * k % n * step], sums[j]);
      if (is_paired) odd = nl_plus(odd, f->sin[j * k % n * step], differences[j]);
    }
    y[k] = is_paired ? (nl_complex){even.re + odd.im, even.im - odd.re} : even;
    if (is_paired) y[n - k] = (nl_complex){even.re - odd.im, even.im + odd.re};
  }
}

/* Good and Thomas's algorithm: with coprime factors, two steps of butterflies need nothing between them but the right
 * order. A route holds the offsets of the values that the first step reads and the second writes, in that order. */
typedef struct {
  int from[NL_LONGEST_SIDE], to[NL_LONGEST_SIDE];
} route;

/* Where a line's values lie: `stride` floats apart, from the place of value `first` on or, as frequencies, in couples.
 */
typedef struct {
  int stride, first;
  bool in_couples;
} layout;

static int offset_in(layout l, int index, int side) {
  if (!l.in_couples) return (index + side - l.first) % side * l.stride;
  return (2 * index == side ? 1 : 2 * index < side ? 2 * index : 2 * (side - index) + 1) * l.stride;
}

/* Transforming twice gives the values back in reverse order, so the inverse is a transform that is written backward. */
static route route_of(const nl_fourier *f, layout to, layout from, bool is_inverse) {
  int first = f->factors[0], second = f->factors[1], side = f->side;
  route r;
  for (int i = 0; i < side; i++) {
    r.from[i] = offset_in(from, (i % first * second + i / first * first) % side, side);
    r.to[i % first * second + i % second] = offset_in(to, is_inverse ? (side - i) % side : i, side);
  }
  return r;
}

typedef struct {
  float *re, *im;
} line;

NL_INLINE void transform_with(line to, line from, const route *restrict r, const nl_fourier *restrict f,
                              nl_lookahead *shared_ahead, int first, int second) {
  nl_complex between[LARGEST_FACTOR][LARGEST_FACTOR], x[LARGEST_FACTOR], y[LARGEST_FACTOR];
  nl_lookahead ahead = *shared_ahead;
  const int *place = r->from;
  for (int i = 0; i < second; i++, place += first) {
    nl_fetch_next(&ahead);
    NL_UNROLL for (int j = 0; j < first; j++) {
      x[j] = (nl_complex){vec_load(from.re + place[j], LANES), vec_load(from.im + place[j], LANES)};
    }
    butterfly(y, x, first, f, second);
    NL_UNROLL for (int k = 0; k < first; k++) between[k][i] = y[k];
  }
  place = r->to;
  for (int i = 0; i < first; i++, place += second) {
    nl_fetch_next(&ahead);
    butterfly(y, between[i], second, f, first);
    NL_UNROLL for (int k = 0; k < second; k++) {
      vec_store(to.re + place[k], y[k].re, LANES);
      vec_store(to.im + place[k], y[k].im, LANES);
    }
  }
  shared_ahead->next = ahead.next;
}

/* The two lines may be the same. */
NL_APART void transform(line to, line from, const route *r, const nl_fourier *f, nl_lookahead *ahead) {
  switch (f->factors[0]) {
  case 4: transform_with(to, from, r, f, ahead, 4, 3); break;
  case 5: transform_with(to, from, r, f, ahead, 5, 4); break;
  default: transform_with(to, from, r, f, ahead, 6, 5);
  }
}

enum { COMPLEX = 2 * LANES };

static line line_at(nl_complex *z) { return (line){(float *)&z->re, (float *)&z->im}; }

typedef struct {
  nl_fft_block block;
  const nl_loader *loader;
  const nl_storer *storer;
  route rows, columns;
  int64_t tasks;
} pass;

static void transform_columns(const pass *p, nl_complex *spectrum, nl_lookahead *ahead) {
  const nl_fourier *f = p->block.fourier;
  for (int v = 0; v < f->side; v++)
    transform(line_at(spectrum + v * f->side), line_at(spectrum + v * f->side), &p->columns, f, ahead);
}

static void look_ahead_at_next_spectrum(nl_lookahead *ahead, const nl_fourier *f, const nl_complex *spectrum) {
  nl_lookahead_add_floats(ahead, (const float *)(spectrum + nl_spectrum_room(f)), nl_spectrum_room(f) * COMPLEX);
}

/* The last pair's second patch may not exist, and is then empty. */
static nl_patch patch_at(const pass *p, int64_t pair, int part) {
  const nl_fourier *f = p->block.fourier;
  int64_t index = 2 * (p->block.first_pair + pair) + part;
  if (index >= f->patching.count) return (nl_patch){0};
  return (p->loader ? nl_patch_sources : nl_patch_targets)(&f->plan, &f->patching, index);
}

static const nl_grid *map_of(const pass *p) {
  return p->loader ? &p->block.fourier->plan.source : &p->block.fourier->plan.target;
}

NL_INLINE void read_row(vec *restrict to, const nl_patch *patch, int row, int side, nl_vector_loader loader,
                        int64_t channel, int64_t lanes, nl_dtype type) {
  int64_t end = nl_holds(patch->rows, row) ? nl_min(side, patch->columns.end) : 0, column = 0;
  for (; column < nl_min(end, patch->columns.start); column++) to[column] = vec_all(0);
  for (int64_t at = nl_patch_offset(patch, row, column) + channel; column < end; column++, at += patch->per_column)
    to[column] = nl_vector_loaded(&loader, vec_read(patch->data, at, lanes, type));
  for (; column < side; column++) to[column] = vec_all(0);
}

/* A piece holds several vectors of a pixel, and each of those fetches a share of the next piece's pixels. */
static void look_ahead_at_pixels(nl_lookahead *ahead, const pass *p, int64_t pair, int64_t channel) {
  int64_t channels = map_of(p)->channels, first = channel / NL_PIECE * NL_PIECE, next = first + NL_PIECE;
  int64_t sharers = nl_tile_vectors((nl_range){first, nl_min(next, channels)});
  if (next >= channels && ++pair == p->block.spectra->pairs) return;
  if (next >= channels) next = 0;
  for (int part = 0; part < 2; part++) {
    nl_grid pixels = nl_patch_grid(patch_at(p, pair, part), map_of(p), p->block.fourier->side);
    nl_box share = nl_box_part(pixels.box, sharers, (channel - first) / LANES);
    nl_lookahead_add(ahead, nl_grid_part(&pixels, &share, (nl_range){next, nl_min(next + NL_PIECE, channels)}));
  }
}

static void load_spectra(void *context, int64_t task, int thread) {
  const pass *p = context;
  const nl_fourier *f = p->block.fourier;
  const nl_spectra *spectra = p->block.spectra;
  nl_range items = nl_part(spectra->pairs * spectra->vectors, p->tasks, task);
  for (int64_t item = items.start; item < items.end; item++) {
    int64_t pair = item / spectra->vectors, channel = item % spectra->vectors * LANES;
    int64_t lanes = map_of(p)->channels - channel;
    nl_patch patches[2] = {patch_at(p, pair, 0), patch_at(p, pair, 1)};
    nl_vector_loader loader = nl_vector_loader_of(p->loader && p->loader->changes ? p->loader : NULL, channel, lanes);
    nl_complex *spectrum = nl_spectrum(spectra, f, pair, channel);
    nl_lookahead ahead = nl_lookahead_in(p->block.pieces, thread);
    look_ahead_at_pixels(&ahead, p, pair, channel);
    if (item + 1 < items.end) look_ahead_at_next_spectrum(&ahead, f, spectrum);
    for (int row = 0; row < f->side; row++) {
      vec pixels[2][NL_LONGEST_SIDE];
      for (int part = 0; part < 2; part++)
        NL_WITH_TYPE(map_of(p)->type, read_row, pixels[part], &patches[part], row, f->side, loader, channel, lanes);
      transform(line_at(spectrum + row), (line){(float *)pixels[0], (float *)pixels[1]}, &p->rows, f, &ahead);
    }
    transform_columns(p, spectrum, &ahead);
  }
}

/* Few, since each starts with nothing fetched. */
static int64_t task_count(int64_t items) { return nl_min(items, nl_ceil_div(nl_enough_tasks(), 2)); }

/* A target's first row lies as far from the origin as the window's middle row does from its first. */
void nl_fft_load(nl_fft_block block, const nl_loader *loader) {
  const nl_fourier *f = block.fourier;
  pass p = {block, loader, .tasks = task_count(block.spectra->pairs * block.spectra->vectors)};
  p.rows = route_of(f, (layout){.stride = f->side * COMPLEX}, (layout){.stride = LANES}, false);
  p.columns =
      route_of(f, (layout){COMPLEX, .in_couples = true}, (layout){COMPLEX, .first = loader ? 0 : (int)f->reach}, false);
  nl_parallel_for(p.tasks, load_spectra, &p);
}

static void look_ahead_at_row(nl_lookahead *ahead, const pass *p, const nl_patch *patches, int64_t row,
                              nl_range channels) {
  for (const nl_patch *patch = patches; patch < patches + 2; patch++) {
    if (row >= patch->rows.end) continue;
    nl_grid pixels = nl_patch_grid(*patch, map_of(p), p->block.fourier->side);
    nl_lookahead_add_store(ahead, p->storer,
                           nl_grid_part(&pixels, &(nl_box){{0, row, 0}, {1, 1, patch->columns.end}}, channels));
  }
}

static void store_rows(const pass *p, int64_t pair, nl_range channels, int thread) {
  const nl_fourier *f = p->block.fourier;
  nl_patch patches[2] = {patch_at(p, pair, 0), patch_at(p, pair, 1)};
  for (int64_t row = 0; row < nl_max(patches[0].rows.end, patches[1].rows.end); row++) {
    _Alignas(NL_ALIGNMENT) float values[2][NL_LONGEST_SIDE][TILE_WIDTH];
    nl_lookahead ahead = nl_lookahead_in(p->block.pieces, thread);
    if (channels.start % NL_PIECE == 0) look_ahead_at_row(&ahead, p, patches, row + 1, channels);
    for (int64_t c = channels.start, i = 0; c < channels.end; c += LANES, i += LANES)
      transform((line){values[0][0] + i, values[1][0] + i}, line_at(nl_spectrum(p->block.spectra, f, pair, c) + row),
                &p->rows, f, &ahead);
    for (int part = 0; part < 2; part++) {
      int64_t pixels[NL_LONGEST_SIDE], count = row < patches[part].rows.end ? patches[part].columns.end : 0;
      for (int64_t column = 0; column < count; column++) pixels[column] = nl_patch_offset(&patches[part], row, column);
      nl_store_results(p->storer, &(nl_results){values[part][0], TILE_WIDTH, pixels, (int)count, channels, pair},
                       &ahead);
    }
  }
}

static void store_spectra(void *context, int64_t task, int thread) {
  const pass *p = context;
  const nl_fourier *f = p->block.fourier;
  const nl_packing *packing = &f->plan.packing;
  nl_range items = nl_part(p->block.spectra->pairs * packing->panels, p->tasks, task);
  for (int64_t item = items.start; item < items.end; item++) {
    int64_t pair = item / packing->panels;
    nl_range channels = nl_panel_channels(packing, 0, item % packing->panels);
    for (int64_t c = channels.start; c < channels.end; c += LANES) {
      nl_complex *spectrum = nl_spectrum(p->block.spectra, f, pair, c);
      nl_lookahead ahead = nl_lookahead_in(p->block.pieces, thread);
      look_ahead_at_next_spectrum(&ahead, f, spectrum);
      transform_columns(p, spectrum, &ahead);
    }
    store_rows(p, pair, channels, thread);
  }
}

void nl_fft_store(nl_fft_block block, const nl_storer *storer) {
  const nl_fourier *f = block.fourier;
  pass p = {block, .storer = storer, .tasks = task_count(block.spectra->pairs * f->plan.packing.panels)};
  p.columns = route_of(f, (layout){COMPLEX, .first = (int)f->reach}, (layout){COMPLEX, .in_couples = true}, true);
  p.rows = route_of(f, (layout){.stride = TILE_WIDTH}, (layout){.stride = f->side * COMPLEX}, true);
  nl_parallel_for(p.tasks, store_spectra, &p);
}
