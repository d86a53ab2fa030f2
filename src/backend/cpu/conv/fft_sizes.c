/* Chooses the side of the transform, and the blocks that follow from it. */
#include "backend/cpu/conv/fft.h"

enum {
  BLOCK_FLOATS = 8 << 20, /* in the spectra of either map */
  FEWEST_PAIRS = 6,
  MOST_HALF_FLOATS = 16 << 20,
  SLICE_FLOATS = 120 << 10, /* of the half transform, which stay in the second-level cache */
  /* Costs, fitted to bench_layers. */
  PER_PIXEL_CHANNEL = 150,
  PER_FOLDED_WEIGHT = 3,
  PER_HALF_WEIGHT = 40,
};

static nl_fourier fourier_with(const nl_plan *plan, int first_factor, int second_factor) {
  nl_fourier f = {first_factor * second_factor, {first_factor, second_factor}, .plan = *plan, .cost = INFINITY};
  nl_packing *packing = &f.plan.packing;
  int64_t frequencies = f.side * f.side;
  if (nl_max(plan->rows.taps, plan->columns.taps) >= f.side) return f;
  f.patching = nl_patching_of(plan, f.side);
  f.pairs = nl_ceil_div(f.patching.count, 2);
  int64_t fitting = BLOCK_FLOATS / (2 * frequencies * nl_max(packing->sources, packing->targets));
  f.block = nl_even_piece(f.pairs, nl_min(nl_max(FEWEST_PAIRS, fitting), NL_MOST_CHUNKS));
  f.columns = f.side / 2 + 1;
  f.reach = plan->rows.taps / 2;
  if (nl_half_floats(&f) > MOST_HALF_FLOATS) return f;
  nl_packing_slice(packing, SLICE_FLOATS / nl_half_offset(&f, 0, 0, 1));

  double pixels = (double)(2 * f.pairs * frequencies), blocks = (double)nl_ceil_div(f.pairs, f.block);
  double halves = (double)(f.columns * 2 * plan->rows.taps);
  double per_weight = pixels * NL_TERMS / 2 + halves * (PER_HALF_WEIGHT + blocks * f.side * PER_FOLDED_WEIGHT);
  f.cost = per_weight * (double)(packing->sources * packing->targets) +
           pixels * PER_PIXEL_CHANNEL * (double)(packing->sources + packing->targets);
  return f;
}

nl_fourier nl_fourier_of(const nl_plan *plan) {
  static const int coprime_factors[][2] = {{4, 3}, {5, 4}, {6, 5}};
  nl_fourier best = {.cost = INFINITY};
  for (int i = 0; i < NL_COUNT_OF(coprime_factors); i++) {
    nl_fourier f = fourier_with(plan, coprime_factors[i][0], coprime_factors[i][1]);
    if (f.cost < best.cost) best = f;
  }
  for (int i = 0; i < best.side; i++) {
    best.cos[i] = (float)cos(2 * M_PI * i / best.side);
    best.sin[i] = (float)sin(2 * M_PI * i / best.side);
  }
  nl_packing *packing = &best.plan.packing;
  while (best.side > 0 && best.columns * packing->panels < nl_pool_threads() && nl_packing_narrow(packing)) continue;
  best.plane = nl_odd_lines(packing->slice_depth * packing->panel_width);
  return best;
}
