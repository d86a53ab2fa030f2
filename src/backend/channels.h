/* channels.h: normalisation's arithmetic on vectors with one number per channel. It is too little to have a vector
 * form, so it is done in double for every type. Vectors have any type and stride; matrices are contiguous. */
#ifndef NL_CHANNELS_H
#define NL_CHANNELS_H
#include "tensor/tensor.h"

typedef struct {
  nl_tensor mean, variance;
  double eps;
  const nl_tensor *weight, *bias; /* NULL for 1 and 0 */
} nl_channel_norm;

/* [2,C]: the scale and shift that normalise a map. */
void nl_channel_affine(const nl_tensor *affine, const nl_channel_norm *norm);

/* `sums` is double [2,C], as nl_gate_grad gathers them. */
void nl_channel_weight_gradient(const nl_tensor *gradient, const nl_channel_norm *norm, const nl_tensor *sums);
/* [4,C], for nl_normalize_grad. `share` is 1 over the values in a channel. Without sums the moments are constants. */
void nl_channel_gradient_terms(const nl_tensor *terms, const nl_channel_norm *norm, const nl_tensor *sums,
                               double share);

/* In place: running = (1 - momentum) * running + momentum * factor * batch. */
void nl_channel_move_towards(const nl_tensor *running, const nl_tensor *batch, double factor, double momentum);

#endif
