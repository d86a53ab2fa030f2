/* bitmap.h: a binary image at one bit a pixel. Pixel x of a row is bit x % 64 of word x / 64; spare bits are 0. */
#ifndef NL_BITMAP_H
#define NL_BITMAP_H
#include "base/arith.h"
#include <stdbool.h>

typedef struct {
  uint64_t *words;
  int64_t height, width;
} nl_bitmap;

static inline int64_t nl_bitmap_stride(nl_bitmap map) { return nl_ceil_div(map.width, 64); }
static inline int64_t nl_bitmap_words(nl_bitmap map) { return map.height * nl_bitmap_stride(map); }
static inline uint64_t *nl_bitmap_row(nl_bitmap map, int64_t y) { return map.words + y * nl_bitmap_stride(map); }

static inline bool nl_bitmap_get(nl_bitmap map, int64_t y, int64_t x) {
  return nl_bitmap_row(map, y)[x / 64] >> x % 64 & 1;
}

static inline void nl_bitmap_set(nl_bitmap map, int64_t y, int64_t x) {
  nl_bitmap_row(map, y)[x / 64] |= UINT64_C(1) << x % 64;
}

static inline int64_t nl_bitmap_count(nl_bitmap map) {
  int64_t count = 0;
  for (int64_t i = 0; i < nl_bitmap_words(map); i++) count += __builtin_popcountll(map.words[i]);
  return count;
}

/* Sets the pixels whose byte is not 0, and clears the others. */
static inline void nl_bitmap_pack(nl_bitmap map, const uint8_t *bytes) {
  for (int64_t i = 0; i < nl_bitmap_words(map); i++) map.words[i] = 0;
  for (int64_t y = 0; y < map.height; y++)
    for (int64_t x = 0; x < map.width; x++)
      if (*bytes++) nl_bitmap_set(map, y, x);
}

#endif
