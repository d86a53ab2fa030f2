/* strip.h: the store stage of one strip of channels, up to a tile's width, as its pixels come one at a time. The
 * strip's terms and sums stay in registers from opening to closing. */
#ifndef NL_STRIP_H
#define NL_STRIP_H
#include "backend/cpu/store.h"

/* What may be done to the results. It is a constant, so the code for the rest is left out. */
typedef enum { NL_TALLIES, NL_CHANGES, NL_GATES } nl_store_work;

typedef struct {
  int64_t chunk, channel, width; /* the width is a constant too, unless it is less than a vector */
  nl_store_work work;
  nl_dtype type;
  bool tallies, is_first; /* in the chunk */
  vec bias[TILE_VECTORS], scale[TILE_VECTORS], shift[TILE_VECTORS];
  nl_open_tally tally[TILE_VECTORS];
  nl_open_gate gate[TILE_VECTORS];
} nl_strip;

NL_INLINE void nl_strip_open(nl_strip *strip, const nl_storer *s, int64_t chunk, int64_t channel, int64_t width,
                             nl_store_work work, nl_dtype type) {
  *strip = (nl_strip){chunk, channel, width, work, type, .tallies = work != NL_GATES && s->tally.chunks > 0};
  NL_EACH_VECTOR(v, width) {
    int64_t c = channel + v * LANES, lanes = width - v * LANES;
    if (work == NL_CHANGES) {
      strip->bias[v] = s->bias ? vec_load(s->bias + c, lanes) : vec_all(0);
      strip->scale[v] = s->scale ? vec_load(s->scale + c, lanes) : vec_all(1);
      strip->shift[v] = s->scale ? vec_load(s->shift + c, lanes) : vec_all(0);
    }
    if (work == NL_GATES) strip->gate[v] = nl_gate_open(&s->gater, c, lanes);
    if (strip->tallies) strip->tally[v] = nl_tally_open(&s->tally, chunk, c, lanes);
  }
  strip->is_first = strip->tallies && nl_tally_is_new(&strip->tally[0]);
}

/* `pixel` is the offset of its channel 0 in the map. */
NL_INLINE void nl_strip_put(nl_strip *strip, const nl_storer *s, vec *y, int64_t pixel) {
  const int64_t offset = pixel + strip->channel, width = strip->width;
  if (strip->work == NL_CHANGES) {
    NL_EACH_VECTOR(v, width) y[v] = vec_fma(y[v] + strip->bias[v], strip->scale[v], strip->shift[v]);
    if (s->addend) {
      NL_EACH_VECTOR(v, width) y[v] += vec_read(s->addend, offset + v * LANES, width - v * LANES, strip->type);
    }
    NL_EACH_VECTOR(v, width) y[v] = nl_clamped(y[v], s->bounds);
  }
  if (strip->work == NL_GATES) nl_gate_pixel(&s->gater, strip->gate, y, offset, width, strip->type);
  if (strip->tallies) {
    if (__builtin_expect(strip->is_first, 0)) {
      NL_EACH_VECTOR(v, width)
      nl_tally_start(&s->tally, strip->chunk, strip->channel + v * LANES, width - v * LANES, &strip->tally[v], y[v]);
      strip->is_first = false;
    }
    NL_EACH_VECTOR(v, width) nl_tally_add(&strip->tally[v], y[v]);
  }
  NL_EACH_VECTOR(v, width) vec_write(s->map, offset + v * LANES, y[v], width - v * LANES, strip->type);
}

NL_INLINE void nl_strip_close(const nl_strip *strip, const nl_storer *s, int64_t pixels) {
  if (strip->tallies) nl_tally_count(&s->tally, strip->chunk, strip->channel, pixels);
  NL_EACH_VECTOR(v, strip->width) {
    int64_t c = strip->channel + v * LANES, lanes = strip->width - v * LANES;
    if (strip->tallies) nl_tally_close(&s->tally, strip->chunk, c, lanes, strip->tally[v]);
    if (strip->work == NL_GATES) nl_gate_close(&s->gater, strip->chunk, c, lanes, strip->gate[v]);
  }
}

#endif
