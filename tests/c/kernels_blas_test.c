/* What we assume of OpenBLAS. This program stands in for the functions by which its builds differ. */
#include "backend/blas.h"
#include "backend/blas_seats.h"
#include "kernels_trial.h"
#include <cblas.h>
#include <sys/mman.h>

static int build = OPENBLAS_SEQUENTIAL, openmp_threads = 8;

int openblas_get_parallel(void) { return build; }
int omp_get_max_threads(void) { return openmp_threads; }
void omp_set_num_threads(int count) { openmp_threads = count; }

static void a_sequential_build_has_one_caller_at_a_time(void **state) {
  (void)state;
  assert_int_equal(nl_blas_seats(), 1);
}

static void an_openmp_build_starts_no_team_and_the_callers_setting_stays(void **state) {
  (void)state;
  build = OPENBLAS_OPENMP;
  openmp_threads = 8;
  nl_blas_take_seat();
  assert_int_equal(openmp_threads, 1);
  nl_blas_leave_seat();
  assert_int_equal(openmp_threads, 8);
}

/* Multiplies a 3x2 matrix, whose rows are `pitch` elements apart, by its transpose. Only their pages can be read. */
static void multiply_with_pitch(int64_t pitch) {
  size_t bytes = 3 * pitch * sizeof(float);
  float *elements = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  assert_true(elements != MAP_FAILED);
  for (int row = 0; row < 3; row++) {
    assert_int_equal(mprotect(elements + row * pitch, 2 * sizeof(float), PROT_READ | PROT_WRITE), 0);
    elements[row * pitch] = (float)row;
    elements[row * pitch + 1] = 1;
  }
  nl_storage storage = {.data = elements, .bytes = bytes, .references = 1};
  nl_tensor a = {&storage, .dtype = NL_F32, .shape = NL_SHAPE(3, 2), .stride = {pitch, 1}};
  nl_tensor b = {&storage, .dtype = NL_F32, .shape = NL_SHAPE(2, 3), .stride = {1, pitch}}, product;
  assert_int_equal(nl_tensor_new(&product, NL_F32, NL_SHAPE(3, 3), NL_CONTIGUOUS, NULL), NL_OK);
  assert_int_equal(nl_blas_matmul(&product, &a, &b), NL_OK);
  static const float expected[] = {1, 1, 1, 1, 2, 3, 1, 3, 5};
  assert_memory_equal(nl_tensor_data(&product), expected, sizeof expected);
  nl_tensor_release(&product);
  munmap(elements, bytes);
}

static void offsets_and_pitches_may_pass_an_int(void **state) {
  (void)state;
  multiply_with_pitch((int64_t)3 << 29);
  multiply_with_pitch((int64_t)1 << 32);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(a_sequential_build_has_one_caller_at_a_time),
                                     cmocka_unit_test(an_openmp_build_starts_no_team_and_the_callers_setting_stays),
                                     cmocka_unit_test(offsets_and_pitches_may_pass_an_int)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
