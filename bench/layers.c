/* Times each distinct layer of a network in the forms that a training step uses, and prints the best of several runs.
 *
 *   bench_layers [NETWORK [THREADS [KERNELS [RUNS [BATCH]]]]]
 *
 * GFLOP/s count the taps that fall on padding, as is usual, so a small map can exceed the processor's peak. */
#include "backend/kernels.h"
#include "base/arith.h"
#include "base/pool.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST_TENSORS = 16 };

typedef struct {
  const char *network;
  int repeats, height, width, channels, filters, kernel, stride, groups;
} layer;

// clang-format off
static const layer layers[] = {
  {"resnet50", 1, 256, 128,    3,   64, 7, 2, 1},
  {"resnet50", 1,  64,  32,   64,   64, 1, 1, 1}, {"resnet50", 3, 64, 32,  64,  64, 3, 1, 1},
  {"resnet50", 4,  64,  32,   64,  256, 1, 1, 1}, {"resnet50", 2, 64, 32, 256,  64, 1, 1, 1},
  {"resnet50", 1,  64,  32,  256,  128, 1, 1, 1}, {"resnet50", 1, 64, 32, 128, 128, 3, 2, 1},
  {"resnet50", 1,  64,  32,  256,  512, 1, 2, 1}, {"resnet50", 4, 32, 16, 128, 512, 1, 1, 1},
  {"resnet50", 3,  32,  16,  512,  128, 1, 1, 1}, {"resnet50", 3, 32, 16, 128, 128, 3, 1, 1},
  {"resnet50", 1,  32,  16,  512,  256, 1, 1, 1}, {"resnet50", 1, 32, 16, 256, 256, 3, 2, 1},
  {"resnet50", 1,  32,  16,  512, 1024, 1, 2, 1}, {"resnet50", 6, 16,  8, 256, 1024, 1, 1, 1},
  {"resnet50", 5,  16,   8, 1024,  256, 1, 1, 1}, {"resnet50", 5, 16,  8, 256, 256, 3, 1, 1},
  {"resnet50", 1,  16,   8, 1024,  512, 1, 1, 1}, {"resnet50", 3, 16,  8, 512, 512, 3, 1, 1},
  {"resnet50", 1,  16,   8, 1024, 2048, 1, 1, 1}, {"resnet50", 3, 16,  8, 512, 2048, 1, 1, 1},
  {"resnet50", 2,  16,   8, 2048,  512, 1, 1, 1},

  {"resnet18", 1, 128, 64,   3,  64, 7, 2, 1}, {"resnet18", 4, 32, 16,  64,  64, 3, 1, 1},
  {"resnet18", 1,  32, 16,  64, 128, 3, 2, 1}, {"resnet18", 1, 32, 16,  64, 128, 1, 2, 1},
  {"resnet18", 3,  16,  8, 128, 128, 3, 1, 1}, {"resnet18", 1, 16,  8, 128, 256, 3, 2, 1},
  {"resnet18", 1,  16,  8, 128, 256, 1, 2, 1}, {"resnet18", 3,  8,  4, 256, 256, 3, 1, 1},
  {"resnet18", 1,   8,  4, 256, 512, 3, 1, 1}, {"resnet18", 1,  8,  4, 256, 512, 1, 1, 1},
  {"resnet18", 3,   8,  4, 512, 512, 3, 1, 1},

  {"mobilenet", 1, 224, 224,    3,   32, 3, 2,    1},
  {"mobilenet", 1, 112, 112,   32,   32, 3, 1,   32}, {"mobilenet", 1, 112, 112,   32,   64, 1, 1, 1},
  {"mobilenet", 1, 112, 112,   64,   64, 3, 2,   64}, {"mobilenet", 1,  56,  56,   64,  128, 1, 1, 1},
  {"mobilenet", 1,  56,  56,  128,  128, 3, 1,  128}, {"mobilenet", 1,  56,  56,  128,  128, 1, 1, 1},
  {"mobilenet", 1,  56,  56,  128,  128, 3, 2,  128}, {"mobilenet", 1,  28,  28,  128,  256, 1, 1, 1},
  {"mobilenet", 1,  28,  28,  256,  256, 3, 1,  256}, {"mobilenet", 1,  28,  28,  256,  256, 1, 1, 1},
  {"mobilenet", 1,  28,  28,  256,  256, 3, 2,  256}, {"mobilenet", 1,  14,  14,  256,  512, 1, 1, 1},
  {"mobilenet", 5,  14,  14,  512,  512, 3, 1,  512}, {"mobilenet", 5,  14,  14,  512,  512, 1, 1, 1},
  {"mobilenet", 1,  14,  14,  512,  512, 3, 2,  512}, {"mobilenet", 1,   7,   7,  512, 1024, 1, 1, 1},
  {"mobilenet", 1,   7,   7, 1024, 1024, 3, 1, 1024}, {"mobilenet", 1,   7,   7, 1024, 1024, 1, 1, 1},

  {"large", 10, 46, 46, 185, 128, 7, 1, 1}, {"large", 40, 46, 46, 128, 128, 7, 1, 1},
  {"large",  1, 27, 27,  64, 192, 5, 1, 1}, {"large",  3, 35, 35,  48,  64, 5, 1, 1},

  {"grouped", 3, 64, 32, 128, 128, 3, 1, 32}, {"grouped", 3, 32, 16,  256,  256, 3, 1, 32},
  {"grouped", 5, 16,  8, 512, 512, 3, 1, 32}, {"grouped", 3, 16,  8, 1024, 1024, 3, 1, 32},
};
// clang-format on

static const nl_activation relu = {true, 0, INFINITY};
static const nl_kernels *kernels;
static long runs = 3, batch = 64;

static nl_tensor tensors[MOST_TENSORS];
static int tensor_count;

static void check(nl_status status) {
  if (status == NL_OK) return;
  fputs("bench_layers: out of memory\n", stderr);
  exit(1);
}

/* Filled by repeating a few random numbers, since drawing them all takes longer than the layer. */
static const nl_tensor *sample(nl_dtype dtype, nl_shape shape, nl_layout layout) {
  enum { DRAWS = 4099 };
  nl_tensor *t = &tensors[tensor_count++];
  check(nl_tensor_new(t, dtype, shape, layout, NULL));
  int64_t count = nl_tensor_count(t), bytes = (int64_t)nl_dtype_bytes(dtype);
  nl_tensor first = nl_tensor_dense_view(t, NL_SHAPE(nl_min(count, DRAWS)), NL_CONTIGUOUS);
  check(nl_reference_kernels()->random(&first, &(nl_distribution){.kind = NL_UNIFORM, .a = -1, .b = 1}));
  char *data = nl_tensor_data(t);
  for (int64_t i = DRAWS; i < count; i += DRAWS) memcpy(data + i * bytes, data, nl_min(DRAWS, count - i) * bytes);
  return t;
}

static const nl_tensor *sample_map(int channels, int height, int width) {
  return sample(NL_F32, NL_SHAPE(batch, channels, height, width), NL_CHANNELS_LAST);
}

static void release_samples(void) {
  while (tensor_count > 0) nl_tensor_release(&tensors[--tensor_count]);
}

/* One thread's own time is steadier than the clock on a busy machine. */
static double now(void) {
  struct timespec t;
  clock_gettime(nl_pool_threads() == 1 ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC, &t);
  return (double)t.tv_sec + (double)t.tv_nsec * 1e-9;
}

#define TIME(best, call)                                                                                               \
  for (long run = 0; run < runs; run++) {                                                                              \
    double start = now();                                                                                              \
    check(call);                                                                                                       \
    (best) = fmin(run > 0 ? (best) : INFINITY, now() - start);                                                         \
  }

static void time_layer(const layer *l, double totals[3]) {
  int pad = l->kernel / 2;
  nl_window window = {{l->kernel, l->kernel}, {l->stride, l->stride}, {pad, pad}, {1, 1}, l->groups, false};
  bool is_stem = l->channels == 3; /* it reads the images as they are, and nothing wants their gradient */
  nl_load x = {.map = sample_map(l->channels, l->height, l->width)};
  if (!is_stem) x = (nl_load){x.map, sample(NL_F32, NL_SHAPE(2, l->channels), NL_CONTIGUOUS), relu};
  nl_store y = {.map = sample_map(l->filters, l->height / l->stride, l->width / l->stride),
                .moments = sample(NL_F64, NL_SHAPE(2, l->filters), NL_CONTIGUOUS)};
  const nl_tensor *weight =
      sample(NL_F32, NL_SHAPE(l->filters, l->channels / l->groups, l->kernel, l->kernel), NL_CONTIGUOUS);

  nl_gate_grad dx = {.g = sample_map(l->channels, l->height, l->width),
                     .gate = x,
                     .x = x.map,
                     .sums = sample(NL_F64, NL_SHAPE(2, l->channels), NL_CONTIGUOUS),
                     .moments = sample(NL_F64, NL_SHAPE(2, l->channels), NL_CONTIGUOUS)};

  nl_normalize_grad dy = {.g = y.map};
  if (l->groups == 1 && (l->kernel == 1 || l->stride > 1))
    dy = (nl_normalize_grad){NULL, y.map, sample(NL_F32, y.map->shape, NL_CHANNELS_LAST),
                             sample(NL_F32, NL_SHAPE(4, l->filters), NL_CONTIGUOUS)};

  double seconds[3] = {0}, operations = 2.0 * (double)nl_tensor_count(y.map) * (double)weight->stride[0];
  TIME(seconds[0], kernels->conv(&y, &x, weight, &window))
  if (!is_stem) TIME(seconds[1], kernels->conv_grad_input(&dx, &dy, weight, &window))
  TIME(seconds[2], kernels->conv_grad_weight(weight, &dy, &x, &window))

  printf("%d of %3dx%-3d %4d>%-4d %dx%d/%d", l->repeats, l->height, l->width, l->channels, l->filters, l->kernel,
         l->kernel, l->stride);
  for (int pass = 0; pass < 3; pass++) {
    printf(" %8.2f %4.0f", seconds[pass] * 1e3, seconds[pass] > 0 ? operations / seconds[pass] * 1e-9 : 0);
    totals[pass] += l->repeats * seconds[pass];
  }
  putchar('\n');
  release_samples();
}

static void print_traffic(const char *name, double seconds, double maps, const nl_tensor *map) {
  printf("  %-15s %7.2f ms %5.1f GB/s\n", name, seconds * 1e3, maps * (double)map->storage->bytes / seconds * 1e-9);
}

/* The kernels between convolutions, which memory limits. */
static void time_passes(int channels, int height, int width) {
  const nl_tensor *x = sample_map(channels, height, width), *y = sample_map(channels, height, width);
  const nl_tensor *g = sample_map(channels, height, width), *other = sample_map(channels, height, width);
  const nl_tensor *pooled = sample_map(channels, height / 2, width / 2);
  const nl_tensor *taps = sample(NL_I32, pooled->shape, NL_CHANNELS_LAST);
  const nl_tensor *terms = sample(NL_F32, NL_SHAPE(4, channels), NL_CONTIGUOUS);
  const nl_tensor *moments = sample(NL_F64, NL_SHAPE(2, channels), NL_CONTIGUOUS);
  const nl_tensor *sums = sample(NL_F64, moments->shape, NL_CONTIGUOUS);
  nl_tensor affine = nl_tensor_narrow(terms, 0, 0, 2);
  nl_load normalized = {.map = x, .affine = &affine}, activated = {x, &affine, relu};
  nl_window window = {.kernel = {3, 3}, .stride = {2, 2}, .pad = {1, 1}, .dilation = {1, 1}};
  double seconds = 0;

  printf("%dx%d, %d channels\n", height, width, channels);
  TIME(seconds, kernels->moments(moments, x))
  print_traffic("moments", seconds, 1, x);
  TIME(seconds, kernels->combine(y, &normalized, &(nl_load){.map = other}, relu))
  print_traffic("combine", seconds, 3, x);
  TIME(seconds, kernels->gate_grad(&(nl_gate_grad){g, g, other, {.map = y, .activation = relu}, sums, x, moments}))
  print_traffic("gate_grad, sum", seconds, 5, x);
  TIME(seconds, kernels->gate_grad(&(nl_gate_grad){g, g, NULL, activated, sums, x, moments}))
  print_traffic("gate_grad", seconds, 3, x);
  TIME(seconds, kernels->normalize_grad(&(nl_normalize_grad){g, g, x, terms}))
  print_traffic("normalize_grad", seconds, 3, x);
  TIME(seconds, kernels->max_pool(pooled, taps, &activated, &window))
  print_traffic("max_pool", seconds, 1.5, x);
  TIME(seconds, kernels->max_pool_grad(g, pooled, taps, &window))
  print_traffic("max_pool_grad", seconds, 1.5, x);
  release_samples();
}

int main(int argc, char **argv) {
  const char *network = argc > 1 ? argv[1] : "resnet50";
  if (argc > 2) nl_pool_set_threads((int)strtol(argv[2], NULL, 10));
  if (argc > 4) runs = nl_max(1, strtol(argv[4], NULL, 10));
  if (argc > 5) batch = nl_max(1, strtol(argv[5], NULL, 10));
  nl_error err;
  if (nl_kernels_choose(argc > 3 ? argv[3] : NULL, &err) != NL_OK ||
      nl_conv_algorithm_choose(getenv("NNLUA_CONV"), &err) != NL_OK) {
    fprintf(stderr, "bench_layers: %s\n", err.text);
    return 1;
  }
  kernels = nl_kernels_for(&(nl_tensor){.dtype = NL_F32});
  if (strcmp(network, "passes") == 0) {
    time_passes(64, 128, 64);
    time_passes(2048, 16, 8);
    time_passes(256, 16, 8);
    return 0;
  }

  double totals[3] = {0};
  for (int i = 0; i < NL_COUNT_OF(layers); i++) {
    if (strcmp(layers[i].network, network) != 0) continue;
    if (totals[0] == 0) printf("%-28s %13s %13s %13s\n", "ms and GFLOP/s", "forward", "data grad", "weight grad");
    time_layer(&layers[i], totals);
  }
  if (totals[0] == 0) {
    fprintf(stderr,
            "bench_layers: no network is named '%s': use resnet50, resnet18, mobilenet, large, grouped or passes\n",
            network);
    return 1;
  }
  printf("%-28s %8.1f %13.1f %13.1f\n", "all layers", totals[0] * 1e3, totals[1] * 1e3, totals[2] * 1e3);
  return 0;
}
