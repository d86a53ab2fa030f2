/* layer.h: a convolution and the work fused into its passes, as a word of bench_layers' command line gives them. */
#ifndef BENCH_LAYER_H
#define BENCH_LAYER_H
#include "backend/maps.h"

enum { FORWARD, DATA_GRADIENT, WEIGHT_GRADIENT, PASSES };

enum {
  NORMALIZE = 1 << 0, /* the input's load stage, and the gate that goes back through it */
  ACTIVATE = 1 << 1,
  BIAS = 1 << 2, /* the output's store stage */
  FOLD = 1 << 3,
  ADD = 1 << 4, /* in the data gradient's too */
  CLAMP = 1 << 5,
  MOMENTS = 1 << 6,
  TERMS = 1 << 7, /* the load stage of the output's gradient */
  GATE = 1 << 8,  /* the data gradient's store stage */
  SUMS = 1 << 9,
  BOTH = 1 << 10, /* gradients come from one pass, of whose time each is given half */
};

enum { MOST_USES = 24 };

typedef struct {
  int pass, count, stages;
} layer_use;

typedef struct {
  nl_shape input, weight, output;
  nl_window window;
  layer_use uses[MOST_USES];
  int use_count;
} layer;

extern const char layer_syntax[];

nl_status layer_parse(layer *l, const char *word, nl_error *err);

#endif
