#include "backend/cpu/load.h"

/* A constant wherever the functions that take it are inlined. */
typedef enum { COPIES, ACTIVATES, NORMALIZES_GRADIENT } action;

typedef struct {
  nl_loader loader;
  nl_grid from;
  float *to;
  int64_t pitch, first_channel, all_channels;
  nl_lookahead ahead;
} loading;

/* Up to a tile's width of channels along one row, whose terms stay in registers. */
NL_INLINE void load_strip(float *restrict to, const float *from, loading *restrict l, int64_t channel, int64_t width,
                          action act) {
  nl_vector_loader loaders[TILE_VECTORS] = {0};
  nl_gradient_terms terms[TILE_VECTORS] = {0};
  NL_EACH_VECTOR(v, width) {
    int64_t c = v * LANES;
    if (act == ACTIVATES) loaders[v] = nl_vector_loader_of(&l->loader, channel + c, width - c);
    if (act == NORMALIZES_GRADIENT)
      terms[v] = nl_gradient_terms_of(l->loader.terms, l->all_channels, channel + c, width - c);
  }
  const float *x = act == NORMALIZES_GRADIENT ? l->loader.x + (from - l->loader.data) : from;
  const int64_t step = l->from.stride[NL_COLUMNS], pitch = l->pitch;
  nl_lookahead ahead = l->ahead;
  for (int64_t left = l->from.box.size[NL_COLUMNS]; left > 0; left--, from += step, x += step, to += pitch) {
    nl_fetch_in_turn(&ahead, left, act == NORMALIZES_GRADIENT ? 2 * width : width);
    NL_EACH_VECTOR(v, width) {
      int64_t c = v * LANES;
      vec value = act == ACTIVATES ? nl_vector_loaded(&loaders[v], from + c, width - c) : vec_load(from + c, width - c);
      if (act == NORMALIZES_GRADIENT) value = nl_normalized_gradient(terms[v], value, vec_load(x + c, width - c));
      vec_store(to + c, value, LANES);
    }
  }
  l->ahead.next = ahead.next;
}

NL_INLINE void load_pixels(loading *l, action act) {
  const int64_t *size = l->from.box.size, *stride = l->from.stride, width = l->from.channels;
  float *to = l->to;
  for (int64_t image = 0; image < size[NL_IMAGES]; image++)
    for (int64_t row = 0; row < size[NL_ROWS]; row++, to += size[NL_COLUMNS] * l->pitch) {
      const float *from = l->from.data + image * stride[NL_IMAGES] + row * stride[NL_ROWS];
      int64_t c = 0;
      for (; c + TILE_WIDTH <= width; c += TILE_WIDTH)
        load_strip(to + c, from + c, l, l->first_channel + c, TILE_WIDTH, act);
      for (; TILE_VECTORS > 2 && c + 2 * LANES <= width; c += 2 * LANES)
        load_strip(to + c, from + c, l, l->first_channel + c, 2 * LANES, act);
      for (; c < width; c += LANES)
        load_strip(to + c, from + c, l, l->first_channel + c, nl_min(LANES, width - c), act);
    }
}

nl_grid nl_load_portion(float *buffer, nl_portion portion, bool copies, nl_lookahead *ahead) {
  nl_grid from = nl_portion_in_map(&portion);
  if (!copies && !portion.loader->changes) return from;
  loading l = {*portion.loader,       from,  buffer, nl_load_pitch(from.channels), portion.channels.start,
               portion.map->channels, *ahead};
  /* Rows that follow one another in the map are one. */
  int64_t *size = l.from.box.size;
  if (from.stride[NL_ROWS] == size[NL_COLUMNS] * from.stride[NL_COLUMNS]) {
    size[NL_COLUMNS] *= size[NL_ROWS];
    size[NL_ROWS] = 1;
  }
  if (l.loader.terms)
    load_pixels(&l, NORMALIZES_GRADIENT);
  else if (l.loader.changes)
    load_pixels(&l, ACTIVATES);
  else
    load_pixels(&l, COPIES);
  ahead->next = l.ahead.next;
  nl_grid loaded = nl_dense_grid(buffer, portion.box, l.pitch);
  loaded.channels = from.channels;
  return loaded;
}
