#include "nn/layers.h"

#include <inttypes.h>

nl_node *nl_linear(nl_record *r, nl_node *x, nl_node *weight, nl_node *bias) {
  if (weight->shape.rank != 2 || weight->shape.size[1] == 0)
    return nl_reject(r, "a weight of size %s makes no linear layer", nl_shape_text(weight->shape).text);
  int64_t features = weight->shape.size[1];
  nl_shape shape = x->shape;
  if (shape.rank == 0 || shape.size[shape.rank - 1] != features)
    return nl_reject(r, "expected %" PRId64 " input features, but got size %s", features, nl_shape_text(shape).text);
  shape.size[shape.rank - 1] = weight->shape.size[0];
  nl_node *rows = nl_reshape(r, x, NL_SHAPE(nl_shape_count(x->shape) / features, features));
  nl_node *y = nl_matmul(r, rows, nl_transpose(r, weight, 0, 1));
  return nl_reshape(r, bias ? nl_add(r, y, bias) : y, shape);
}

nl_node *nl_batch_norm(nl_pass *pass, nl_node *x, const nl_batch_norm_options *o) {
  nl_record *r = &pass->record;
  if (x->shape.rank < 2 || nl_shape_count(x->shape) == 0)
    return nl_reject(r, "expected a batch, NxC or more, but got size %s", nl_shape_text(x->shape).text);
  int64_t samples = x->shape.size[0], channels = x->shape.size[1], values = nl_shape_count(x->shape) / channels;
  bool from_batch = o->training || !o->running.mean;
  double all_values = (double)values * (o->share.exchange.sum ? (double)o->share.total / (double)o->share.held : 1);
  if (from_batch && all_values <= 1)
    return nl_reject(r, "batch statistics need more than one value for each channel, but the input has size %s",
                     nl_shape_text(x->shape).text);
  if (o->running.mean && !nl_shape_equal(o->running.mean->shape, NL_SHAPE(channels)))
    return nl_reject(r, "expected %" PRId64 " channels, but got size %s", nl_tensor_count(o->running.mean),
                     nl_shape_text(x->shape).text);

  nl_node *map = x->shape.rank == 4 ? x : nl_reshape(r, x, NL_SHAPE(samples, channels, values / samples, 1));
  nl_node *moments = from_batch ? nl_moments(r, map) : nl_running_moments(r, &o->running);
  if (from_batch && o->share.exchange.sum) moments = nl_moments_over_ranks(r, moments, o->share.exchange);
  nl_node *y =
      nl_normalize(r, map, moments, o->weight, o->bias, (nl_norm_settings){o->eps, from_batch, o->share.exchange});
  if (o->training && o->running.mean)
    nl_nodes_add(r, &pass->effects, nl_track_moments(r, moments, &o->running, all_values, o->momentum));
  return nl_reshape(r, y, x->shape);
}

static nl_node *for_each_sample(nl_record *r, nl_node *vector, int64_t samples, int64_t channels) {
  return vector ? nl_reshape(r, nl_expand(r, vector, NL_SHAPE(samples, channels)), NL_SHAPE(samples * channels)) : NULL;
}

/* Batch normalisation, with the pixels as the batch and every sample's channels side by side. */
nl_node *nl_instance_norm(nl_record *r, nl_node *x, nl_node *weight, nl_node *bias, double eps) {
  static const int swap[4] = {2, 3, 0, 1};
  const int64_t *size = x->shape.size;
  if (x->shape.rank != 4 || size[2] * size[3] < 2)
    return nl_reject(r, "expected NxCxHxW with more than one pixel, but got size %s", nl_shape_text(x->shape).text);
  nl_node *pixels_first = nl_permute(r, x, swap);
  nl_node *map = nl_reshape(r, pixels_first, NL_SHAPE(size[2] * size[3], size[0] * size[1], 1, 1));
  weight = for_each_sample(r, weight, size[0], size[1]);
  bias = for_each_sample(r, bias, size[0], size[1]);
  nl_node *y =
      nl_normalize(r, map, nl_moments(r, map), weight, bias, (nl_norm_settings){.eps = eps, .from_batch = true});
  return nl_permute(r, nl_reshape(r, y, pixels_first->shape), swap);
}
