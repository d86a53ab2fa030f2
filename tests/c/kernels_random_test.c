/* Random fills and dropout make the reference's very draws. */
#include "kernels_trial.h"

static const nl_rng rng = {0xFEDCBA9876543210, UINT32_MAX - 100ULL}; /* the counter carries into its high word */

static void run_fills(const nl_kernels *kernels, const void *parameters) {
  const nl_shape *shape = parameters;
  const nl_distribution distributions[] = {
      {NL_UNIFORM, -0.3, 2, rng}, {NL_NORMAL, 1, 0.1, rng}, {NL_BERNOULLI, 0.3, 0, rng}};
  for (int i = 0; i < NL_COUNT_OF(distributions); i++) {
    const nl_tensor *out = trial_floats(*shape), *expected = trial_floats(*shape);
    TRIAL_OK(kernels->random(out, &distributions[i]));
    TRIAL_OK(nl_reference_kernels()->random(expected, &distributions[i]));
    trial_assert_same_bits(out, expected);
    trial_result(out);
  }
}

static void run_dropout(const nl_kernels *kernels, const void *parameters) {
  const nl_shape *shape = parameters;
  const double chances[] = {0, 0.7, 1};
  for (int i = 0; i < NL_COUNT_OF(chances); i++) {
    const nl_tensor *x = trial_map(*shape);
    TRIAL_OK(kernels->dropout(x, x, &(nl_distribution){NL_BERNOULLI, chances[i], 0, rng}));
    trial_result(x);
  }
}

static void draws_match(void **state) {
  (void)state;
  const nl_shape shapes[] = {NL_SHAPE(1, 1, 1, 1), NL_SHAPE(3, 19, 7, 6), NL_SHAPE(1, 2051, 1, 1),
                             NL_SHAPE(2, 1, 30, 21)};
  TRIAL_RUN_EACH(run_fills, shapes);
  TRIAL_RUN_EACH_IN_TYPES(run_dropout, shapes);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(draws_match)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
