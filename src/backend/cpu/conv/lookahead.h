/* lookahead.h: the cache lines that the next stage will load. The register tile fetches them as it multiplies, so that
 * waiting for memory and computing overlap. */
#ifndef NL_LOOKAHEAD_H
#define NL_LOOKAHEAD_H
#include "backend/cpu/load.h"

enum {
  NL_LINE = NL_ALIGNMENT / sizeof(float),
  NL_PIECE = 4 * NL_LINE,
  NL_LOOKAHEAD_PIECES = 2048,       /* more would push what is in use out of the second-level cache */
  NL_URGENT_PIECES = 3 * TILE_ROWS, /* for one tile */
  NL_LOOKAHEAD_ROOM = NL_URGENT_PIECES + NL_LOOKAHEAD_PIECES,
};

/* Room for `floats`. Arrays that are walked together must be so far apart, or they all fall in one of the cache's sets.
 */
static inline int64_t nl_odd_lines(int64_t floats) { return (nl_ceil_div(floats, NL_LINE) | 1) * NL_LINE; }

typedef struct {
  const float **pieces;
  int64_t count, fetched;
  int64_t per_tile;
  int64_t urgent; /* the next tile's, on top of its share */
} nl_lookahead;

static inline nl_lookahead nl_lookahead_in(const float *room[NL_LOOKAHEAD_ROOM]) {
  return (nl_lookahead){.pieces = room + NL_URGENT_PIECES};
}

/* Puts a piece for each row of the next tile first in line, in the places of some that have been fetched. */
static inline void nl_lookahead_urge(nl_lookahead *ahead, const float *map, const int64_t offsets[TILE_ROWS]) {
  if (ahead->fetched - TILE_ROWS < -NL_URGENT_PIECES) return;
  ahead->fetched -= TILE_ROWS;
  ahead->urgent += TILE_ROWS;
  const float **pieces = ahead->pieces + ahead->fetched;
  NL_UNROLL for (int m = 0; m < TILE_ROWS; m++) pieces[m] = map + offsets[m];
}

/* Into the second-level cache. The line need not exist. */
NL_INLINE void nl_fetch_line(const float *base, int64_t offset) { __builtin_prefetch(base + offset, 0, 2); }

/* Processors bring in a line's neighbour themselves, without taking one of the few places for waiting loads. */
NL_INLINE void nl_fetch_piece(const float *piece) {
  NL_UNROLL for (int offset = 0; offset < NL_PIECE; offset += 2 * NL_LINE) nl_fetch_line(piece, offset);
}

static inline void nl_lookahead_add_run(nl_lookahead *ahead, const float *start, int64_t count, int64_t step) {
  const float **pieces = ahead->pieces + ahead->count;
  count = nl_min(count, NL_LOOKAHEAD_PIECES - ahead->count);
  for (int64_t i = 0; i < count; i++) pieces[i] = start + i * step;
  ahead->count += count;
}

static inline void nl_lookahead_add_floats(nl_lookahead *ahead, const float *start, int64_t floats) {
  nl_lookahead_add_run(ahead, start, nl_ceil_div(floats, NL_PIECE), NL_PIECE);
}

static inline void nl_lookahead_add(nl_lookahead *ahead, nl_grid grid) {
  int64_t columns = grid.box.size[NL_COLUMNS], pitch = grid.stride[NL_COLUMNS];
  for (int64_t image = 0; image < grid.box.size[NL_IMAGES]; image++)
    for (int64_t row = 0; row < grid.box.size[NL_ROWS]; row++) {
      const float *first = grid.data + image * grid.stride[NL_IMAGES] + row * grid.stride[NL_ROWS];
      if (pitch == grid.channels)
        nl_lookahead_add_floats(ahead, first, columns * pitch);
      else if (grid.channels <= NL_PIECE)
        nl_lookahead_add_run(ahead, first, columns, pitch);
      else
        for (int64_t column = 0; column < columns; column++)
          nl_lookahead_add_floats(ahead, first + column * pitch, grid.channels);
    }
}

/* All that `loader` reads to load a part of its map. */
static inline void nl_lookahead_add_load(nl_lookahead *ahead, const nl_loader *loader, nl_grid part) {
  nl_lookahead_add(ahead, part);
  if (!loader->x) return;
  part.data = (float *)loader->x + (part.data - loader->data);
  nl_lookahead_add(ahead, part);
}

/* Spreads the pieces over the next `tiles` tiles. */
static inline void nl_lookahead_spread(nl_lookahead *ahead, int64_t tiles) {
  ahead->per_tile = nl_ceil_div(ahead->count, tiles);
}

#endif
