/* lookahead.h: the cache lines that a kernel will soon read or write. Its inner loops each fetch the next piece now and
 * then, about as often as memory can deliver one, so that waiting and computing overlap. */
#ifndef NL_LOOKAHEAD_H
#define NL_LOOKAHEAD_H
#include "backend/cpu/box.h"
#include "backend/cpu/vector.h"

enum {
  NL_LINE = NL_ALIGNMENT / sizeof(float),
  NL_PIECE = 4 * NL_LINE,
  NL_LOOKAHEAD_PIECES = 2048, /* more would push what is in use out of the second-level cache */
};

/* Room for `floats`. Arrays that are walked together must be so far apart, or they all fall in one of the cache's sets.
 */
static inline int64_t nl_odd_lines(int64_t floats) { return (nl_ceil_div(floats, NL_LINE) | 1) * NL_LINE; }

/* Zeroed, it is empty and has no room. A loop works on a copy, which stays in registers. */
typedef struct {
  const float **next, **end, **limit;
} nl_lookahead;

static inline nl_per_thread nl_lookahead_rooms(nl_scratch *scratch) {
  return nl_scratch_per_thread(scratch, NL_LOOKAHEAD_PIECES, sizeof(float *));
}

static inline nl_lookahead nl_lookahead_in(nl_per_thread rooms, int thread) {
  const float **room = nl_of_thread(rooms, thread);
  return (nl_lookahead){room, room, room + NL_LOOKAHEAD_PIECES};
}

/* Into the second-level cache. The lines need not exist. */
NL_INLINE void nl_fetch_next(nl_lookahead *ahead) {
  if (ahead->next == ahead->end) return;
  const float *piece = *ahead->next++;
  NL_UNROLL for (int offset = 0; offset < NL_PIECE; offset += NL_LINE) __builtin_prefetch(piece + offset, 0, 2);
}

/* For a loop whose every turn loads and stores `floats`, and does little more. */
NL_INLINE void nl_fetch_in_turn(nl_lookahead *ahead, uint64_t turn, int64_t floats) {
  if (floats >= 8 * LANES || turn % (floats >= 4 * LANES ? 2 : 4) == 0) nl_fetch_next(ahead);
}

static inline void nl_fetch_rest(nl_lookahead *ahead) {
  while (ahead->next != ahead->end) nl_fetch_next(ahead);
}

static inline void nl_lookahead_add_run(nl_lookahead *ahead, const float *start, int64_t count, int64_t step) {
  const float **piece = ahead->end, **end = piece + nl_min(count, ahead->limit - piece);
  for (; piece < end; start += step) *piece++ = start;
  ahead->end = end;
}

static inline void nl_lookahead_add_floats(nl_lookahead *ahead, const float *start, int64_t floats) {
  nl_lookahead_add_run(ahead, start, nl_ceil_div(floats, NL_PIECE), NL_PIECE);
}

static inline void nl_lookahead_add_rows(nl_lookahead *ahead, const float *start, int64_t rows, int64_t pitch,
                                         int64_t width) {
  if (pitch <= width + NL_LINE)
    nl_lookahead_add_floats(ahead, start, rows * pitch);
  else if (width <= NL_PIECE)
    nl_lookahead_add_run(ahead, start, rows, pitch);
  else
    for (int64_t row = 0; row < rows; row++) nl_lookahead_add_floats(ahead, start + row * pitch, width);
}

static inline void nl_lookahead_add(nl_lookahead *ahead, nl_grid grid) {
  int shift = grid.type != NL_F32; /* from elements to floats */
  int64_t pitch = (grid.stride[NL_COLUMNS] + shift) >> shift, width = (grid.channels + shift) >> shift;
  for (int64_t image = 0; image < grid.box.size[NL_IMAGES]; image++)
    for (int64_t row = 0; row < grid.box.size[NL_ROWS]; row++) {
      int64_t offset = image * grid.stride[NL_IMAGES] + row * grid.stride[NL_ROWS];
      nl_lookahead_add_rows(ahead, nl_element(grid.data, offset, grid.type), grid.box.size[NL_COLUMNS], pitch, width);
    }
}

/* The same part of another map of the same shape. */
static inline nl_grid nl_same_part(nl_grid part, const void *map, const void *other) {
  part.data = (char *)other + ((const char *)part.data - (const char *)map);
  return part;
}

#endif
