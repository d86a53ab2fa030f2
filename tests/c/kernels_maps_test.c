/* Normalisation, gates and pooling against the reference. */
#include "kernels_trial.h"

#include <string.h>

enum { AFFINE = 1, OTHER = 2, IN_PLACE = 4, SUMS = 8, FAR_MEAN = 16, WITH_NAN = 32, ALL_OPTIONS = 64 };

typedef struct {
  nl_shape shape;
  int options;
} map_case;

static const nl_activation clamp = {true, -0.3, 0.6};

static const nl_tensor *input_of(const map_case *c) {
  const nl_tensor *x = trial_map(c->shape);
  int64_t count = nl_tensor_count(x);
  for (int64_t i = 0; c->options & FAR_MEAN && i < count; i++) trial_add(x, i, 5000);
  for (int i = 0; c->options & WITH_NAN && i < 2; i++) trial_add(x, i * count / 2, NAN);
  return x;
}

static const nl_tensor *affine_of(const map_case *c) {
  return c->options & AFFINE ? trial_floats(NL_SHAPE(2, c->shape.size[1])) : NULL;
}

static void run_moments(const nl_kernels *kernels, const void *parameters) {
  const map_case *c = parameters;
  const nl_tensor *moments = trial_statistics(c->shape.size[1]);
  TRIAL_OK(kernels->moments(moments, input_of(c)));
  trial_result(moments);
}

static void run_combine(const nl_kernels *kernels, const void *parameters) {
  const map_case *c = parameters;
  nl_load a = {.map = input_of(c)}, b = {.map = trial_map(c->shape), .activation = clamp};
  a.affine = affine_of(c);
  b.affine = affine_of(c);
  const nl_tensor *y = c->options & IN_PLACE ? a.map : trial_map(c->shape);
  TRIAL_OK(kernels->combine(y, &a, c->options & OTHER ? &b : NULL, TRIAL_RELU));
  trial_result(y);
}

static void run_gate_grad(const nl_kernels *kernels, const void *parameters) {
  const map_case *c = parameters;
  nl_gate_grad pass = {.x = input_of(c)};
  pass.dy = trial_map(c->shape);
  pass.dy_other = c->options & OTHER ? trial_map(c->shape) : NULL;
  pass.g = !(c->options & IN_PLACE) ? trial_map(c->shape) : pass.dy_other ? pass.dy_other : pass.dy;
  pass.gate = (nl_load){c->options & FAR_MEAN ? NULL : pass.x, affine_of(c), clamp};
  if (c->options & SUMS) {
    pass.sums = trial_statistics(c->shape.size[1]);
    pass.moments = trial_statistics(c->shape.size[1]);
    for (int64_t i = 0; c->options & FAR_MEAN && i < c->shape.size[1]; i++)
      ((double *)nl_tensor_data(pass.moments))[i] += 5000;
    nl_gate_grad only_sums = pass;
    only_sums.g = NULL;
    only_sums.sums = trial_statistics(c->shape.size[1]);
    TRIAL_OK(kernels->gate_grad(&only_sums));
    trial_result(only_sums.sums);
    trial_result(pass.sums);
  }
  TRIAL_OK(kernels->gate_grad(&pass));
  trial_result(pass.g);
}

static void run_normalize_grad(const nl_kernels *kernels, const void *parameters) {
  const map_case *c = parameters;
  nl_normalize_grad pass = {.x = input_of(c)};
  pass.g = trial_map(c->shape);
  pass.dx = c->options & IN_PLACE ? pass.g : trial_map(c->shape);
  pass.terms = trial_floats(NL_SHAPE(4, c->shape.size[1]));
  for (int64_t i = 0; c->options & FAR_MEAN && i < c->shape.size[1]; i++)
    trial_data(pass.terms)[3 * c->shape.size[1] + i] += 5000;
  TRIAL_OK(kernels->normalize_grad(&pass));
  trial_result(pass.dx);
}

/* Every combination of `options` on small maps, and the usual one on maps with many tasks. */
static void try_maps(trial_case *run, int options) {
  const nl_shape small[] = {NL_SHAPE(1, 1, 1, 1), NL_SHAPE(2, 3, 5, 7), NL_SHAPE(3, 37, 4, 3), NL_SHAPE(5, 64, 1, 1)};
  const nl_shape large[] = {NL_SHAPE(1, 40001, 1, 1), NL_SHAPE(3, 21, 40, 41), NL_SHAPE(3, 64, 129, 128)};
  for (int chosen = 0; chosen < ALL_OPTIONS; chosen++)
    for (int i = 0; (chosen & ~options) == 0 && i < NL_COUNT_OF(small); i++)
      (i == 2 ? trial_run_types : trial_run)(run, &(map_case){small[i], chosen}, 100 * chosen + i);
  for (int i = 0; i < NL_COUNT_OF(large); i++)
    trial_run(run, &(map_case){large[i], i == 0 ? 0 : options & (AFFINE | SUMS)}, -1 - i);
  trial_run_types(run, &(map_case){large[1], options & (AFFINE | SUMS)}, -2);
}

static void moments_match(void **state) {
  (void)state;
  try_maps(run_moments, FAR_MEAN | WITH_NAN);
  trial_run(run_moments, &(map_case){NL_SHAPE(8, 5, 100, 100), FAR_MEAN}, 0);
}

static void combine_matches(void **state) {
  (void)state;
  try_maps(run_combine, AFFINE | OTHER | IN_PLACE | WITH_NAN);
}

/* Too large for the reference to be quick, so a clamp that changes nothing must give the map back. */
static void large_16_bit_maps_are_streamed(void **state) {
  (void)state;
  const nl_tensor *pixel = trial_tensor(NL_BF16, NL_SHAPE(1, 96, 1, 1), NL_CHANNELS_LAST);
  nl_tensor repeated = nl_tensor_expand(pixel, NL_SHAPE(1, 96, 256, 257)), x, y;
  TRIAL_OK(nl_tensor_new(&x, NL_BF16, repeated.shape, NL_CHANNELS_LAST, NULL));
  TRIAL_OK(nl_tensor_new(&y, NL_BF16, repeated.shape, NL_CHANNELS_LAST, NULL));
  TRIAL_OK(nl_kernels_for(&x)->copy(&x, &repeated));
  for (int isa = 0; isa < NL_ISA_COUNT && nl_cpu_kernels(isa); isa++) {
    memset(nl_tensor_data(&y), 0, y.storage->bytes);
    TRIAL_OK(nl_cpu_kernels(isa)->combine(&y, &(nl_load){.map = &x}, NULL, (nl_activation){true, -1, 1}));
    trial_assert_same_bits(&y, &x);
  }
  nl_tensor_release(&x);
  nl_tensor_release(&y);
  trial_release();
}

static void gate_grad_matches(void **state) {
  (void)state;
  try_maps(run_gate_grad, ALL_OPTIONS - 1);
}

static void normalize_grad_matches(void **state) {
  (void)state;
  try_maps(run_normalize_grad, IN_PLACE | FAR_MEAN | WITH_NAN);
}

typedef struct {
  map_case input;
  nl_window window;
  int64_t height, width; /* of the output */
} pool_case;

static void run_pools(const nl_kernels *kernels, const void *parameters) {
  const pool_case *c = parameters;
  nl_load x = {.map = input_of(&c->input), .activation = {c->input.options & AFFINE, 0, INFINITY}}; /* makes ties */
  x.affine = affine_of(&c->input);
  nl_shape in = x.map->shape, out = NL_SHAPE(in.size[0], in.size[1], c->height, c->width);
  const nl_tensor *dy = trial_map(out),
                  *taps = trial_tensor(c->input.options & WITH_NAN ? NL_I32 : NL_U8, out, NL_CHANNELS_LAST);
  const nl_tensor *results[] = {trial_map(out), trial_map(out), trial_map(out), trial_map(in), trial_map(in), taps};
  TRIAL_OK(kernels->max_pool(results[0], taps, &x, &c->window));
  TRIAL_OK(kernels->max_pool(results[1], NULL, &x, &c->window));
  TRIAL_OK(kernels->average_pool(results[2], &x, &c->window));
  TRIAL_OK(kernels->max_pool_grad(results[3], dy, taps, &c->window));
  TRIAL_OK(kernels->average_pool_grad(results[4], dy, &c->window));
  for (int i = 0; i < NL_COUNT_OF(results); i++) trial_result(results[i]);
}

static void pools_match(void **state) {
  (void)state;
  const pool_case cases[] = {
      {{NL_SHAPE(4, 64, 32, 16), AFFINE}, {{3, 3}, {2, 2}, {1, 1}, {1, 1}, 1, true}, 16, 8},
      {{NL_SHAPE(2, 19, 8, 6), WITH_NAN}, {{3, 3}, {2, 2}, {0, 0}, {1, 1}, 1, true}, 4, 3}, /* rounds up */
      {{NL_SHAPE(2, 3, 8, 6), AFFINE | WITH_NAN}, {{3, 3}, {2, 2}, {1, 1}, {1, 1}, 1, true}, 5, 4},
      {{NL_SHAPE(2, 3, 8, 6), 0}, {{3, 3}, {2, 2}, {1, 1}, {1, 1}, 1, false}, 5, 4},
      {{NL_SHAPE(1, 33, 11, 9), AFFINE}, {{2, 3}, {3, 1}, {1, 0}, {1, 1}, 1, false}, 4, 7}, /* skips rows */
      {{NL_SHAPE(3, 90, 16, 16), 0}, {{16, 16}, {1, 1}, {0, 0}, {1, 1}, 1, true}, 1, 1},
      {{NL_SHAPE(1, 1, 1, 1), 0}, {{1, 1}, {1, 1}, {0, 0}, {1, 1}, 1, true}, 1, 1},
  };
  TRIAL_RUN_EACH_IN_TYPES(run_pools, cases);
}

/* What the graph relies on to recompute an activation rather than keep it. */
static void run_fused_and_apart(const nl_kernels *kernels, const void *parameters) {
  const map_case *c = parameters;
  const nl_window window = {{3, 3}, {1, 1}, {1, 1}, {1, 1}, 1, true};
  const nl_tensor *weight = trial_floats(NL_SHAPE(c->shape.size[1], c->shape.size[1], 3, 3)), *dy = trial_map(c->shape);
  nl_load fused = {.map = input_of(c), .activation = clamp}, apart = {.map = trial_map(c->shape)};
  fused.affine = affine_of(c);
  TRIAL_OK(kernels->combine(apart.map, &(nl_load){.map = fused.map, .affine = fused.affine}, NULL, (nl_activation){0}));
  TRIAL_OK(kernels->combine(apart.map, &apart, NULL, clamp));

  const nl_tensor *results[2][5];
  for (int i = 0; i < 2; i++) {
    const nl_load *x = i == 0 ? &fused : &apart;
    for (int r = 0; r < 5; r++) results[i][r] = r == 0 ? trial_floats(weight->shape) : trial_map(c->shape);
    TRIAL_OK(kernels->conv_grad_weight(results[i][0], &(nl_normalize_grad){.g = dy}, x, &window));
    TRIAL_OK(kernels->conv(&(nl_store){.map = results[i][1]}, x, weight, &window));
    TRIAL_OK(kernels->max_pool(results[i][2], NULL, x, &window));
    TRIAL_OK(kernels->combine(results[i][3], x, &(nl_load){.map = dy}, TRIAL_RELU));
    TRIAL_OK(kernels->gate_grad(&(nl_gate_grad){.g = results[i][4], .dy = dy, .gate = {x->map, x->affine, clamp}}));
  }
  for (int r = 0; r < 5; r++) trial_assert_same_bits(results[0][r], results[1][r]);
  trial_result(results[0][1]);
}

static void fusing_keeps_the_bits(void **state) {
  (void)state;
  const map_case cases[] = {
      {NL_SHAPE(2, 3, 9, 9), AFFINE}, {NL_SHAPE(2, 37, 6, 5), AFFINE}, {NL_SHAPE(2, 128, 4, 4), AFFINE}};
  TRIAL_RUN_EACH(run_fused_and_apart, cases);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(moments_match),
                                     cmocka_unit_test(combine_matches),
                                     cmocka_unit_test(gate_grad_matches),
                                     cmocka_unit_test(normalize_grad_matches),
                                     cmocka_unit_test(pools_match),
                                     cmocka_unit_test(fusing_keeps_the_bits),
                                     cmocka_unit_test(large_16_bit_maps_are_streamed)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
