/* maps.h: the arguments of kernels on feature maps.
 *
 * A map is a dense channels-last [N,C,H,W] tensor that is not empty. The maps of one call share a floating type.
 * Weights, their gradients, bias, affine and terms have its wide type (nl_dtype_wide), and statistics are double.
 * Vectors and statistics are contiguous.
 *
 * Arithmetic is in the wide type, and a result is rounded to 16 bits once, when it is stored. Fusing only ever skips
 * such roundings, so "the same bits" below holds for float and double alone, and statistics and sums may be those of
 * the values before rounding. */
#ifndef NL_MAPS_H
#define NL_MAPS_H
#include "tensor/tensor.h"

/* If `on`, clamps to [low, high] and passes NaN on. ReLU is {true, 0, INFINITY}; zeroed, it does nothing. */
typedef struct {
  bool on;
  double low, high;
} nl_activation;

/* The load stage, which says how a kernel sees its input: activation(x * scale + shift). Padding comes after. */
typedef struct {
  const nl_tensor *map;
  const nl_tensor *affine; /* [2,C]: scale and shift; or NULL */
  nl_activation activation;
} nl_load;

/* The store stage, which says what becomes of a kernel's results, with the bits that `combine` after it would give:
 *   map = activation((result + bias) * scale + shift + addend) */
typedef struct {
  const nl_tensor *map;
  const nl_tensor *bias; /* [C] or NULL */
  nl_activation activation;
  const nl_tensor *moments; /* double [2,C]: receives the mean and biased variance of each stored channel; or NULL */
  const nl_tensor *affine;  /* as in nl_load */
  const nl_tensor *addend;  /* a map, which may be `map` itself; or NULL */
} nl_store;

/* A sliding window; index 0 is height and 1 is width. The output's size comes with the output, and its last windows
 * may overhang the padding, which is how pooling rounds up. Every pooling window holds an element of the input. */
typedef struct {
  int kernel[2], stride[2], pad[2], dilation[2]; /* pooling has a dilation of 1 */
  int groups;                                    /* convolution only */
  bool count_padding;                            /* average pooling only: padding, but not overhang, divides */
} nl_window;

/* g = dy + dy_other, zeroed wherever the gate's activation is at or beyond one of its bounds; and g's sums for the
 * normalisation that precedes the activation. It is also the store stage of a data gradient, whose results are dy. */
typedef struct {
  const nl_tensor *g;        /* may be dy or dy_other; NULL if only the sums are wanted */
  const nl_tensor *dy;       /* NULL in a store stage */
  const nl_tensor *dy_other; /* or NULL */
  nl_load gate;              /* the activation's input or output; its map is NULL if there was none */

  const nl_tensor *sums;    /* double [2,C]: receives the sums of g and of g * (x - mean); or NULL */
  const nl_tensor *x;       /* the normalisation's input, which may be the gate's map; only with sums */
  const nl_tensor *moments; /* double [2,C], whose first row is the mean; only with sums */
} nl_gate_grad;

/* dx = g * a + (x - mean) * b + c. It is also the load stage through which convolution's gradients see that of their
 * output. There dx is NULL, and so are x and the terms if g is read as it is. */
typedef struct {
  const nl_tensor *dx; /* may be g */
  const nl_tensor *g, *x;
  const nl_tensor *terms; /* [4,C]: a, b, c and mean */
} nl_normalize_grad;

#endif
