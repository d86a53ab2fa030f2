/* Bilinear resizing and the edge loss against the reference. */
#include "kernels_trial.h"

typedef struct {
  nl_shape shape;
  int64_t height, width;
} resize_case;

static void run_resize(const nl_kernels *kernels, const void *parameters) {
  const resize_case *c = parameters;
  for (int aligned = 0; aligned < 2; aligned++) {
    const nl_tensor *x = trial_map(c->shape), *dx = trial_map(c->shape);
    const nl_tensor *y = trial_map(NL_SHAPE(c->shape.size[0], c->shape.size[1], c->height, c->width));
    TRIAL_OK(kernels->resize_bilinear_grad(dx, y, aligned));
    TRIAL_OK(kernels->resize_bilinear(y, x, aligned));
    trial_result(y);
    trial_result(dx);
  }
}

static void resizing_matches(void **state) {
  (void)state;
  const resize_case cases[] = {{NL_SHAPE(2, 1, 5, 7), 161, 121}, {NL_SHAPE(3, 19, 9, 11), 20, 17},
                               {NL_SHAPE(1, 3, 40, 37), 7, 5},   {NL_SHAPE(2, 32, 1, 1), 3, 4},
                               {NL_SHAPE(2, 5, 4, 3), 1, 1},     {NL_SHAPE(1, 1, 6, 1), 6, 9}};
  TRIAL_RUN_EACH_IN_TYPES(run_resize, cases);
}

typedef struct {
  int64_t count;
  float spread, offset; /* of the logits; the offset is towards the right answer */
  float first;
} loss_case;

static void run_edge_loss(const nl_kernels *kernels, const void *parameters) {
  const loss_case *c = parameters;
  const nl_tensor *logits = trial_floats(NL_SHAPE(c->count)), *classes = trial_floats(logits->shape);
  for (int64_t i = 0; i < c->count; i++) {
    trial_data(classes)[i] = (float)(i % 5 % 4); /* 3 is no class */
    trial_data(logits)[i] = trial_data(logits)[i] * c->spread + (i % 5 == NL_EDGE ? c->offset : -c->offset);
    if (i % 5 == NL_IGNORED) trial_data(logits)[i] = NAN;
  }
  if (c->first != 0) trial_data(logits)[0] = c->first;
  const nl_tensor *sums = trial_statistics(NL_EDGE_CLASSES), *gradient = trial_floats(logits->shape);
  TRIAL_OK(kernels->edge_loss_grad(gradient, logits, classes, sums));
  TRIAL_OK(kernels->edge_loss(sums, logits, classes));
  trial_result(gradient);
  trial_result(sums);
}

static void edge_losses_match(void **state) {
  (void)state;
  const loss_case cases[] = {{1, 1, 0, 0},    {40003, 6, 0, 0},     {203, 500, 0, 0},      {77, 5, 40, 0},
                             {21, 1, 0, NAN}, {21, 1, 0, INFINITY}, {21, 1, 0, -INFINITY}, {0, 1, 0, 0}};
  TRIAL_RUN_EACH(run_edge_loss, cases);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(resizing_matches), cmocka_unit_test(edge_losses_match)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
