#include "backend/cpu/load.h"

enum { STRIP = 4 * LANES };

/* Up to a strip of channels along one row. */
NL_INLINE void load_strip(float *to, int64_t pitch, const float *from, const nl_grid *grid, const nl_loader *loader,
                          int64_t channel, int64_t width) {
  nl_vector_loader own[STRIP / LANES] = {0};
  NL_UNROLL for (int64_t c = 0; c < width; c += LANES) own[c / LANES] =
      nl_vector_loader_of(loader, channel + c, width - c);
  int64_t step = grid->stride[NL_COLUMNS];
  for (int64_t left = grid->box.size[NL_COLUMNS]; left > 0; left--, from += step, to += pitch) {
    NL_UNROLL for (int64_t c = 0; c < width; c += LANES)
        vec_store(to + c, nl_vector_loaded(&own[c / LANES], from + c, width - c), LANES);
  }
}

/* Inlined with `loader` either NULL or a local, which the stores cannot alias. */
NL_INLINE void load_pixels(float *to, nl_grid from, const nl_loader *loader, int64_t channel) {
  int64_t pitch = nl_load_pitch(from.channels);
  for (int64_t image = 0; image < from.box.size[NL_IMAGES]; image++)
    for (int64_t row = 0; row < from.box.size[NL_ROWS]; row++, to += from.box.size[NL_COLUMNS] * pitch) {
      const float *first = from.data + image * from.stride[NL_IMAGES] + row * from.stride[NL_ROWS];
      int64_t c = 0;
      for (; c + STRIP <= from.channels; c += STRIP)
        load_strip(to + c, pitch, first + c, &from, loader, channel + c, STRIP);
      for (; c + 2 * LANES <= from.channels; c += 2 * LANES)
        load_strip(to + c, pitch, first + c, &from, loader, channel + c, 2 * LANES);
      for (; c < from.channels; c += LANES)
        load_strip(to + c, pitch, first + c, &from, loader, channel + c, nl_min(LANES, from.channels - c));
    }
}

nl_grid nl_load_into(float *buffer, const nl_loader *loader, const nl_grid *map, const nl_box *box, nl_range channels) {
  const nl_loader own = *loader;
  nl_grid from = nl_grid_part(map, box, channels);
  if (own.changes)
    load_pixels(buffer, from, &own, channels.start);
  else
    load_pixels(buffer, from, NULL, channels.start);
  nl_grid loaded = nl_dense_grid(buffer, *box, nl_load_pitch(from.channels));
  loaded.channels = from.channels;
  return loaded;
}
