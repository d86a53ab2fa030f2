#include "image/image.h"

#include "base/arith.h"
#include "base/memory.h"
#include "image/riffle.h"
#include <string.h>

nl_status nl_image_new(nl_image *x, nl_dtype dtype, int64_t channels, int64_t height, int64_t width, nl_error *err) {
  *x = (nl_image){.dtype = dtype, .channels = channels, .height = height, .width = width};
  x->row_stride = width * (int64_t)nl_dtype_bytes(dtype);
  size_t bytes = 0;
  if (!__builtin_mul_overflow(height, x->row_stride, &x->plane_stride) &&
      !__builtin_mul_overflow(channels, x->plane_stride, &bytes))
    x->data = nl_alloc(bytes);
  if (x->data) return NL_OK;
  return nl_fail(err, NL_NO_MEMORY, "out of memory for %lldx%lld pixels", (long long)width, (long long)height);
}

/* Copies `count` elements of `bytes` each, which lie `step` bytes apart. */
static void gather(uint8_t *restrict to, const uint8_t *from, int64_t step, int64_t count, int64_t bytes) {
  int64_t i = 0;
  if (step == bytes) {
    memcpy(to, from, count * bytes);
  } else if (bytes == 1) {
    for (uint64_t word; step == -1 && i + 8 <= count; i += 8) { /* mirrors eight at a time */
      memcpy(&word, from - i - 7, 8);
      memcpy(to + i, &(uint64_t){__builtin_bswap64(word)}, 8);
    }
#pragma GCC unroll 4
    for (; i < count; i++) to[i] = from[i * step];
  } else if (bytes == 4) { /* a constant size is copied without a call */
    for (; i < count; i++) memcpy(to + i * 4, from + i * step, 4);
  } else {
    for (; i < count; i++) memcpy(to + i * bytes, from + i * step, bytes);
  }
}

enum { TILE = 16 };

/* Row y of the tile at `to` becomes column y of the one at `from`. */
static void transpose_tile(uint8_t *to, int64_t to_stride, const uint8_t *from, int64_t from_stride) {
  uint8_t tile[TILE * TILE], spare[TILE * TILE];
  for (int y = 0; y < TILE; y++) memcpy(tile + y * TILE, from + y * from_stride, TILE);
  for (int i = 0; i < 2; i++) {
    nl_riffle(spare, tile, sizeof tile);
    nl_riffle(tile, spare, sizeof tile);
  }
  for (int y = 0; y < TILE; y++) memcpy(to + y * to_stride, tile + y * TILE, TILE);
}

/* Each side is at least TILE, and its last tile overlaps the one before. */
static void transpose_bytes(const nl_image *out, const nl_image *x) {
  for (int64_t c = 0; c < x->channels; c++) {
    for (int64_t i = 0; i < x->height; i += TILE) {
      for (int64_t j = 0; j < x->width; j += TILE) {
        int64_t top = nl_min(i, x->height - TILE), left = nl_min(j, x->width - TILE);
        transpose_tile((uint8_t *)nl_image_row(out, c, left) + top, out->row_stride,
                       (uint8_t *)nl_image_row(x, c, top) + left, x->row_stride);
      }
    }
  }
}

nl_corner nl_first_corner(nl_orientation orientation) {
  static const nl_corner corners[] = {
      [NL_MIRROR] = {true, false},     [NL_HALF_TURN] = {true, true},  [NL_FLIP] = {false, true},
      [NL_TURN_RIGHT] = {false, true}, [NL_TRANSVERSE] = {true, true}, [NL_TURN_LEFT] = {true, false}};
  return corners[orientation];
}

void nl_image_orient(const nl_image *out, const nl_image *x, nl_orientation orientation) {
  if (orientation == NL_TRANSPOSE && x->dtype == NL_U8 && nl_min(x->height, x->width) >= TILE) {
    transpose_bytes(out, x);
    return;
  }
  nl_corner corner = nl_first_corner(orientation);
  bool right = corner.right, bottom = corner.bottom, turned = orientation >= NL_TRANSPOSE;
  int64_t bytes = (int64_t)nl_dtype_bytes(x->dtype);
  int64_t across = right ? -bytes : bytes, down = bottom ? -x->row_stride : x->row_stride;
  for (int64_t c = 0; c < x->channels; c++) {
    const uint8_t *first = nl_image_row(x, c, bottom ? x->height - 1 : 0);
    if (right) first += (x->width - 1) * bytes;
    for (int64_t y = 0; y < out->height; y++)
      gather(nl_image_row(out, c, y), first + y * (turned ? across : down), turned ? down : across, out->width, bytes);
  }
}

void nl_image_reframe(const nl_image *out, const nl_image *x, int64_t top, int64_t left) {
  int64_t bytes = (int64_t)nl_dtype_bytes(x->dtype);
  int64_t start = nl_max(0, -left), shown = nl_min(out->width, x->width - left) - start;
  for (int64_t c = 0; c < x->channels; c++) {
    for (int64_t y = 0; y < out->height; y++) {
      uint8_t *to = nl_image_row(out, c, y);
      const uint8_t *from = shown > 0 && top + y >= 0 && top + y < x->height ? nl_image_row(x, c, top + y) : NULL;
      if (!from || shown < out->width) memset(to, 0, out->width * bytes);
      if (from) memcpy(to + start * bytes, from + (left + start) * bytes, shown * bytes);
    }
  }
}

void nl_image_normalize(const nl_image *out, const nl_image *x, const float *mean, const float *deviation) {
  for (int64_t c = 0; c < x->channels; c++) {
    float table[256];
    for (int byte = 0; byte < 256; byte++) table[byte] = ((float)byte / 255 - mean[c]) / deviation[c];
    for (int64_t y = 0; y < x->height; y++) {
      const uint8_t *from = nl_image_row(x, c, y);
      float *to = nl_image_row(out, c, y);
#pragma GCC unroll 4
      for (int64_t i = 0; i < x->width; i++) to[i] = table[from[i]];
    }
  }
}
