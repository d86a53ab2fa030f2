#include "vision/thinning.h"

#include "base/memory.h"
#include <string.h>

/* Each pixel's neighbour on that side, for the 64 pixels of word `i`. */
static uint64_t west_of(const uint64_t *row, int64_t i) { return row[i] << 1 | (i > 0 ? row[i - 1] >> 63 : 0); }
static uint64_t east_of(const uint64_t *row, int64_t i, int64_t stride) {
  return row[i] >> 1 | (i + 1 < stride ? row[i + 1] << 63 : 0);
}

/* For each bit position, how many of four words have it. */
typedef struct {
  uint64_t one_or_more, two_or_more, four;
} votes;

static inline votes vote(uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
  return (votes){a | b | c | d, (a & b) | (c & d) | ((a | b) & (c | d)), a & b & c & d};
}

/* The pixels of word `i` of `row` that a pass removes. */
static uint64_t removable(const uint64_t *above, const uint64_t *row, const uint64_t *below, int64_t i, int64_t stride,
                          bool second) {
  uint64_t nw = west_of(above, i), n = above[i], ne = east_of(above, i, stride);
  uint64_t w = west_of(row, i), e = east_of(row, i, stride);
  uint64_t sw = west_of(below, i), s = below[i], se = east_of(below, i, stride);

  votes crossings = vote(~e & (ne | n), ~n & (nw | w), ~w & (sw | s), ~s & (se | e));
  votes n1 = vote(e | ne, n | nw, w | sw, s | se), n2 = vote(ne | n, nw | w, sw | s, se | e);
  uint64_t keeps_connection = crossings.one_or_more & ~crossings.two_or_more;
  uint64_t on_flank = n1.two_or_more & n2.two_or_more & ~(n1.four & n2.four);
  uint64_t other_side = second ? (sw | s | ~nw) & w : (ne | n | ~se) & e;
  return row[i] & keeps_connection & on_flank & ~other_side;
}

size_t nl_thinning_scratch_bytes(nl_bitmap map) {
  return (size_t)(3 * nl_bitmap_stride(map) + map.height + 2) * sizeof(uint64_t);
}

void nl_thin_bitmap(nl_bitmap map, void *scratch) {
  int64_t stride = nl_bitmap_stride(map);
  uint64_t *blank = memset(scratch, 0, nl_thinning_scratch_bytes(map));
  uint64_t *copies[2] = {blank + stride, blank + 2 * stride}; /* of rows, as they were before the pass */
  int64_t *changed = (int64_t *)(blank + 3 * stride) + 1;     /* for rows -1 to height, the last pass that did */

  /* Passes alternate between two rules, so whatever two passes in a row have left alone is settled. */
  for (int64_t pass = 1, last_change = 0; pass - last_change <= 2; pass++) {
    for (int64_t y = 0; y < map.height; y++) {
      if (pass - nl_max(changed[y], nl_max(changed[y - 1], changed[y + 1])) > 2) continue;
      uint64_t *row = nl_bitmap_row(map, y);
      const uint64_t *before = memcpy(copies[y % 2], row, (size_t)stride * sizeof *row);
      const uint64_t *above = y == 0 ? blank : changed[y - 1] == pass ? copies[(y - 1) % 2] : row - stride;
      const uint64_t *below = y + 1 == map.height ? blank : row + stride;
      for (int64_t i = 0; i < stride; i++) {
        uint64_t removed = before[i] ? removable(above, before, below, i, stride, pass % 2 == 0) : 0;
        row[i] &= ~removed;
        if (removed) changed[y] = last_change = pass;
      }
    }
  }
}

nl_status nl_thin(uint8_t *thinned, const uint8_t *map, int64_t height, int64_t width, nl_error *err) {
  nl_bitmap bits = {NULL, height, width};
  bits.words = nl_alloc((size_t)nl_bitmap_words(bits) * sizeof *bits.words + nl_thinning_scratch_bytes(bits));
  if (!bits.words) return nl_fail(err, NL_NO_MEMORY, "out of memory for thinning a map");
  nl_bitmap_pack(bits, map);
  nl_thin_bitmap(bits, bits.words + nl_bitmap_words(bits));
  for (int64_t y = 0; y < height; y++)
    for (int64_t x = 0; x < width; x++) *thinned++ = nl_bitmap_get(bits, y, x);
  nl_free(bits.words);
  return NL_OK;
}
