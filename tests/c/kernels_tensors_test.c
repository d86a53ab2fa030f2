/* Copies, arithmetic, sums, matrix products and optimizers against the reference. */
#include "kernels_trial.h"

#include "backend/blas.h"
#include <dirent.h>
#include <float.h>
#include <string.h>

typedef enum { DENSE, CHANNELS_LAST, ONE_NUMBER, PER_CHANNEL, EVERY_OTHER, SHIFTED, FORM_COUNT } form;

/* A view of `shape`. Its storage may be larger. */
static nl_tensor view_of(nl_dtype dtype, nl_shape shape, form f) {
  nl_shape stored = f == ONE_NUMBER ? NL_SHAPE(1) : f == PER_CHANNEL ? NL_SHAPE(shape.size[1], 1, 1) : shape;
  if (f == EVERY_OTHER) stored.size[stored.rank++] = 2;
  if (f == SHIFTED) stored.size[stored.rank - 1] += 3;
  const nl_tensor *t = trial_tensor(dtype, stored, f == CHANNELS_LAST ? NL_CHANNELS_LAST : NL_CONTIGUOUS);
  if (f == EVERY_OTHER) return nl_tensor_select(t, stored.rank - 1, 1);
  return f == SHIFTED ? nl_tensor_narrow(t, shape.rank - 1, 1, shape.size[shape.rank - 1]) : nl_tensor_expand(t, shape);
}

/* The whole storage, to catch a write beside the view. */
static void result_around(const nl_tensor *view) {
  nl_tensor whole = {.storage = view->storage, .dtype = view->dtype};
  whole = nl_tensor_dense_view(&whole, NL_SHAPE((int64_t)(view->storage->bytes / nl_dtype_bytes(view->dtype))),
                               NL_CONTIGUOUS);
  trial_result(&whole);
}

typedef struct {
  nl_shape shape;
  form out, in;
} pair_case;

static void run_copies(const nl_kernels *kernels, const void *parameters) {
  const pair_case *c = parameters;
  for (int dtype = 0; dtype < NL_DTYPE_COUNT; dtype++) {
    nl_tensor out = view_of(trial_map_type(), c->shape, c->out), x = view_of(dtype, c->shape, c->in);
    TRIAL_OK(kernels->copy(&out, &x));
    result_around(&out);
  }
}

static void run_binaries(const nl_kernels *kernels, const void *parameters) {
  static const nl_binary_op ops[] = {NL_ADD, NL_SUB, NL_MUL, NL_DIV, NL_MAXIMUM, NL_MINIMUM, NL_REMAINDER};
  const pair_case *c = parameters;
  nl_dtype dtype = trial_map_type();
  nl_tensor other = view_of(c->out == DENSE ? NL_F32 : dtype, c->shape, c->in);
  if (c->in != ONE_NUMBER && nl_tensor_count(&other) > 0) trial_add(&other, 0, NAN);
  for (int i = 0; i < NL_COUNT_OF(ops); i++) {
    nl_tensor in_place = view_of(dtype, c->shape, c->out), out = view_of(dtype, c->shape, c->out);
    TRIAL_OK(kernels->binary(ops[i], &out, &other, &in_place));
    TRIAL_OK(kernels->binary(ops[i], &in_place, &in_place, &other));
    result_around(&out);
    result_around(&in_place);
  }
}

static void run_unaries(const nl_kernels *kernels, const void *parameters) {
  static const nl_unary_op ops[] = {NL_NEG, NL_SQRT, NL_SIGMOID};
  const pair_case *c = parameters;
  nl_tensor x = view_of(trial_map_type(), c->shape, c->in);
  if (c->in != ONE_NUMBER && nl_tensor_count(&x) > 0) trial_add(&x, 0, c->out == DENSE ? NAN : -INFINITY);
  for (int i = 0; i < NL_COUNT_OF(ops); i++) {
    nl_tensor out = view_of(x.dtype, c->shape, c->out);
    TRIAL_OK(kernels->unary(ops[i], &out, &x));
    result_around(&out);
  }
}

static void run_sums(const nl_kernels *kernels, const void *parameters) {
  const pair_case *c = parameters;
  nl_tensor x = view_of(trial_map_type(), c->shape, c->in);
  for (int summed = 0; summed < 1 << c->shape.rank; summed++) {
    nl_shape shape = c->shape;
    for (int d = 0; d < shape.rank; d++)
      if (summed >> d & 1) shape.size[d] = 1;
    nl_tensor out = view_of(NL_F32, shape, c->out);
    TRIAL_OK(kernels->reduce(NL_SUM, &out, &x));
    result_around(&out);
  }
}

static void every_form_matches(trial_case *run) {
  const nl_shape shapes[] = {NL_SHAPE(2, 19, 3, 7), NL_SHAPE(1, 3, 1, 35), NL_SHAPE(2, 0, 3, 4)};
  for (int i = 0; i < NL_COUNT_OF(shapes); i++)
    for (form out = 0; out < FORM_COUNT; out++)
      for (form in = 0; out != ONE_NUMBER && out != PER_CHANNEL && in < FORM_COUNT; in++)
        (i == 1 ? trial_run_types : trial_run)(run, &(pair_case){shapes[i], out, in},
                                               100 * i + 10 * (int)out + (int)in);
  const pair_case large[] = {{NL_SHAPE(2, 3, 90, 70), CHANNELS_LAST, DENSE},
                             {NL_SHAPE(1, 1100, 9, 8), DENSE, CHANNELS_LAST},
                             {NL_SHAPE(2, 140, 15, 10), CHANNELS_LAST, CHANNELS_LAST}};
  TRIAL_RUN_EACH(run, large);
  for (form out = DENSE; out <= CHANNELS_LAST; out++) trial_run_types(run, &(pair_case){shapes[0], out, 1 - out}, -1);
}

static void copies_match(void **state) {
  (void)state;
  every_form_matches(run_copies);
}

/* Every 16-bit number, and the floats at and beside each midpoint between two of them. */
static void convert_everything(const nl_kernels *kernels, nl_dtype dtype) {
  enum { NUMBERS = 1 << 16, TRIED = 4 };
  const nl_tensor *narrow = trial_tensor(dtype, NL_SHAPE((int64_t)TRIED * NUMBERS), NL_CONTIGUOUS),
                  *wide = trial_floats(narrow->shape);
  uint16_t *bits = nl_tensor_data(narrow);
  float *floats = trial_data(wide);
  for (int i = 0; i < TRIED * NUMBERS; i++) bits[i] = (uint16_t)(i / TRIED);
  TRIAL_OK(kernels->copy(wide, narrow));
  for (int i = 0; i < TRIED * NUMBERS; i += TRIED) {
    float x = nl_widen(bits[i], dtype), next = nl_widen(bits[i] + 1, dtype);
    assert_true(isnan(x) ? isnan(floats[i]) : floats[i] == x || (fabsf(x) < FLT_MIN && floats[i] == 0));
    floats[i + 1] = x + (isinf(next) ? x - nl_widen(bits[i] - 1, dtype) : next - x) / 2;
    floats[i + 2] = nextafterf(floats[i + 1], x);
    floats[i + 3] = nextafterf(floats[i + 1], next);
  }
  TRIAL_OK(kernels->copy(narrow, wide));
  for (int i = 0; i < TRIED * NUMBERS; i++) {
    int below = i / TRIED, rounds_up = i % TRIED == 3 || (i % TRIED == 1 && below % 2);
    if (isnan(floats[i]))
      assert_true(isnan(nl_widen(bits[i], dtype)));
    else if (isnormal(floats[i]) && (dtype == NL_F16 || (below & 0x7fff) >= 0x180)) /* denormals may be flushed */
      assert_int_equal(bits[i], below + rounds_up);
  }
  trial_release();
}

static void conversions_round_to_even(void **state) {
  (void)state;
  for (nl_dtype dtype = NL_F16; dtype <= NL_BF16; dtype++) {
    convert_everything(nl_reference_kernels(), dtype);
    for (int isa = 0; isa < NL_ISA_COUNT && nl_cpu_kernels(isa); isa++) convert_everything(nl_cpu_kernels(isa), dtype);
  }
}

static void unaries_match(void **state) {
  (void)state;
  every_form_matches(run_unaries);
}

static void binaries_match(void **state) {
  (void)state;
  every_form_matches(run_binaries);
}

static void sums_match(void **state) {
  (void)state;
  every_form_matches(run_sums);
}

static void run_products(const nl_kernels *kernels, const void *parameters) {
  static const form forms[] = {DENSE, SHIFTED, EVERY_OTHER, ONE_NUMBER};
  const int64_t *size = parameters;
  for (int i = 0; i < 2 * NL_COUNT_OF(forms); i++) {
    bool flips_a = i & 1, flips_b = i >> 1 & 1;
    nl_tensor a = view_of(NL_F32, flips_a ? NL_SHAPE(size[1], size[0]) : NL_SHAPE(size[0], size[1]), forms[i / 2]);
    nl_tensor b = view_of(NL_F32, flips_b ? NL_SHAPE(size[2], size[1]) : NL_SHAPE(size[1], size[2]), forms[i % 3]);
    if (flips_a) a = nl_tensor_permute(&a, (int[]){1, 0});
    if (flips_b) b = nl_tensor_permute(&b, (int[]){1, 0});
    const nl_tensor *out = trial_floats(NL_SHAPE(size[0], size[2]));
    TRIAL_OK(kernels->matmul(out, &a, &b));
    trial_result(out);
  }
}

static void products_match(void **state) {
  (void)state;
  static const int64_t sizes[][3] = {{1, 1, 1}, {1, 9, 7}, {7, 9, 1},   {5, 1, 6},     {3, 0, 4},
                                     {0, 3, 4}, {3, 4, 0}, {8, 300, 9}, {270, 11, 290}};
  TRIAL_RUN_EACH(run_products, sizes);
}

enum { PARAMETERS = 70003 };

static void run_sgd(const nl_kernels *kernels, const void *parameters) {
  const nl_sgd_step *step = parameters;
  const nl_tensor *x = trial_floats(NL_SHAPE(PARAMETERS)), *grad = trial_floats(x->shape);
  const nl_tensor *velocity = step->momentum != 0 ? trial_floats(x->shape) : NULL;
  if (velocity) trial_data(velocity)[0] = NAN; /* which step 1 must not read */
  TRIAL_OK(kernels->sgd(x, grad, velocity, step));
  assert_int_equal(isnan(trial_data(x)[0]) != 0, velocity && step->step > 1);
  trial_result(x);
  if (velocity) trial_result(velocity);
}

static void run_adam(const nl_kernels *kernels, const void *parameters) {
  const nl_tensor *x = trial_floats(NL_SHAPE(PARAMETERS)), *grad = trial_floats(x->shape);
  const nl_tensor *mean = trial_floats(x->shape), *square = trial_floats(x->shape);
  for (int i = 0; i < PARAMETERS; i++) trial_data(square)[i] += 1;
  TRIAL_OK(kernels->adam(x, grad, mean, square, parameters));
  trial_result(x);
  trial_result(mean);
  trial_result(square);
}

typedef struct {
  int64_t count;
  float last;
} squares_case;

static void run_squares(const nl_kernels *kernels, const void *parameters) {
  const squares_case *c = parameters;
  const nl_tensor *x = trial_floats(NL_SHAPE(c->count)), *statistics = trial_statistics(1);
  nl_tensor sum = nl_tensor_select(statistics, 0, 0);
  if (c->count > 0) trial_data(x)[c->count - 1] = c->last;
  TRIAL_OK(kernels->sum_of_squares(&sum, x));
  assert_int_equal(isfinite(*(const double *)nl_tensor_data(&sum)) != 0, isfinite(c->last) != 0);
  trial_result(statistics);
}

static void optimizers_match(void **state) {
  (void)state;
  static const nl_sgd_step sgd[] = {{0.5, 0, 0, 0, false, 3, {1, INFINITY}},
                                    {0.5, 0.9, 0.2, 0.1, false, 1, {1, INFINITY}},
                                    {0.5, 0.9, 0.2, 0.1, false, 2, {0.25, INFINITY}},
                                    {0.5, 0.9, 0, 0.1, true, 2, {2, 0.5}}};
  static const nl_adam_step adam[] = {{0.5, 0.9, 0.999, 1e-8, 0, false, 1, {1, INFINITY}},
                                      {0.5, 0.8, 0.9, 0.1, 0.2, false, 7, {0.25, INFINITY}},
                                      {0.5, 0.8, 0.9, 0.1, 0.2, true, 7, {2, 0.5}}};
  static const squares_case squares[] = {{0, 1}, {3, 1}, {PARAMETERS, 9}, {128, 3e38F}, {128, -INFINITY}, {131, NAN}};
  TRIAL_RUN_EACH(run_squares, squares);
  TRIAL_RUN_EACH(run_sgd, sgd);
  TRIAL_RUN_EACH(run_adam, adam);
}

/* Runs first, before the pool has threads. */
static void blas_keeps_no_threads(void **state) {
  (void)state;
  assert_non_null(strstr(nl_blas_description(), "OpenBLAS 0."));
#ifdef NL_EMULATED /* qemu has threads of its own */
  skip();
#endif
  DIR *tasks = opendir("/proc/self/task");
  assert_non_null(tasks);
  int threads = 0;
  for (const struct dirent *entry; (entry = readdir(tasks));) threads += entry->d_name[0] != '.';
  closedir(tasks);
  assert_int_equal(threads, 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(blas_keeps_no_threads), cmocka_unit_test(copies_match),
      cmocka_unit_test(binaries_match),        cmocka_unit_test(sums_match),
      cmocka_unit_test(products_match),        cmocka_unit_test(optimizers_match),
      cmocka_unit_test(unaries_match),         cmocka_unit_test(conversions_round_to_even)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
