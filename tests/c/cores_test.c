/* How ranks divide hosts larger than the one that runs the tests. */
#include "dist/cores.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include <cmocka.h>

static nl_seat seat(const char *host, int first_core, int cores, int quota) {
  nl_seat made = {.quota = quota};
  snprintf(made.host, sizeof made.host, "%s", host);
  for (int core = first_core; core < first_core + cores; core++) CPU_SET(core, &made.cores);
  return made;
}

static void shared_cores_are_divided(void **state) {
  (void)state;
  nl_seat seats[] = {seat("a", 0, 24, 0), seat("a", 0, 24, 0), seat("a", 0, 24, 0), seat("b", 0, 24, 0)};
  assert_int_equal(nl_seat_threads(seats, 4, 0), 8);
  assert_int_equal(nl_seat_threads(seats, 4, 3), 24);
  seats[0].threads = 50;
  assert_int_equal(nl_seat_threads(seats, 4, 0), 50);
}

static void bound_ranks_keep_their_cores(void **state) {
  (void)state;
  nl_seat seats[] = {seat("a", 0, 1, 0), seat("a", 1, 7, 0), seat("a", 8, 9, 0), seat("a", 8, 9, 0)};
  assert_int_equal(nl_seat_threads(seats, 4, 0), 1);
  assert_int_equal(nl_seat_threads(seats, 4, 1), 7);
  assert_int_equal(nl_seat_threads(seats, 4, 2), 4);
}

static void the_quota_is_divided(void **state) {
  (void)state;
  nl_seat seats[] = {seat("a", 0, 64, 8), seat("a", 0, 64, 8), seat("b", 0, 4, 8), seat("c", 0, 64, 1),
                     seat("c", 0, 64, 1)};
  assert_int_equal(nl_seat_threads(seats, 5, 0), 4);
  assert_int_equal(nl_seat_threads(seats, 5, 2), 4);
  assert_int_equal(nl_seat_threads(seats, 5, 3), 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(shared_cores_are_divided),
                                     cmocka_unit_test(bound_ranks_keep_their_cores),
                                     cmocka_unit_test(the_quota_is_divided)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
