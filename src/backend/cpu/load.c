#include "backend/cpu/load.h"

typedef enum { COPIES, ACTIVATES, NORMALIZES_GRADIENT } action;

/* A constant wherever the functions that take it are inlined. */
typedef struct {
  action act;
  nl_dtype type;
  nl_pairing pairing;
} form;

typedef struct {
  nl_loader loader;
  nl_grid from;
  float *to;
  int64_t pitch, per_row; /* in floats */
  int64_t first_channel, all_channels;
  nl_lookahead ahead;
} loading;

/* What one vector of channels needs. */
typedef struct {
  const void *map, *x;
  nl_vector_loader loader;
  nl_gradient_terms terms;
} lane_source;

NL_INLINE vec value_at(const lane_source *s, int64_t index, int64_t count, form f) {
  vec value = vec_read(s->map, index, count, f.type);
  if (f.act == NORMALIZES_GRADIENT)
    return nl_normalized_gradient(s->terms, value, vec_read(s->x, index, count, f.type));
  return f.act == ACTIVATES ? nl_vector_loaded(&s->loader, value) : value;
}

/* Up to a tile's width of channels along one row, whose terms stay in registers. */
NL_INLINE void load_strip(float *restrict to, int64_t at, loading *restrict l, int64_t first, int64_t width, form f) {
  lane_source sources[TILE_VECTORS] = {0};
  const void *x = f.act == NORMALIZES_GRADIENT ? nl_same_part(l->from, l->loader.data, l->loader.x).data : NULL;
  NL_EACH_VECTOR(v, width) {
    int64_t channel = l->first_channel + first + v * LANES, count = width - v * LANES;
    sources[v] = (lane_source){.map = l->from.data, .x = x};
    if (f.act == ACTIVATES) sources[v].loader = nl_vector_loader_of(&l->loader, channel, count);
    if (f.act == NORMALIZES_GRADIENT)
      sources[v].terms = nl_gradient_terms_of(l->loader.terms, l->all_channels, channel, count);
  }
  const int64_t step = l->from.stride[NL_COLUMNS], pitch = l->pitch, pixels = f.pairing == NL_PIXEL_PAIRS ? 2 : 1;
  const int64_t traffic = (f.act == NORMALIZES_GRADIENT ? 2 : 1) * pixels * width;
  nl_lookahead ahead = l->ahead;
  at += first;
  for (int64_t left = l->from.box.size[NL_COLUMNS]; left > 0; left -= pixels, at += pixels * step, to += pitch) {
    nl_fetch_in_turn(&ahead, left / pixels, traffic);
    NL_EACH_VECTOR(v, width) {
      int64_t c = v * LANES;
      vec value = value_at(&sources[v], at + c, width - c, f);
      if (f.pairing == NL_PIXEL_PAIRS)
        value = vec_pairs(value, left > 1 ? value_at(&sources[v], at + step + c, width - c, f) : vec_all(0));
      vec_write(to, first + c, value, LANES, f.pairing == NL_CHANNEL_PAIRS ? NL_BF16 : NL_F32);
    }
  }
  l->ahead.next = ahead.next;
}

NL_INLINE void load_pixels(loading *l, form f) {
  const int64_t *size = l->from.box.size, *stride = l->from.stride, width = l->from.channels;
  float *to = l->to;
  for (int64_t image = 0; image < size[NL_IMAGES]; image++)
    for (int64_t row = 0; row < size[NL_ROWS]; row++, to += l->per_row) {
      int64_t at = image * stride[NL_IMAGES] + row * stride[NL_ROWS], c = 0;
      for (; c + TILE_WIDTH <= width; c += TILE_WIDTH) load_strip(to, at, l, c, TILE_WIDTH, f);
      for (; TILE_VECTORS > 2 && c + 2 * LANES <= width; c += 2 * LANES) load_strip(to, at, l, c, 2 * LANES, f);
      for (; c < width; c += LANES) load_strip(to, at, l, c, nl_min(LANES, width - c), f);
    }
}

NL_INLINE void load_as(loading *l, nl_pairing pairing, nl_dtype type) {
  if (l->loader.terms)
    load_pixels(l, (form){NORMALIZES_GRADIENT, type, pairing});
  else if (l->loader.changes)
    load_pixels(l, (form){ACTIVATES, type, pairing});
  else
    load_pixels(l, (form){COPIES, type, pairing});
}

NL_APART void load_singly(loading *l) { NL_WITH_TYPE(l->from.type, load_as, l, NL_SINGLY); }

NL_APART void load_pairs(loading *l) {
  if (l->loader.pairing == NL_CHANNEL_PAIRS)
    load_as(l, NL_CHANNEL_PAIRS, NL_BF16);
  else
    load_as(l, NL_PIXEL_PAIRS, NL_BF16);
}

static nl_grid as_channel_pairs(nl_grid grid) {
  for (int axis = 0; axis < NL_AXES; axis++) grid.stride[axis] /= 2;
  grid.channels /= 2;
  grid.type = NL_F32;
  return grid;
}

/* Where pixels or rows follow one another on both sides, they are loaded as one. */
static void join_neighbours(loading *l) {
  int64_t *size = l->from.box.size;
  if (l->loader.pairing == NL_PIXEL_PAIRS) return;
  if (l->from.stride[NL_ROWS] == size[NL_COLUMNS] * l->from.stride[NL_COLUMNS]) {
    size[NL_COLUMNS] *= size[NL_ROWS];
    l->per_row *= size[NL_ROWS];
    size[NL_ROWS] = 1;
  }
  if (l->loader.pairing == NL_SINGLY && l->pitch % LANES != 0) {
    l->from.channels *= size[NL_COLUMNS];
    size[NL_COLUMNS] = 1;
  }
}

nl_grid nl_load_portion(float *buffer, nl_portion portion, bool copies, nl_lookahead *ahead) {
  nl_grid from = nl_portion_in_map(&portion);
  nl_pairing pairing = vec_has_bfloat() ? portion.loader->pairing : NL_SINGLY;
  bool is_as_it_is = !copies && !portion.loader->changes;
  if (is_as_it_is && from.type == NL_F32) return from;
  if (is_as_it_is && pairing == NL_CHANNEL_PAIRS && (uintptr_t)from.data % sizeof(float) == 0)
    return as_channel_pairs(from);

  int64_t channels = pairing == NL_CHANNEL_PAIRS ? from.channels / 2 : from.channels;
  bool stays_close = is_as_it_is && pairing == NL_SINGLY && from.stride[NL_COLUMNS] == channels && channels < LANES;
  nl_box box = portion.box;
  if (pairing == NL_PIXEL_PAIRS) box.size[NL_COLUMNS] = nl_ceil_div(box.size[NL_COLUMNS], 2);
  nl_grid loaded = nl_dense_grid(buffer, NL_F32, box, stays_close ? channels : nl_load_pitch(channels));
  loaded.channels = channels;

  loading l = {
      *portion.loader,       from,  buffer, loaded.stride[NL_COLUMNS], loaded.stride[NL_ROWS], portion.channels.start,
      portion.map->channels, *ahead};
  join_neighbours(&l);
  (pairing == NL_SINGLY ? load_singly : load_pairs)(&l);
  ahead->next = l.ahead.next;
  return loaded;
}
