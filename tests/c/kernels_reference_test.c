/* The reference kernels against values worked on paper. */
#include "kernels_trial.h"

#include "base/memory.h"
#include "base/pool.h"
#include <string.h>

#define VALUES(...) (const double[]){__VA_ARGS__}, NL_COUNT_OF(((const double[]){__VA_ARGS__}))

static const nl_kernels *reference;

static const nl_tensor *blank(nl_shape shape) { return trial_tensor(NL_F64, shape, NL_CHANNELS_LAST); }

/* Values are in the order of memory. */
static const nl_tensor *holding(nl_shape shape, const double *values, int count) {
  assert_int_equal(nl_shape_count(shape), count);
  const nl_tensor *tensor = blank(shape);
  memcpy(nl_tensor_data(tensor), values, count * sizeof *values);
  return tensor;
}

static void expect(const nl_tensor *tensor, const double *values, int count) {
  double got[16];
  assert_int_equal(nl_tensor_count(tensor), count);
  nl_read_doubles(got, nl_tensor_data(tensor), tensor->dtype, 1, count);
  for (int i = 0; i < count; i++)
    if (!(fabs(got[i] - values[i]) < 1e-12)) fail_msg("element %d is %g, not %g", i, got[i], values[i]);
}

static void convolution(void **state) {
  (void)state;
  const nl_window window = {{1, 2}, {1, 2}, {0, 1}, {1, 1}, 1, false};
  nl_load x = {holding(NL_SHAPE(1, 1, 1, 3), VALUES(-5, 1, 2)), holding(NL_SHAPE(2, 1), VALUES(2, 1)), TRIAL_RELU};
  const nl_tensor *weight = holding(NL_SHAPE(1, 1, 1, 2), VALUES(10, 100)); /* meets (padding, 0) and (3, 5) */
  nl_store y = {blank(NL_SHAPE(1, 1, 1, 2)), holding(NL_SHAPE(1), VALUES(1)), {0}, trial_statistics(1), NULL, NULL};
  TRIAL_OK(reference->conv(&y, &x, weight, &window));
  expect(y.map, VALUES(1, 531));
  expect(y.moments, VALUES(266, 265 * 265));

  const nl_tensor *dy = holding(y.map->shape, VALUES(2, 3)), *dx = blank(x.map->shape), *dw = blank(weight->shape);
  TRIAL_OK(reference->conv_grad_input(&(nl_gate_grad){.g = dx}, &(nl_normalize_grad){.g = dy}, weight, &window));
  expect(dx, VALUES(200, 30, 300));
  TRIAL_OK(reference->conv_grad_weight(dw, &(nl_normalize_grad){.g = dy}, &x, &window));
  expect(dw, VALUES(9, 15));
}

static void weights_are_in_pytorchs_order(void **state) {
  (void)state;
  nl_load x = {.map = holding(NL_SHAPE(1, 4, 1, 2), VALUES(1, 2, 3, 4, 5, 6, 7, 8))};
  const nl_tensor *weight = holding(NL_SHAPE(2, 2, 1, 2), VALUES(1000, 100, 10, 1, 1000, 100, 10, 1));
  nl_store y = {.map = blank(NL_SHAPE(1, 2, 1, 1))};
  TRIAL_OK(reference->conv(&y, &x, weight, &(nl_window){{1, 2}, {1, 1}, {0, 0}, {1, 1}, 2, false}));
  expect(y.map, VALUES(1526, 3748));
}

static void pooling(void **state) {
  (void)state;
  nl_window window = {{1, 3}, {1, 2}, {0, 1}, {1, 1}, 1, true}; /* columns -1 to 1, 1 to 3, and 3 to 5 */
  nl_load x = {.map = holding(NL_SHAPE(1, 1, 1, 4), VALUES(-3, 6, 6, -6))};
  const nl_tensor *y = blank(NL_SHAPE(1, 1, 1, 3)), *taps = trial_tensor(NL_I32, y->shape, NL_CHANNELS_LAST);
  const nl_tensor *dy = holding(y->shape, VALUES(3, 6, 8)), *dx = blank(x.map->shape);
  TRIAL_OK(reference->max_pool(y, taps, &x, &window));
  expect(y, VALUES(6, 6, -6));
  expect(taps, VALUES(2, 0, 0));
  TRIAL_OK(reference->max_pool_grad(dx, dy, taps, &window));
  expect(dx, VALUES(0, 9, 0, 8));
  TRIAL_OK(reference->average_pool(y, &x, &window));
  expect(y, VALUES(1, 2, -3));
  TRIAL_OK(reference->average_pool_grad(dx, dy, &window));
  expect(dx, VALUES(1, 3, 2, 6));
  window.count_padding = false;
  TRIAL_OK(reference->average_pool(y, &x, &window));
  expect(y, VALUES(1.5, 2, -6));
}

static void normalisation(void **state) {
  (void)state;
  const nl_activation relu6 = {true, 0, 6};
  const nl_tensor *x = holding(NL_SHAPE(4, 1, 1, 1), VALUES(0, 2, 4, 6)), *dy = holding(x->shape, VALUES(1, 2, 3, 4));
  const nl_tensor *out = blank(x->shape), *moments = trial_statistics(1), *sums = trial_statistics(1);
  TRIAL_OK(reference->moments(moments, x));
  expect(moments, VALUES(3, 5));
  TRIAL_OK(reference->combine(out, &(nl_load){.map = x, .affine = holding(NL_SHAPE(2, 1), VALUES(2, -5))},
                              &(nl_load){.map = dy}, relu6));
  expect(out, VALUES(0, 1, 6, 6));
  TRIAL_OK(reference->gate_grad(&(nl_gate_grad){out, dy, dy, {x, NULL, relu6}, sums, x, moments}));
  expect(out, VALUES(0, 4, 6, 0));
  expect(sums, VALUES(10, 2));
  TRIAL_OK(reference->normalize_grad(&(nl_normalize_grad){out, out, x, holding(NL_SHAPE(4, 1), VALUES(10, 2, 1, 3))}));
  expect(out, VALUES(-5, 39, 63, 7));
}

static void product(void **state) {
  (void)state;
  const nl_tensor *a = holding(NL_SHAPE(2, 3), VALUES(1, 2, 3, 4, 5, 6)), *out = blank(NL_SHAPE(2, 2));
  nl_tensor transposed = nl_tensor_permute(a, (int[]){1, 0});
  TRIAL_OK(reference->matmul(out, a, &transposed));
  expect(out, VALUES(14, 32, 32, 77));
}

static void optimizers(void **state) {
  (void)state;
  const nl_clip whole = {1, INFINITY};
  const nl_tensor *x = holding(NL_SHAPE(1), VALUES(4)), *grad = holding(x->shape, VALUES(1)), *kept = blank(x->shape);
  TRIAL_OK(reference->sgd(x, grad, kept, &(nl_sgd_step){1, 0.5, 0.75, 0.25, false, 1, whole}));
  expect(x, VALUES(2));
  TRIAL_OK(reference->sgd(x, grad, kept, &(nl_sgd_step){1, 0.5, 0.75, 0, true, 2, whole}));
  expect(kept, VALUES(1.25));
  expect(x, VALUES(2 - 1.625));

  x = holding(x->shape, VALUES(4));
  const nl_tensor *mean = holding(x->shape, VALUES(0)), *square = holding(x->shape, VALUES(0));
  TRIAL_OK(reference->adam(x, grad, mean, square, &(nl_adam_step){1, 0.5, 0.75, 1, 0.5, false, 1, whole}));
  expect(mean, VALUES(1.5));
  expect(square, VALUES(2.25));
  expect(x, VALUES(4 - 3.0 / (3 + 1)));
  TRIAL_OK(reference->adam(x, grad, mean, square, &(nl_adam_step){1, 0, 0, 1, 0.5, true, 2, whole}));
  expect(x, VALUES(3.25 / 2 - 1.0 / (1 + 1)));

  x = holding(NL_SHAPE(3), VALUES(0, 0, 0));
  grad = holding(x->shape, VALUES(1, -8, 6));
  TRIAL_OK(reference->sgd(x, grad, NULL, &(nl_sgd_step){.lr = 1, .clip = {0.5, 2}}));
  expect(x, VALUES(-0.5, 2, -2));
  const nl_tensor *sum = trial_tensor(NL_F64, NL_SHAPE(1), NL_CONTIGUOUS);
  TRIAL_OK(reference->sum_of_squares(sum, grad));
  assert_true(*(const double *)nl_tensor_data(sum) == 101);
}

static int release(void **state) {
  (void)state;
  trial_release();
  return 0;
}

static size_t scratch_of_ranking(const nl_tensor *x, int64_t count, int64_t first_place) {
  const nl_tensor *places = trial_tensor(NL_I64, NL_SHAPE(count), NL_CONTIGUOUS);
  nl_memory_reset_peak();
  TRIAL_OK(reference->rank(places, x, 0, true));
  assert_int_equal(*(const int64_t *)nl_tensor_data(places), first_place);
  return nl_memory_used().peak - nl_memory_used().in_use;
}

static void a_maximum_takes_no_scratch_and_a_sort_none_for_idle_threads(void **state) {
  (void)state;
  enum { LENGTH = 10000 };
  const nl_tensor *x = blank(NL_SHAPE(LENGTH));
  trial_add(x, 41, 5);
  nl_pool_set_threads(16);
  assert_in_range(scratch_of_ranking(x, 1, 42), 0, LENGTH);
  assert_in_range(scratch_of_ranking(x, 2, 42), 16 * LENGTH, 32 * LENGTH);
}

int main(void) {
  reference = nl_reference_kernels();
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_teardown(convolution, release),
      cmocka_unit_test_teardown(weights_are_in_pytorchs_order, release),
      cmocka_unit_test_teardown(pooling, release),
      cmocka_unit_test_teardown(normalisation, release),
      cmocka_unit_test_teardown(product, release),
      cmocka_unit_test_teardown(optimizers, release),
      cmocka_unit_test_teardown(a_maximum_takes_no_scratch_and_a_sort_none_for_idle_threads, release)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
