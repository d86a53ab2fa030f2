/* load.h: the load stage. Every kernel sees its input through it, so all of them see the same bits. */
#ifndef NL_LOAD_H
#define NL_LOAD_H
#include "backend/cpu/lookahead.h"
#include <math.h>

typedef struct {
  float low, high;
} nl_bounds;

static inline nl_bounds nl_bounds_of(nl_activation activation) {
  return activation.on ? (nl_bounds){(float)activation.low, (float)activation.high} : (nl_bounds){-INFINITY, INFINITY};
}

NL_INLINE vec nl_clamped(vec x, nl_bounds bounds) {
  return vec_at_most(vec_at_least(x, vec_all(bounds.low)), vec_all(bounds.high));
}

/* For the dot-product instruction, two bfloat16s take the place of a float: neighbouring channels, or the same channel
 * of neighbouring pixels in a row. */
typedef enum { NL_SINGLY, NL_CHANNEL_PAIRS, NL_PIXEL_PAIRS } nl_pairing;

typedef struct {
  const void *data; /* NULL if there is no map */
  nl_dtype type;
  const float *scale, *shift; /* or NULL */
  nl_bounds bounds;
  bool changes; /* anything */

  /* Only nl_load_portion heeds these. */
  const void *x; /* of nl_normalize_grad, or NULL */
  const float *terms;
  nl_pairing pairing;
} nl_loader;

/* `load` may be NULL. */
static inline nl_loader nl_loader_of(const nl_load *load) {
  if (!load) return (nl_loader){.bounds = nl_bounds_of((nl_activation){0})};
  const float *affine = nl_floats(load->affine);
  return (nl_loader){.data = nl_elements(load->map),
                     .type = load->map ? load->map->dtype : NL_F32,
                     .scale = affine,
                     .shift = affine ? affine + load->affine->shape.size[1] : NULL,
                     .bounds = nl_bounds_of(load->activation),
                     .changes = affine || load->activation.on};
}

static inline nl_loader nl_gradient_loader_of(const nl_normalize_grad *load) {
  return (nl_loader){.data = nl_elements(load->g),
                     .type = load->g->dtype,
                     .changes = load->terms,
                     .x = nl_elements(load->x),
                     .terms = nl_floats(load->terms)};
}

/* The terms of normalisation's gradient, for one vector of channels. */
typedef struct {
  vec a, b, c, mean;
} nl_gradient_terms;

NL_INLINE nl_gradient_terms nl_gradient_terms_of(const float *terms, int64_t channels, int64_t channel, int64_t count) {
  const float *a = terms + channel;
  return (nl_gradient_terms){vec_load(a, count), vec_load(a + channels, count), vec_load(a + 2 * channels, count),
                             vec_load(a + 3 * channels, count)};
}

NL_INLINE vec nl_normalized_gradient(nl_gradient_terms t, vec g, vec x) {
  return vec_fma(g, t.a, vec_fma(x - t.mean, t.b, t.c));
}

/* The vector at `index` of the map, which holds `count` channels from `channel` on. */
NL_INLINE vec nl_loaded(const nl_loader *loader, int64_t index, int64_t channel, int64_t count, nl_dtype type) {
  vec x = vec_read(loader->data, index, count, type);
  if (loader->scale) x = vec_fma(x, vec_load(loader->scale + channel, count), vec_load(loader->shift + channel, count));
  return nl_clamped(x, loader->bounds);
}

/* The same for many pixels of one vector of channels, whose terms then stay in registers. */
typedef struct {
  vec scale, shift;
  nl_bounds bounds;
  bool changes;
} nl_vector_loader;

/* `loader` is NULL, as a constant, where it is known to change nothing. */
NL_INLINE nl_vector_loader nl_vector_loader_of(const nl_loader *loader, int64_t channel, int64_t count) {
  if (!loader) return (nl_vector_loader){.changes = false};
  if (!loader->scale) return (nl_vector_loader){vec_all(1), vec_all(0), loader->bounds, true};
  return (nl_vector_loader){vec_load(loader->scale + channel, count), vec_load(loader->shift + channel, count),
                            loader->bounds, true};
}

NL_INLINE vec nl_vector_loaded(const nl_vector_loader *loader, vec x) {
  return loader->changes ? nl_clamped(vec_fma(x, loader->scale, loader->shift), loader->bounds) : x;
}

/* The floats between the pixels of a loaded box: whole vectors, and not a multiple of the caches' set size. */
static inline int64_t nl_load_pitch(int64_t channels) {
  enum { LINE = 16, CROWDED = 8 * LINE };
  return channels % CROWDED == 0 ? channels + LINE : nl_round_up(channels, LANES);
}

/* Some channels of a box of a map. */
typedef struct {
  const nl_loader *loader;
  const nl_grid *map; /* which need only have the shape of the loader's */
  nl_box box;
  nl_range channels;
} nl_portion;

static inline nl_grid nl_portion_in_map(const nl_portion *portion) {
  return nl_same_part(nl_grid_part(portion->map, &portion->box, portion->channels), portion->map->data,
                      portion->loader->data);
}

/* All that loading it reads. */
static inline void nl_lookahead_add_load(nl_lookahead *ahead, nl_portion portion) {
  nl_grid part = nl_portion_in_map(&portion);
  nl_lookahead_add(ahead, part);
  if (portion.loader->x) nl_lookahead_add(ahead, nl_same_part(part, portion.loader->data, portion.loader->x));
}

/* Gives it as floats, or pairs in their places: in `buffer`, at nl_load_pitch, where spare lanes hold finite numbers.
 * But if the load stage changes nothing and `copies` is false, they may be the map's own, or as close as the map's. */
nl_grid nl_load_portion(float *buffer, nl_portion portion, bool copies, nl_lookahead *ahead)
    NL_PER_ISA(nl_load_portion);

#endif
