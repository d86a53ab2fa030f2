/* The weight gradient of FFT convolution. At each frequency the tile sums the input times the conjugate of the output's
 * gradient over the pairs, with input channels as its rows. Those sums go half the way back to taps at once. */
#include "backend/cpu/conv/algorithms.h"
#include "backend/cpu/conv/fft.h"

typedef struct {
  nl_plan plan;
  nl_fourier fourier;
  float *packed, *half;
  nl_spectra inputs, gradients;
  int64_t first_pair;
  nl_per_thread input_rows, gradient_rows, sums, pieces;
} pass;

/* Adds the frequencies from `u` on, whose sums are the terms j, k and l. */
static void add_to_half(float *half, const pass *p, float *sums, int u) {
  const nl_fourier *f = &p->fourier;
  int64_t taps = p->plan.rows.taps;
  float factors[2 * NL_MOST_TAPS][NL_AT_ONCE][NL_TERMS];
  for (int64_t tap = 0; tap < taps; tap++)
    for (int i = 0; i < NL_AT_ONCE; i++) {
      float cos = f->cos[(u + i) * tap % f->side], sin = f->sin[(u + i) * tap % f->side];
      memcpy(factors[tap][i], (float[]){cos - sin, -sin, -cos}, sizeof factors[tap][i]);
      memcpy(factors[taps + tap][i], (float[]){cos + sin, cos, -sin}, sizeof factors[tap][i]);
    }
  nl_mix_planes((nl_planes){half, 2 * taps, f->plane}, (const float *)factors,
                (nl_planes){sums, NL_AT_ONCE * NL_TERMS, f->plane}, nl_packed_tap_floats(&p->plan.packing),
                u > 0 || p->first_pair > 0);
}

static void multiply_column(void *context, int64_t task, int thread) {
  const pass *p = context;
  const nl_fourier *f = &p->fourier;
  const nl_packing *packing = &p->plan.packing;
  int64_t column = task / packing->panels, panel = task % packing->panels;
  nl_range filters = nl_panel_channels(packing, 0, panel);
  nl_fft_rows x =
      nl_fft_rows_of(f, &p->inputs, column, (nl_range){0, packing->sources}, nl_of_thread(p->input_rows, thread));
  nl_fft_rows dy = nl_fft_rows_of(f, &p->gradients, column, filters, nl_of_thread(p->gradient_rows, thread));
  float *sums = nl_of_thread(p->sums, thread);
  nl_tile tile = {.vectors = (int)nl_ceil_div(filters.end - filters.start, LANES),
                  .a_step = x.pitch,
                  .b_step = dy.pitch,
                  .runs = &(nl_run){.steps = x.count},
                  .run_count = 1,
                  .c_pitch = packing->panel_width};

  for (int u = 0; u < f->side; u += NL_AT_ONCE) {
    nl_fft_read_left(&x, u);
    nl_fft_read_right(&dy, u);
    tile.ahead = nl_lookahead_in(p->pieces, thread);
    nl_fft_look_ahead(&tile.ahead, &x, u + NL_AT_ONCE);
    nl_fft_look_ahead(&tile.ahead, &dy, u + NL_AT_ONCE);
    for (int i = 0; i < NL_AT_ONCE * NL_TERMS; i++) {
      tile.b = nl_fft_matrix(&dy, i);
      tile.c = sums + i * f->plane;
      nl_tile_multiply_rows(&tile, nl_fft_matrix(&x, i), 1, packing->sources);
    }
    add_to_half(p->half + nl_half_offset(f, &p->plan, panel, column), p, sums, u);
  }
}

/* Each pair's two patches add up in the real part. */
static void make_row_of_taps(void *context, int64_t task, int thread) {
  (void)thread;
  const pass *p = context;
  const nl_fourier *f = &p->fourier;
  const nl_plan *plan = &p->plan;
  int64_t panel = task / plan->rows.taps, row = task % plan->rows.taps, taps = plan->columns.taps;
  float factors[NL_MOST_TAPS * (NL_LONGEST_SIDE + 2)], frequencies = (float)(f->side * f->side);
  for (int64_t tap = 0; tap < taps; tap++)
    for (int64_t v = 0; v < f->columns; v++) {
      factors[2 * (tap * f->columns + v)] = f->cos[v * tap % f->side] / frequencies;
      factors[2 * (tap * f->columns + v) + 1] = -f->sin[v * tap % f->side] / frequencies;
    }
  int64_t per_tap = nl_packed_tap_floats(&plan->packing);
  nl_planes from = {p->half + nl_half_offset(f, plan, panel, 0) + row * f->plane, 2 * f->columns,
                    plan->rows.taps * f->plane};
  nl_planes to = {p->packed + nl_packed_offset(&plan->packing, 0, 0, panel) + row * taps * per_tap, taps, per_tap};
  nl_mix_planes(to, factors, from, per_tap, false);
}

nl_status nl_fft_grad_weight(nl_plan plan, const nl_tensor *dweight, nl_loader x, nl_loader dy) {
  (void)dy;
  pass p = {.plan = plan, .fourier = nl_fourier_of(&plan)};
  const nl_fourier *f = &p.fourier;
  const nl_packing *packing = &plan.packing;
  nl_scratch scratch = {0};
  p.packed = nl_scratch_take(&scratch, nl_packed_floats(packing), sizeof(float));
  p.half = nl_scratch_take(&scratch, nl_half_offset(f, &plan, packing->panels, 0), sizeof(float));
  p.inputs = nl_spectra_new(&scratch, f, packing->sources);
  p.gradients = nl_spectra_new(&scratch, f, packing->targets);
  p.input_rows = nl_scratch_per_thread(&scratch, nl_fft_row_room(f, packing->sources), sizeof(float));
  p.gradient_rows = nl_scratch_per_thread(&scratch, nl_fft_row_room(f, packing->panel_width), sizeof(float));
  p.sums = nl_scratch_per_thread(&scratch, NL_AT_ONCE * NL_TERMS * f->plane, sizeof(float));
  p.pieces = nl_lookahead_rooms(&scratch);
  if (scratch.failed) return nl_scratch_free(&scratch);

  for (; p.first_pair < f->pairs; p.first_pair += f->block) {
    p.inputs.pairs = p.gradients.pairs = nl_min(f->block, f->pairs - p.first_pair);
    nl_fft_patches(&p.inputs, f, &plan, &x, p.first_pair);
    nl_fft_patches(&p.gradients, f, &plan, NULL, p.first_pair);
    nl_parallel_for(f->columns * packing->panels, multiply_column, &p);
  }
  nl_parallel_for(packing->panels * plan.rows.taps, make_row_of_taps, &p);
  nl_unpack_weights(dweight, p.packed, 1, packing);
  return nl_scratch_free(&scratch);
}
