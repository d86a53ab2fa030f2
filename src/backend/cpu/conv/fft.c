/* FFT convolution and its data gradient: transform a block of pairs, multiply at each frequency, and transform back. */
#include "backend/cpu/conv/fft.h"

#include "backend/cpu/conv/algorithms.h"

typedef struct {
  nl_plan plan;
  nl_fourier fourier;
  nl_storer storer;
  float *packed, *half;
  nl_spectra sources, targets;
  int64_t first_pair;
  nl_per_thread rows, weights, products, pieces;
} pass;

/* Going back, the window is turned around. */
static int64_t place_of_tap(const nl_axis *axis, int64_t tap) { return axis->backward ? axis->taps - 1 - tap : tap; }

static void transform_row_of_taps(void *context, int64_t task, int thread) {
  (void)thread;
  const pass *p = context;
  const nl_fourier *f = &p->fourier;
  const nl_plan *plan = &p->plan;
  int64_t panel = task / plan->rows.taps, row = task % plan->rows.taps, taps = plan->columns.taps;
  float factors[(NL_LONGEST_SIDE + 2) * NL_MOST_TAPS], frequencies = (float)(f->side * f->side);
  for (int64_t v = 0; v < f->columns; v++)
    for (int64_t tap = 0; tap < taps; tap++) {
      int64_t angle = v * place_of_tap(&plan->columns, tap) % f->side;
      factors[2 * v * taps + tap] = f->cos[angle] / frequencies;
      factors[(2 * v + 1) * taps + tap] = f->sin[angle] / frequencies;
    }
  int64_t per_tap = nl_packed_tap_floats(&plan->packing);
  nl_planes from = {p->packed + nl_packed_offset(&plan->packing, 0, 0, panel) + row * taps * per_tap, taps, per_tap};
  nl_planes to = {p->half + nl_half_offset(f, plan, panel, 0) + place_of_tap(&plan->rows, row) * f->plane,
                  2 * f->columns, plan->rows.taps * f->plane};
  nl_mix_planes(to, factors, from, per_tap, false);
}

/* The terms p, q - p and p + q of the frequencies from `u` on. */
static void finish_weights(float *weights, const pass *p, float *half, int u) {
  const nl_fourier *f = &p->fourier;
  int64_t taps = p->plan.rows.taps;
  float factors[NL_AT_ONCE * NL_TERMS * 2 * NL_MOST_TAPS];
  for (int i = 0; i < NL_AT_ONCE; i++)
    for (int64_t tap = 0; tap < taps; tap++) {
      float cos = f->cos[(u + i) * tap % f->side], sin = f->sin[(u + i) * tap % f->side];
      const float of_parts[NL_TERMS * 2] = {cos, -sin, sin - cos, cos + sin, cos + sin, cos - sin};
      for (int j = 0; j < NL_TERMS * 2; j++) factors[(i * NL_TERMS * 2 + j) * taps + tap] = of_parts[j];
    }
  nl_mix_planes((nl_planes){weights, NL_AT_ONCE * NL_TERMS, f->plane}, factors, (nl_planes){half, 2 * taps, f->plane},
                nl_packed_tap_floats(&p->plan.packing), false);
}

static void multiply_column(void *context, int64_t task, int thread) {
  const pass *p = context;
  const nl_fourier *f = &p->fourier;
  const nl_packing *packing = &p->plan.packing;
  int64_t column = task / packing->panels, panel = task % packing->panels;
  nl_range channels = nl_panel_channels(packing, 0, panel);
  nl_fft_rows rows =
      nl_fft_rows_of(f, &p->sources, column, (nl_range){0, packing->sources}, nl_of_thread(p->rows, thread));
  nl_fft_rows products = nl_fft_rows_of(f, &p->targets, column, channels, nl_of_thread(p->products, thread));
  float *weights = nl_of_thread(p->weights, thread);
  nl_tile tile = {.vectors = (int)nl_ceil_div(channels.end - channels.start, LANES),
                  .a_step = 1,
                  .b_step = packing->panel_width,
                  .runs = &(nl_run){.steps = packing->sources},
                  .run_count = 1,
                  .c_pitch = products.pitch};

  for (int u = 0; u < f->side; u += NL_AT_ONCE) {
    finish_weights(weights, p, p->half + nl_half_offset(f, &p->plan, panel, column), u);
    nl_fft_read_left(&rows, u);
    tile.ahead = nl_lookahead_in(p->pieces, thread);
    nl_fft_look_ahead(&tile.ahead, &products, u);
    nl_fft_look_ahead(&tile.ahead, &rows, u + NL_AT_ONCE);
    for (int i = 0; i < NL_AT_ONCE * NL_TERMS; i++) {
      tile.b = weights + i * f->plane;
      tile.c = nl_fft_matrix(&products, i);
      nl_tile_multiply_rows(&tile, nl_fft_matrix(&rows, i), rows.pitch, rows.count);
    }
    nl_fft_write_products(&products, u);
  }
}

static void store_patch(const pass *p, int64_t pair, bool is_imaginary, nl_range channels) {
  const nl_fourier *f = &p->fourier;
  nl_patch patch = nl_patch_targets(&p->plan, &f->patching, 2 * (p->first_pair + pair) + is_imaginary);
  vec values[NL_RESULT_PIXELS][TILE_VECTORS];
  int64_t pixels[NL_RESULT_PIXELS];
  nl_results results = {(float *)values, TILE_WIDTH, pixels, 0, channels, pair};
  for (int64_t row = 0; row < patch.rows.end; row++)
    for (int64_t column = 0; column < patch.columns.end; column++) {
      for (int64_t c = channels.start, v = 0; c < channels.end; c += LANES, v++) {
        const nl_complex *z = nl_spectrum(&p->targets, f, pair, c) + column * f->side + row;
        values[results.count][v] = is_imaginary ? z->im : z->re;
      }
      pixels[results.count++] = nl_patch_offset(&patch, row, column);
      if (results.count < NL_RESULT_PIXELS) continue;
      nl_store_results(&p->storer, &results, &(nl_lookahead){0});
      results.count = 0;
    }
  if (results.count > 0) nl_store_results(&p->storer, &results, &(nl_lookahead){0});
}

static void store_pair(void *context, int64_t task, int thread) {
  (void)thread;
  const pass *p = context;
  int64_t pair = task / p->plan.packing.panels;
  nl_range channels = nl_panel_channels(&p->plan.packing, 0, task % p->plan.packing.panels);
  for (int64_t c = channels.start; c < channels.end; c += LANES)
    nl_fft_invert(nl_spectrum(&p->targets, &p->fourier, pair, c), &p->fourier);
  store_patch(p, pair, false, channels);
  if (2 * (p->first_pair + pair) + 1 < p->fourier.patching.count) store_patch(p, pair, true, channels);
}

nl_status nl_fft(nl_plan plan, nl_destination target, nl_loader source, const nl_tensor *weight) {
  pass p = {.plan = plan, .fourier = nl_fourier_of(&plan)};
  const nl_fourier *f = &p.fourier;
  const nl_packing *packing = &plan.packing;
  nl_scratch scratch = {0};
  p.storer = nl_storer_new(&scratch, target, f->block);
  p.packed = nl_scratch_take(&scratch, nl_packed_floats(packing), sizeof(float));
  p.half = nl_scratch_take(&scratch, nl_half_offset(f, &plan, packing->panels, 0), sizeof(float));
  p.sources = nl_spectra_new(&scratch, f, packing->sources);
  p.targets = nl_spectra_new(&scratch, f, packing->targets);
  p.rows = nl_scratch_per_thread(&scratch, nl_fft_row_room(f, packing->sources), sizeof(float));
  p.products = nl_scratch_per_thread(&scratch, nl_fft_row_room(f, packing->panel_width), sizeof(float));
  p.weights = nl_scratch_per_thread(&scratch, NL_AT_ONCE * NL_TERMS * f->plane, sizeof(float));
  p.pieces = nl_lookahead_rooms(&scratch);
  if (scratch.failed) return nl_scratch_free(&scratch);

  nl_pack_weights(p.packed, weight, packing);
  nl_parallel_for(packing->panels * plan.rows.taps, transform_row_of_taps, &p);
  for (; p.first_pair < f->pairs; p.first_pair += f->block) {
    p.sources.pairs = p.targets.pairs = nl_min(f->block, f->pairs - p.first_pair);
    nl_fft_patches(&p.sources, f, &plan, &source, p.first_pair);
    nl_parallel_for(f->columns * packing->panels, multiply_column, &p);
    nl_parallel_for(p.targets.pairs * packing->panels, store_pair, &p);
  }
  nl_storer_finish(&p.storer, &scratch);
  return nl_scratch_free(&scratch);
}
