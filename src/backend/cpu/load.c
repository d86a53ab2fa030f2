#include "backend/cpu/load.h"

enum { STRIP = 4 * LANES };

/* A constant wherever the functions that take it are inlined. */
typedef enum { COPIES, ACTIVATES, NORMALIZES_GRADIENT } action;

/* The loader is a copy, which the stores cannot alias. */
typedef struct {
  nl_loader loader;
  nl_grid from;
  int64_t pitch, first_channel, all_channels;
} loading;

/* Up to a strip of channels along one row, whose terms stay in registers. */
NL_INLINE void load_strip(float *to, const float *from, const loading *l, int64_t channel, int64_t width, action act) {
  nl_vector_loader loaders[STRIP / LANES] = {0};
  nl_gradient_terms terms[STRIP / LANES] = {0};
  NL_UNROLL for (int64_t c = 0; c < width; c += LANES) {
    if (act == ACTIVATES) loaders[c / LANES] = nl_vector_loader_of(&l->loader, channel + c, width - c);
    if (act == NORMALIZES_GRADIENT)
      terms[c / LANES] = nl_gradient_terms_of(l->loader.terms, l->all_channels, channel + c, width - c);
  }
  const float *x = act == NORMALIZES_GRADIENT ? l->loader.x + (from - l->loader.data) : from;
  int64_t step = l->from.stride[NL_COLUMNS];
  for (int64_t left = l->from.box.size[NL_COLUMNS]; left > 0; left--, from += step, x += step, to += l->pitch) {
    NL_UNROLL for (int64_t c = 0; c < width; c += LANES) {
      vec value =
          act == ACTIVATES ? nl_vector_loaded(&loaders[c / LANES], from + c, width - c) : vec_load(from + c, width - c);
      if (act == NORMALIZES_GRADIENT)
        value = nl_normalized_gradient(terms[c / LANES], value, vec_load(x + c, width - c));
      vec_store(to + c, value, LANES);
    }
  }
}

NL_INLINE void load_pixels(float *to, const loading *l, action act) {
  const int64_t *size = l->from.box.size, *stride = l->from.stride, width = l->from.channels;
  for (int64_t image = 0; image < size[NL_IMAGES]; image++)
    for (int64_t row = 0; row < size[NL_ROWS]; row++, to += size[NL_COLUMNS] * l->pitch) {
      const float *from = l->from.data + image * stride[NL_IMAGES] + row * stride[NL_ROWS];
      int64_t c = 0;
      for (; c + STRIP <= width; c += STRIP) load_strip(to + c, from + c, l, l->first_channel + c, STRIP, act);
      for (; c + STRIP / 2 <= width; c += STRIP / 2)
        load_strip(to + c, from + c, l, l->first_channel + c, STRIP / 2, act);
      for (; c < width; c += LANES)
        load_strip(to + c, from + c, l, l->first_channel + c, nl_min(LANES, width - c), act);
    }
}

nl_grid nl_load_into(float *buffer, const nl_loader *loader, const nl_grid *map, const nl_box *box, nl_range channels) {
  const loading l = {*loader, nl_grid_part(map, box, channels), nl_load_pitch(channels.end - channels.start),
                     channels.start, map->channels};
  if (loader->terms)
    load_pixels(buffer, &l, NORMALIZES_GRADIENT);
  else if (loader->changes)
    load_pixels(buffer, &l, ACTIVATES);
  else
    load_pixels(buffer, &l, COPIES);
  nl_grid loaded = nl_dense_grid(buffer, *box, l.pitch);
  loaded.channels = l.from.channels;
  return loaded;
}
