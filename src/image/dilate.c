/* Dilation by a square, one axis at a time. */
#include "base/arith.h"
#include "base/memory.h"
#include "image/image.h"
#include <string.h>

enum { BLOCK = 16 }; /* a loop of a constant length is vectorised */

static inline void raise_lanes(uint8_t *restrict to, const uint8_t *restrict from, int64_t lanes) {
  for (int64_t i = 0; i < lanes; i++) to[i] = to[i] > from[i] ? to[i] : from[i];
}

static void raise_row(uint8_t *to, const uint8_t *from, int64_t width) {
  int64_t i = 0;
  for (; i + BLOCK <= width; i += BLOCK) raise_lanes(to + i, from + i, BLOCK);
  raise_lanes(to + i, from + i, width - i);
}

nl_status nl_image_dilate(const nl_image *out, const nl_image *x, int64_t size, nl_error *err) {
  int64_t across = nl_min(size, 2 * x->width); /* any wider reaches nothing more */
  nl_image padded;
  NL_TRY(nl_image_new(&padded, NL_U8, 1, 1, x->width + across, err));
  for (int64_t c = 0; c < x->channels; c++) {
    for (int64_t y = 0; y < x->height; y++) {
      memset(padded.data, 0, padded.width);
      for (int64_t j = nl_max(0, y - size / 2); j < nl_min(x->height, y - size / 2 + size); j++)
        raise_row(padded.data + across / 2, nl_image_row(x, c, j), x->width);
      uint8_t *to = memset(nl_image_row(out, c, y), 0, x->width);
      for (int64_t i = 0; i < across; i++) raise_row(to, padded.data + i, x->width);
    }
  }
  nl_free(padded.data);
  return NL_OK;
}
