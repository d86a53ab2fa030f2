/* The three passes of convolution against the reference. */
#include "kernels_trial.h"

enum { AFFINE = 1, RELU = 2, BIAS = 4, CLAMP = 8, MOMENTS = 16, FAR_MEAN = 32, WITH_NAN = 64, OVERHANG = 128 };
enum { FOLDED = 256, ADDEND = 512, IN_PLACE = 1024, TERMS = 2048, ODD_START = 4096 };
enum { TRAINING = AFFINE | RELU | MOMENTS };

typedef struct {
  int images, channels, height, width, filters;
  nl_window window;
  int options;
} conv_case;

#define SQUARE(kernel, stride, pad, dilation, groups)                                                                  \
  { {kernel, kernel}, {stride, stride}, {pad, pad}, {dilation, dilation}, groups, false }

static const conv_case cases[] = {
    {1, 1, 1, 1, 1, SQUARE(1, 1, 0, 1, 1), MOMENTS},
    {3, 64, 16, 8, 64, SQUARE(1, 1, 0, 1, 1), TRAINING},
    {2, 37, 9, 7, 75, SQUARE(1, 1, 0, 1, 1), TRAINING | BIAS | CLAMP},
    {2, 1100, 3, 3, 530, SQUARE(1, 1, 0, 1, 1), TRAINING | TERMS}, /* several slices and tasks' worth of panels */
    {2, 32, 9, 8, 48, SQUARE(1, 2, 0, 1, 1), 0},
    {2, 20, 9, 8, 9, SQUARE(1, 3, 0, 1, 1), TRAINING},
    {2, 5, 4, 3, 6, SQUARE(1, 2, 3, 1, 1), AFFINE | BIAS}, /* outputs that see only padding */
    {9, 16, 8, 4, 32, SQUARE(3, 1, 1, 1, 1), TRAINING},
    {3, 140, 4, 2, 70, SQUARE(3, 1, 1, 1, 1), TRAINING | BIAS},
    {2, 128, 5, 4, 16, SQUARE(3, 1, 1, 1, 1), 0},
    {5, 8, 1, 1, 8, SQUARE(3, 1, 1, 1, 1), RELU},
    {2, 17, 13, 11, 33, SQUARE(3, 2, 1, 1, 1), TRAINING},
    {3, 3, 64, 32, 64, SQUARE(7, 2, 3, 1, 1), MOMENTS},
    {2, 3, 20, 17, 10, SQUARE(7, 2, 3, 1, 1), AFFINE | CLAMP},
    {1, 4, 37, 150, 5, SQUARE(3, 1, 1, 1, 1), TRAINING}, /* boxes narrower than the map */
    {2, 6, 14, 15, 7, SQUARE(3, 1, 2, 2, 1), TRAINING},
    {2, 6, 19, 15, 7, SQUARE(3, 2, 4, 4, 1), 0},
    {2, 6, 19, 23, 7, SQUARE(4, 4, 1, 2, 1), AFFINE},
    {2, 6, 11, 12, 7, SQUARE(2, 3, 0, 1, 1), OVERHANG},
    {2, 5, 12, 17, 9, {{1, 7}, {2, 1}, {0, 3}, {1, 1}, 1, false}, TRAINING},
    {2, 5, 17, 12, 9, {{5, 2}, {3, 2}, {1, 0}, {2, 3}, 1, false}, BIAS},
    {2, 128, 7, 5, 128, SQUARE(3, 1, 1, 1, 32), TRAINING},
    {2, 64, 7, 6, 64, SQUARE(3, 2, 1, 1, 8), TRAINING},
    {2, 64, 5, 5, 64, SQUARE(3, 1, 1, 1, 4), 0},
    {2, 21, 6, 5, 35, SQUARE(3, 1, 1, 1, 7), TRAINING | BIAS},
    {1, 200, 4, 4, 6, SQUARE(3, 1, 1, 1, 2), TRAINING},
    {2, 6, 5, 5, 160, SQUARE(1, 1, 0, 1, 2), BIAS},
    {2, 24, 9, 9, 24, SQUARE(3, 1, 1, 1, 24), TRAINING},
    {2, 19, 9, 9, 38, SQUARE(5, 2, 2, 1, 19), 0},
    {3, 32, 40, 37, 32, SQUARE(3, 1, 1, 1, 32), TRAINING}, /* depthwise */
    {2, 200, 15, 14, 200, SQUARE(3, 2, 1, 1, 200), TRAINING | ADDEND | TERMS},
    {7, 256, 7, 7, 256, SQUARE(3, 1, 1, 1, 256), FOLDED | CLAMP},
    {2, 58, 12, 13, 58, SQUARE(7, 1, 3, 1, 58), BIAS},
    {2, 16, 9, 10, 16, SQUARE(1, 2, 0, 1, 16), 0},
    {2, 24, 9, 9, 24, SQUARE(3, 1, 1, 1, 24), TRAINING | WITH_NAN},
    {2, 138, 9, 9, 138, SQUARE(3, 2, 2, 2, 69), TRAINING | WITH_NAN},
    {40, 12, 12, 12, 12, SQUARE(3, 1, 1, 1, 3), TRAINING},
    {3, 64, 16, 8, 128, SQUARE(1, 1, 0, 1, 1), FOLDED | ADDEND | IN_PLACE | CLAMP},
    {2, 150, 6, 7, 75, SQUARE(3, 2, 1, 1, 1), TRAINING | BIAS | FOLDED | ADDEND | IN_PLACE},
    {70, 4, 16, 16, 6, SQUARE(3, 1, 1, 1, 1), TRAINING},          /* several boxes to a chunk */
    {2, 5, 65, 64, 18, SQUARE(1, 1, 0, 1, 1), TRAINING | TERMS},  /* enough pixels for both gradients at once */
    {2, 70, 65, 63, 34, SQUARE(1, 1, 0, 1, 1), TRAINING | TERMS}, /* and channels that pair */
    {64, 3, 16, 17, 4, SQUARE(1, 2, 0, 1, 1), TRAINING | TERMS},
    {64, 4, 16, 17, 4, SQUARE(3, 2, 1, 1, 2), TRAINING | TERMS | ADDEND},
    {64, 3, 12, 12, 3, SQUARE(5, 1, 2, 1, 3), TRAINING | TERMS},
    {2, 48, 7, 9, 48, SQUARE(3, 2, 1, 1, 48), TRAINING | TERMS | ADDEND | IN_PLACE}, /* sliding */
    {35, 16, 8, 6, 16, SQUARE(3, 2, 1, 1, 16), TRAINING | TERMS | BIAS},
    {3, 80, 5, 1, 80, SQUARE(3, 1, 1, 1, 80), TRAINING | TERMS},
    {2, 16, 1, 2, 16, SQUARE(3, 2, 1, 1, 16), FOLDED | ADDEND | CLAMP},
    {4, 8, 20, 20, 20, SQUARE(3, 1, 1, 1, 1), BIAS | MOMENTS | FAR_MEAN},
    {2, 20, 8, 8, 20, SQUARE(3, 1, 1, 1, 1), TRAINING | CLAMP | WITH_NAN},
    {1, 34, 5, 3, 18, SQUARE(3, 2, 1, 1, 1), ODD_START}, /* pairs of channels that straddle floats */
    {1, 6, 3, 5, 66, SQUARE(1, 1, 0, 1, 1), ODD_START},
    {1, 36, 3, 3, 68, SQUARE(1, 1, 0, 1, 2), ODD_START}, /* and groups that end inside a vector of pairs */
    {2, 16, 3, 4, 16, SQUARE(3, 1, 1, 1, 16), ODD_START},
};

static int64_t output_size(const conv_case *c, int axis, int input) {
  const nl_window *w = &c->window;
  int room = input + 2 * w->pad[axis] - (w->kernel[axis] - 1) * w->dilation[axis] - 1;
  return room / w->stride[axis] + 1 + ((c->options & OVERHANG) != 0);
}

/* A view of a larger tensor may start at any element. */
static nl_tensor *input_map(const conv_case *c, nl_shape shape) {
  if (!(c->options & ODD_START)) return trial_map(shape);
  nl_tensor *map = trial_map(NL_SHAPE(nl_shape_count(shape) + 1));
  map->offset = 1;
  *map = nl_tensor_dense_view(map, shape, NL_CHANNELS_LAST);
  return map;
}

/* The data gradient goes back through what the convolution's load stage did. */
static nl_gate_grad gate_of(const conv_case *c, const nl_load *x) {
  nl_gate_grad dx = {.g = trial_map(x->map->shape)};
  if (c->options & ADDEND) dx.dy_other = c->options & IN_PLACE ? dx.g : trial_map(x->map->shape);
  if (c->options & RELU) dx.gate = *x;
  if (c->options & AFFINE) {
    dx.sums = trial_statistics(c->channels);
    dx.moments = trial_statistics(c->channels);
    dx.x = c->options & ADDEND ? trial_map(x->map->shape) : x->map;
  }
  return dx;
}

static void run_passes(const nl_kernels *kernels, const void *parameters) {
  const conv_case *c = parameters;
  const nl_window *window = &c->window;
  nl_load x = {input_map(c, NL_SHAPE(c->images, c->channels, c->height, c->width)),
               c->options & AFFINE ? trial_floats(NL_SHAPE(2, c->channels)) : NULL,
               {c->options & RELU, 0, INFINITY}};
  nl_store y = {trial_map(NL_SHAPE(c->images, c->filters, output_size(c, 0, c->height), output_size(c, 1, c->width))),
                c->options & BIAS ? trial_floats(NL_SHAPE(c->filters)) : NULL,
                {c->options & CLAMP, -0.5, 0.7},
                c->options & MOMENTS ? trial_statistics(c->filters) : NULL,
                c->options & FOLDED ? trial_floats(NL_SHAPE(2, c->filters)) : NULL,
                NULL};
  if (c->options & ADDEND) y.addend = c->options & IN_PLACE ? y.map : trial_map(y.map->shape);
  nl_shape weights = NL_SHAPE(c->filters, c->channels / window->groups, window->kernel[0], window->kernel[1]);
  const nl_tensor *weight = trial_floats(weights), *dweight = trial_floats(weights);
  nl_normalize_grad dy = {.g = input_map(c, y.map->shape)};
  if (c->options & TERMS)
    dy = (nl_normalize_grad){NULL, dy.g, trial_map(y.map->shape), trial_floats(NL_SHAPE(4, c->filters))};
  nl_gate_grad dx = gate_of(c, &x);
  bool is_far = c->options & FAR_MEAN && trial_map_type() == NL_F32; /* 16 bits would round the deviation away */
  for (int k = 0; y.bias && is_far && k < c->filters; k++) trial_data(y.bias)[k] += 3000;
  if (c->options & WITH_NAN) {
    trial_add(x.map, (c->width + 1) * c->channels + 3, NAN);
    trial_add(dy.g, 5, NAN);
  }

  TRIAL_OK(kernels->conv(&y, &x, weight, window));
  TRIAL_OK(kernels->conv_grad_input(&dx, &dy, weight, window));
  TRIAL_OK(kernels->conv_grad_weight(dweight, &dy, &x, window));
  trial_result(y.map);
  trial_result(dx.g);
  if (dx.sums) trial_result(dx.sums);
  trial_result(dweight);
  if (y.moments) trial_result(y.moments);

  if (dx.dy_other == dx.g)
    dx.dy_other = dx.g = trial_map(x.map->shape);
  else
    dx.g = trial_map(x.map->shape);
  if (dx.sums) dx.sums = trial_statistics(c->channels);
  dweight = trial_floats(weights);
  TRIAL_OK(kernels->conv_grads(&dx, dweight, &dy, &x, weight, window));
  trial_result(dx.g);
  if (dx.sums) trial_result(dx.sums);
  trial_result(dweight);
}

static void listed_cases_match(void **state) {
  (void)state;
  TRIAL_OK(nl_conv_algorithm_choose("direct", NULL));
  TRIAL_RUN_EACH_IN_TYPES(run_passes, cases);
}

static const conv_case winograd_cases[] = {
    {1, 1, 1, 2, 2, SQUARE(3, 1, 1, 1, 1), 0},
    {2, 64, 8, 12, 64, SQUARE(3, 1, 1, 1, 1), TRAINING},
    {3, 37, 9, 7, 75, SQUARE(3, 1, 1, 1, 1), TRAINING | BIAS | CLAMP | ADDEND},
    {2, 130, 7, 7, 70, SQUARE(3, 1, 1, 1, 1), FOLDED | ADDEND | IN_PLACE | RELU}, /* weights that are fetched */
    {2, 20, 11, 14, 9, SQUARE(3, 1, 0, 1, 1), TRAINING},
    {2, 9, 5, 6, 20, {{3, 3}, {1, 1}, {2, 7}, {1, 1}, 1, false}, AFFINE | BIAS}, /* patches that see only padding */
    {4, 5, 37, 30, 6, SQUARE(3, 1, 1, 1, 1), TRAINING},                          /* several blocks */
    {58, 2, 30, 33, 3, SQUARE(3, 1, 1, 1, 1), TRAINING},                         /* and chunks of them */
};

static void winograd_cases_match(void **state) {
  (void)state;
  TRIAL_OK(nl_conv_algorithm_choose("winograd", NULL));
  TRIAL_RUN_EACH_IN_TYPES(run_passes, winograd_cases);
}

/* One for each side of the transform, from 12 to 30. */
static const conv_case fft_cases[] = {
    {1, 2, 4, 5, 3, SQUARE(5, 1, 2, 1, 1), 0},
    {3, 19, 10, 9, 70, SQUARE(7, 1, 3, 1, 1), TRAINING | BIAS | CLAMP | ADDEND},
    {2, 5, 14, 13, 4, SQUARE(7, 1, 3, 1, 1), FOLDED | ADDEND | IN_PLACE | RELU},
    {2, 3, 22, 25, 5, {{4, 9}, {1, 1}, {0, 0}, {1, 1}, 1, false}, TRAINING},
    {2, 4, 46, 46, 3, SQUARE(7, 1, 3, 1, 1), TRAINING},
    {2, 2, 6, 5, 2, SQUARE(29, 1, 14, 1, 1), BIAS},
    {1, 150, 3, 4, 3, SQUARE(12, 1, 6, 1, 1), TRAINING},                      /* several slices */
    {1, 3, 9, 2, 17, {{11, 4}, {1, 1}, {5, 3}, {1, 1}, 1, false}, ODD_START}, /* a patch that gives two rows */
    {2, 3, 5, 4, 3, SQUARE(5, 1, 9, 1, 1), AFFINE | BIAS},                    /* outputs that see only padding */
    {131, 2, 8, 8, 2, SQUARE(5, 1, 2, 1, 1), TRAINING}, /* several blocks, and a patch without a partner */
};

static void fft_cases_match(void **state) {
  (void)state;
  TRIAL_OK(nl_conv_algorithm_choose("fft", NULL));
  TRIAL_RUN_EACH_IN_TYPES(run_passes, fft_cases);
}

static int between(nl_rng *rng, int low, int high) { return low + (int)nl_rng_below(rng, high - low + 1); }

static void drawn_cases_match(void **state) {
  (void)state;
  TRIAL_OK(nl_conv_algorithm_choose(NULL, NULL));
  nl_rng rng = {0};
  for (int number = 0; number < 150; number++) {
    conv_case c = {.images = between(&rng, 1, 3), .options = between(&rng, 0, 2 * CLAMP - 1)};
    c.window.groups = number % 2 ? 1 : between(&rng, 2, 6);
    c.channels = c.window.groups * between(&rng, 1, 20 / c.window.groups);
    c.filters = c.window.groups * between(&rng, 2, 40 / c.window.groups);
    if (number % 6 == 0) c.filters = c.channels = c.window.groups << between(&rng, 0, 3);
    c.options |= FOLDED * between(&rng, 0, 15);
    for (int axis = 0; axis < 2; axis++) {
      c.window.kernel[axis] = between(&rng, 1, 4);
      c.window.stride[axis] = between(&rng, 1, 4);
      c.window.pad[axis] = between(&rng, 0, 4);
      c.window.dilation[axis] = between(&rng, 1, 3);
      int smallest = (c.window.kernel[axis] - 1) * c.window.dilation[axis] + 1 - 2 * c.window.pad[axis];
      *(axis == 0 ? &c.height : &c.width) = (int)nl_max(1, smallest) + between(&rng, 0, 20);
    }
    trial_run(run_passes, &c, number);
    if (number % 3 == 0) trial_run_in(NL_BF16, run_passes, &c, number);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(listed_cases_match), cmocka_unit_test(winograd_cases_match),
                                     cmocka_unit_test(fft_cases_match), cmocka_unit_test(drawn_cases_match)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
