#include "backend/cpu/load.h"

nl_grid nl_load_into(float *buffer, const nl_loader *loader, const nl_grid *map, const nl_box *box, nl_range channels) {
  const nl_loader own = *loader; /* a copy, which the stores cannot alias */
  const nl_grid from = nl_grid_part(map, box, channels);
  int64_t pitch = nl_load_pitch(from.channels), whole = from.channels / LANES * LANES, rest = from.channels - whole;
  float *to = buffer;
  for (int64_t image = 0; image < box->size[NL_IMAGES]; image++)
    for (int64_t row = 0; row < box->size[NL_ROWS]; row++) {
      const float *pixel = from.data + image * from.stride[NL_IMAGES] + row * from.stride[NL_ROWS];
      for (int64_t left = box->size[NL_COLUMNS]; left > 0; left--, pixel += from.stride[NL_COLUMNS], to += pitch) {
        for (int64_t c = 0; c < whole; c += LANES)
          vec_store(to + c, nl_loaded(&own, pixel + c, channels.start + c, LANES), LANES);
        if (rest) vec_store(to + whole, nl_loaded(&own, pixel + whole, channels.start + whole, rest), LANES);
      }
    }
  return nl_dense_grid(buffer, *box, pitch);
}
