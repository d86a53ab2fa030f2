/* FFT convolution and its gradients: transform a block of pairs, and multiply at each frequency.
 *
 * Going forward the pairs are the tile's rows, and their products are transformed back. For the weight gradient the
 * tile sums the source times the conjugate of the target over the pairs, with source channels as its rows. */
#include "backend/cpu/conv/fft.h"

#include "backend/cpu/conv/algorithms.h"

typedef struct {
  nl_fourier fourier;
  nl_scratch scratch;
  float *half;
  nl_spectra sources, targets;
  int64_t first_pair;
  nl_per_thread source_rows, target_rows, terms, pieces;
} pass;

/* One slice of one panel, in one column of frequencies. */
typedef struct {
  nl_fft_rows sources, targets;
  nl_fft_slice weights;
  nl_tile tile;
} work;

static work work_of(const pass *p, int64_t task, int64_t slice, int thread) {
  const nl_fourier *f = &p->fourier;
  const nl_packing *packing = &f->plan.packing;
  /* The first and last columns are half the work, so they go last. */
  int64_t column = (task / packing->panels + 1) % f->columns, panel = task % packing->panels;
  nl_range sources = nl_slice_channels(packing, 0, slice), targets = nl_panel_channels(packing, 0, panel);
  return (work){nl_fft_rows_of(f, &p->sources, column, sources, nl_of_thread(p->source_rows, thread)),
                nl_fft_rows_of(f, &p->targets, column, targets, nl_of_thread(p->target_rows, thread)),
                {p->half + nl_half_offset(f, panel, column, sources.start), nl_of_thread(p->terms, thread),
                 sources.end - sources.start},
                {.vectors = nl_tile_vectors(targets), .run_count = 1}};
}

static void multiply_slice(const pass *p, work w, bool adds, int thread) {
  const nl_fourier *f = &p->fourier;
  w.tile.runs = &(nl_run){.steps = w.weights.sources};
  w.tile.a_step = 1;
  w.tile.b_step = f->plan.packing.panel_width;
  w.tile.c_pitch = w.targets.pitch;
  for (int couple = 0; couple < f->side / NL_COUPLE; couple++) {
    nl_fft_read_left(&w.sources, couple);
    nl_fft_make_terms(w.weights, f, couple);
    w.tile.ahead = nl_lookahead_in(p->pieces, thread);
    nl_fft_look_ahead(&w.tile.ahead, &w.targets, couple);
    nl_fft_look_ahead(&w.tile.ahead, &w.sources, couple + 1);
    for (int term = 0; term < NL_COUPLE_TERMS; term++) {
      w.tile.b = w.weights.terms + term * f->plane;
      w.tile.c = nl_fft_matrix(&w.targets, term);
      nl_tile_multiply_rows(&w.tile, nl_fft_matrix(&w.sources, term), w.sources.pitch, w.sources.count);
    }
    nl_fft_write_products(&w.targets, couple, adds);
  }
}

static void multiply_column(void *context, int64_t task, int thread) {
  const pass *p = context;
  for (int64_t slice = 0; slice < p->fourier.plan.packing.slices; slice++)
    multiply_slice(p, work_of(p, task, slice, thread), slice > 0, thread);
}

static void correlate_column(void *context, int64_t task, int thread) {
  const pass *p = context;
  const nl_fourier *f = &p->fourier;
  work w = work_of(p, task / f->plan.packing.slices, task % f->plan.packing.slices, thread);
  w.tile.runs = &(nl_run){.steps = w.sources.count};
  w.tile.a_step = w.sources.pitch;
  w.tile.b_step = w.targets.pitch;
  w.tile.c_pitch = f->plan.packing.panel_width;
  for (int couple = 0; couple < f->side / NL_COUPLE; couple++) {
    nl_fft_read_left(&w.sources, couple);
    nl_fft_read_right(&w.targets, couple);
    w.tile.ahead = nl_lookahead_in(p->pieces, thread);
    nl_fft_look_ahead(&w.tile.ahead, &w.sources, couple + 1);
    nl_fft_look_ahead(&w.tile.ahead, &w.targets, couple + 1);
    for (int term = 0; term < NL_COUPLE_TERMS; term++) {
      w.tile.b = nl_fft_matrix(&w.targets, term);
      w.tile.c = w.weights.terms + term * f->plane;
      nl_tile_multiply_rows(&w.tile, nl_fft_matrix(&w.sources, term), 1, w.weights.sources);
    }
    nl_fft_add_terms(w.weights, f, couple, couple == 0 && p->first_pair == 0);
  }
}

static void take_room(pass *p) {
  const nl_fourier *f = &p->fourier;
  const nl_packing *packing = &f->plan.packing;
  p->sources = nl_spectra_new(&p->scratch, f, packing->sources);
  p->targets = nl_spectra_new(&p->scratch, f, packing->targets);
  p->source_rows = nl_fft_row_rooms(&p->scratch, f, packing->slice_depth);
  p->target_rows = nl_fft_row_rooms(&p->scratch, f, packing->panel_width);
  p->terms = nl_scratch_per_thread(&p->scratch, NL_COUPLE_TERMS * f->plane, sizeof(float));
  p->pieces = nl_lookahead_rooms(&p->scratch);
}

static nl_fft_block block_of(pass *p, nl_spectra *spectra) {
  spectra->pairs = nl_min(p->fourier.block, p->fourier.pairs - p->first_pair);
  return (nl_fft_block){&p->fourier, spectra, p->first_pair, p->pieces};
}

static void write_half(float *to, const nl_tensor *weight, void *context) {
  pass *p = context;
  nl_fft_weights_to_half(to, weight, &p->fourier, &p->scratch);
}

nl_status nl_fft(nl_plan plan, nl_destination target, nl_loader source, const nl_tensor *weight) {
  pass p = {.fourier = nl_fourier_of(&plan)};
  const nl_fourier *f = &p.fourier;
  take_room(&p);
  nl_storer storer = nl_storer_new(&p.scratch, target, f->block);
  p.half = nl_weights_in_form(&p.scratch, weight, &f->plan.packing,
                              (nl_weight_form){f->side, nl_half_floats(f), write_half, &p});
  if (p.scratch.failed) return nl_scratch_free(&p.scratch);

  for (; p.first_pair < f->pairs; p.first_pair += f->block) {
    nl_fft_block products = block_of(&p, &p.targets);
    nl_fft_load(block_of(&p, &p.sources), &source);
    nl_parallel_for(f->columns * f->plan.packing.panels, multiply_column, &p);
    nl_fft_store(products, &storer);
  }
  nl_storer_finish(&storer, &p.scratch);
  return nl_scratch_free(&p.scratch);
}

nl_status nl_fft_grad_weight(nl_plan plan, const nl_tensor *dweight, nl_loader x, nl_loader dy) {
  (void)dy;
  pass p = {.fourier = nl_fourier_of(&plan)};
  const nl_fourier *f = &p.fourier;
  take_room(&p);
  p.half = nl_scratch_take(&p.scratch, nl_half_floats(f), sizeof(float));
  if (p.scratch.failed) return nl_scratch_free(&p.scratch);

  for (; p.first_pair < f->pairs; p.first_pair += f->block) {
    nl_fft_load(block_of(&p, &p.sources), &x);
    nl_fft_load(block_of(&p, &p.targets), NULL);
    nl_parallel_for(f->columns * nl_packed_blocks(&f->plan.packing), correlate_column, &p);
  }
  nl_fft_half_to_weights(dweight, p.half, f, &p.scratch);
  return nl_scratch_free(&p.scratch);
}
