/* Times the three passes of convolutions, with the work that a training step fuses into them.
 *
 * GFLOP/s count the direct method's multiplications, those on padding too, so a layer can exceed the peak. */
#include "backend/kernels.h"
#include "base/arith.h"
#include "base/pool.h"
#include "layer.h"
#include "peak.h"
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char usage[] =
    "usage: bench_layers [OPTIONS] LAYER...   as `nnlua bench/convolutions.lua MODEL` lists them\n"
    "       bench_layers [OPTIONS] passes     the kernels between convolutions\n"
    "  --threads N, --kernels NAME   by default every core, and NNLUA_ISA or the widest set\n"
    "  --runs N                      print the best of N, 3 by default, after one to warm up\n"
    "  --batch N                     in place of each layer's own\n"
    "  --amp bf16|fp16               the type of the maps\n"
    "  --plain                       leave every stage out\n"
    "  --json                        an object for each layer, or for the peak if there is none\n";

enum { MOST_TENSORS = 16, PASSES_BATCH = 64 };

static const nl_activation relu = {true, 0, INFINITY};
static const nl_kernels *kernels;
static long runs = 3, batch;
static bool is_plain, is_json;
static nl_dtype map_type = NL_F32;

static _Noreturn void fail(const char *problem) {
  fprintf(stderr, "bench_layers: %s\n", problem);
  exit(1);
}

static nl_tensor tensors[MOST_TENSORS];
static int tensor_count;

static void check(nl_status status) {
  if (status != NL_OK) fail("out of memory");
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
  return sample(map_type, NL_SHAPE(batch ? batch : PASSES_BATCH, channels, height, width), NL_CHANNELS_LAST);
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
  for (long run = -1; run < runs; run++) {                                                                             \
    double start = now();                                                                                              \
    check(call);                                                                                                       \
    (best) = fmin(run > 0 ? (best) : INFINITY, now() - start);                                                         \
  }

static void run_peak_loop(void *operations, int64_t index, int thread) {
  enum { ROUNDS = 500000 };
  (void)thread;
  peak_loop *loop = peak_loop_baseline;
#ifdef __x86_64__
  if (kernels == nl_cpu_kernels(NL_ISA_AVX2)) loop = peak_loop_avx2;
  if (kernels == nl_cpu_kernels(NL_ISA_AVX512)) loop = peak_loop_avx512;
#endif
  double done = loop(ROUNDS);
  if (index == 0) *(double *)operations = done;
}

/* Operations a second on all the threads, at the best of many short tries. */
static double measure_peak(void) {
  enum { TRIES = 40 };
  double best = INFINITY, operations = 0;
  for (int i = 0; i < TRIES; i++) {
    double start = now();
    nl_parallel_for(nl_pool_threads(), run_peak_loop, &operations);
    best = fmin(best, now() - start);
  }
  return operations * nl_pool_threads() / best;
}

static const nl_tensor *per_channel(bool is_wanted, nl_dtype dtype, int rows, nl_shape map) {
  return is_wanted ? sample(dtype, rows > 1 ? NL_SHAPE(rows, map.size[1]) : NL_SHAPE(map.size[1]), NL_CONTIGUOUS)
                   : NULL;
}

static const nl_tensor *map_if(bool is_wanted, nl_shape shape) {
  return is_wanted ? sample(map_type, shape, NL_CHANNELS_LAST) : NULL;
}

static double time_pass(const layer *l, int pass, int stages) {
  const nl_tensor *weight = sample(NL_F32, l->weight, NL_CONTIGUOUS), *output = map_if(true, l->output);
  nl_load x = {map_if(pass != DATA_GRADIENT || stages & (GATE | NORMALIZE | BOTH), l->input),
               per_channel(stages & NORMALIZE, NL_F32, 2, l->input),
               stages & (ACTIVATE | GATE) ? relu : (nl_activation){0}};
  nl_normalize_grad dy = {
      .g = output, .x = map_if(stages & TERMS, l->output), .terms = per_channel(stages & TERMS, NL_F32, 4, l->output)};
  double seconds = 0;
  if (pass == FORWARD) {
    nl_store y = {.map = output,
                  .bias = per_channel(stages & BIAS, NL_F32, 1, l->output),
                  .affine = per_channel(stages & FOLD, NL_F32, 2, l->output),
                  .addend = stages & ADD ? output : NULL,
                  .activation = stages & CLAMP ? relu : (nl_activation){0},
                  .moments = per_channel(stages & MOMENTS, NL_F64, 2, l->output)};
    TIME(seconds, (nl_tensor_changed(weight), kernels->conv(&y, &x, weight, &l->window))) /* as by an update */
  } else if (pass == DATA_GRADIENT || stages & BOTH) {
    nl_gate_grad dx = {.g = map_if(true, l->input),
                       .gate = stages & GATE ? x : (nl_load){0},
                       .sums = per_channel(stages & SUMS, NL_F64, 2, l->input),
                       .moments = per_channel(stages & SUMS, NL_F64, 2, l->input)};
    if (stages & ADD) dx.dy_other = dx.g;
    if (stages & SUMS) dx.x = stages & NORMALIZE ? x.map : map_if(true, l->input);
    const nl_tensor *dweight = stages & BOTH ? sample(NL_F32, l->weight, NL_CONTIGUOUS) : NULL;
    TIME(seconds, dweight ? kernels->conv_grads(&dx, dweight, &dy, &x, weight, &l->window)
                          : kernels->conv_grad_input(&dx, &dy, weight, &l->window))
    if (dweight) seconds /= 2;
  } else {
    TIME(seconds, kernels->conv_grad_weight(weight, &dy, &x, &l->window))
  }
  release_samples();
  return seconds;
}

/* Of all the calls of one pass. */
typedef struct {
  int calls;
  double seconds, operations;
} cost;

static void add_cost(cost *sum, cost part) {
  *sum = (cost){sum->calls + part.calls, sum->seconds + part.seconds, sum->operations + part.operations};
}

static void time_layer(const layer *l, cost costs[PASSES]) {
  double operations = 2.0 * (double)nl_shape_count(l->output) * (double)nl_shape_count(l->weight) / l->weight.size[0];
  for (const layer_use *use = l->uses; use < l->uses + l->use_count; use++) {
    double seconds = time_pass(l, use->pass, is_plain ? 0 : use->stages);
    add_cost(&costs[use->pass], (cost){use->count, use->count * seconds, use->count * operations});
  }
}

static void write_label(char *label, size_t room, const layer *l) {
  const nl_window *w = &l->window;
  int length = snprintf(label, room, "%s>%d %dx%d/%d", nl_shape_text(l->input).text, (int)l->weight.size[0],
                        w->kernel[0], w->kernel[1], w->stride[0]);
  if (w->groups > 1) length += snprintf(label + length, room - length, " g%d", w->groups);
  if (w->dilation[0] > 1) snprintf(label + length, room - length, " d%d", w->dilation[0]);
}

static void print_json(const char *label, const layer *l, const cost costs[PASSES]) {
  const nl_window *w = &l->window;
  printf("{\"label\": \"%s\", \"input\": \"%s\", \"weight\": \"%s\", \"groups\": %d, ", label,
         nl_shape_text(l->input).text, nl_shape_text(l->weight).text, w->groups);
  printf("\"stride\": [%d, %d], \"pad\": [%d, %d], \"dilation\": [%d, %d], \"passes\": [", w->stride[0], w->stride[1],
         w->pad[0], w->pad[1], w->dilation[0], w->dilation[1]);
  for (int pass = 0; pass < PASSES; pass++)
    printf("{\"calls\": %d, \"seconds\": %g, \"operations\": %g}%s", costs[pass].calls, costs[pass].seconds,
           costs[pass].operations, pass + 1 < PASSES ? ", " : "]}\n");
}

static void print_row(const char *label, const cost costs[PASSES], double peak) {
  printf("%-36s", label);
  for (const cost *c = costs; c < costs + PASSES; c++) {
    double rate = c->calls > 0 ? c->operations / c->seconds : 0;
    printf(" | %3d %9.2f %5.0f %4.0f%%", c->calls, c->seconds * 1e3, rate * 1e-9, 100 * rate / peak);
  }
  putchar('\n');
  fflush(stdout);
}

static layer read_layer(const char *word) {
  layer l;
  nl_error err;
  if (layer_parse(&l, word, &err) != NL_OK) fail(err.text);
  if (batch > 0) l.input.size[0] = l.output.size[0] = batch;
  return l;
}

static void time_layers(char **words, int count) {
  for (int i = 0; i < count; i++) read_layer(words[i]); /* a mistake is reported before any waiting */
  double peak = is_json && count > 0 ? 0 : measure_peak();
  if (is_json && count == 0) printf("{\"peak\": %g, \"kernels\": \"%s\"}\n", peak, kernels->name);
  if (!is_json) {
    printf("%s kernels, %d threads, peak %.0f GFLOP/s\n", kernels->name, nl_pool_threads(), peak * 1e-9);
    printf("%-36s | %-25s | %-25s | %s\n", "calls, their ms, GFLOP/s, of peak", "forward", "data gradient",
           "weight gradient");
  }
  cost totals[PASSES] = {0};
  for (int i = 0; i < count; i++) {
    layer l = read_layer(words[i]);
    cost costs[PASSES] = {0};
    char label[128];
    write_label(label, sizeof label, &l);
    time_layer(&l, costs);
    for (int pass = 0; pass < PASSES; pass++) add_cost(&totals[pass], costs[pass]);
    if (is_json)
      print_json(label, &l, costs);
    else
      print_row(label, costs, peak);
  }
  if (!is_json && count > 1) print_row("all layers", totals, peak);
}

static void print_traffic(const char *name, double seconds, double maps, const nl_tensor *map) {
  printf("  %-15s %7.2f ms %5.1f GB/s\n", name, seconds * 1e3, maps * (double)map->storage->bytes / seconds * 1e-9);
}

/* The kernels between convolutions, which memory limits. */
static void time_passes(int channels, int height, int width) {
  const nl_tensor *x = sample_map(channels, height, width), *y = sample_map(channels, height, width);
  const nl_tensor *g = sample_map(channels, height, width), *other = sample_map(channels, height, width);
  const nl_tensor *pooled = sample_map(channels, height / 2, width / 2);
  const nl_tensor *taps = sample(NL_U8, pooled->shape, NL_CHANNELS_LAST);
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

static long count_option(void) {
  char *end;
  long count = strtol(optarg, &end, 10);
  if (*end || count < 1 || count > INT16_MAX) fail("--threads, --runs and --batch take a number from 1 to 32767");
  return count;
}

static nl_dtype type_option(void) {
  if (strcmp(optarg, "bf16") != 0 && strcmp(optarg, "fp16") != 0) fail("--amp takes bf16 or fp16");
  return optarg[0] == 'b' ? NL_BF16 : NL_F16;
}

static void read_options(int argc, char **argv) {
  static const struct option options[] = {{"threads", required_argument, NULL, 't'},
                                          {"kernels", required_argument, NULL, 'k'},
                                          {"runs", required_argument, NULL, 'r'},
                                          {"batch", required_argument, NULL, 'b'},
                                          {"plain", no_argument, NULL, 'p'},
                                          {"json", no_argument, NULL, 'j'},
                                          {"amp", required_argument, NULL, 'a'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
  const char *set = getenv("NNLUA_ISA");
  for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
    if (option == 't') nl_pool_set_threads((int)count_option());
    if (option == 'k') set = optarg;
    if (option == 'r') runs = count_option();
    if (option == 'b') batch = count_option();
    if (option == 'a') map_type = type_option();
    if (option == 'p') is_plain = true;
    if (option == 'j') is_json = true;
    if (option == 'h' || option == '?') {
      fprintf(option == 'h' ? stdout : stderr, "%s%s", usage, layer_syntax);
      exit(option != 'h');
    }
  }
  nl_error err;
  if (nl_kernels_choose(set, &err) != NL_OK || nl_conv_algorithm_choose(getenv("NNLUA_CONV"), &err) != NL_OK)
    fail(err.text);
  kernels = nl_kernels_for(&(nl_tensor){.dtype = NL_F32});
}

int main(int argc, char **argv) {
  read_options(argc, argv);
  if (argc - optind == 1 && strcmp(argv[optind], "passes") == 0) {
    time_passes(64, 128, 64);
    time_passes(2048, 16, 8);
    time_passes(256, 16, 8);
  } else {
    time_layers(argv + optind, argc - optind);
  }
  return 0;
}
