#include "backend/cpu/load.h"

enum { STRIP = 4 * LANES };

NL_INLINE void load_pixel(float *to, const float *from, const nl_loader *loader, int64_t channel, int64_t width) {
  int64_t c = 0;
  for (; c + STRIP <= width; c += STRIP) {
    NL_UNROLL for (int i = 0; i < STRIP; i += LANES) {
      const float *x = from + c + i;
      vec_store(to + c + i, loader ? nl_loaded(loader, x, channel + c + i, LANES) : vec_load(x, LANES), LANES);
    }
  }
  for (; c < width; c += LANES)
    vec_store(to + c, loader ? nl_loaded(loader, from + c, channel + c, width - c) : vec_load(from + c, width - c),
              LANES);
}

/* Inlined with `loader` either NULL or a local, which the stores cannot alias. */
NL_INLINE void load_pixels(float *to, nl_grid from, const nl_loader *loader, int64_t channel) {
  int64_t pitch = nl_load_pitch(from.channels);
  for (int64_t image = 0; image < from.box.size[NL_IMAGES]; image++)
    for (int64_t row = 0; row < from.box.size[NL_ROWS]; row++) {
      const float *pixel = from.data + image * from.stride[NL_IMAGES] + row * from.stride[NL_ROWS];
      for (int64_t left = from.box.size[NL_COLUMNS]; left > 0; left--, pixel += from.stride[NL_COLUMNS], to += pitch)
        load_pixel(to, pixel, loader, channel, from.channels);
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
