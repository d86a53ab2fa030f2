#include "backend/cpu/store.h"

static nl_storer storer_of_store(nl_scratch *scratch, const nl_store *store, int64_t chunks) {
  int64_t channels = nl_size_of_map(store->map).channels;
  const float *affine = nl_floats(store->affine);
  return (nl_storer){.bias = nl_floats(store->bias),
                     .scale = affine,
                     .shift = affine ? affine + channels : NULL,
                     .addend = nl_floats(store->addend),
                     .bounds = nl_bounds_of(store->activation),
                     .changes = store->bias || affine || store->addend || store->activation.on,
                     .tally = store->moments ? nl_tally_new(scratch, chunks, channels) : (nl_tally){0},
                     .also_reads = {nl_floats(store->addend)}};
}

static nl_storer storer_of_gate(nl_scratch *scratch, const nl_gate_grad *gate, int64_t chunks) {
  nl_storer storer = {.gater = nl_gater_new(scratch, gate, chunks)};
  const nl_gater *k = &storer.gater;
  const float **read = storer.also_reads;
  if (k->x && k->x != k->gate.data) *read++ = k->x;
  if (k->gate.data) *read++ = k->gate.data;
  if (k->other) *read = k->other;
  storer.gates = storer.also_reads[0] != NULL;
  return storer;
}

nl_storer nl_storer_new(nl_scratch *scratch, nl_destination to, int64_t chunks) {
  const nl_tensor *map = to.store ? to.store->map : to.gate->g;
  nl_storer storer = to.store ? storer_of_store(scratch, to.store, chunks) : storer_of_gate(scratch, to.gate, chunks);
  storer.destination = to;
  storer.map = nl_floats(map);
  bool in_place = storer.map == storer.addend || storer.map == storer.gater.other; /* so its lines are in the cache */
  storer.streams = nl_worth_streaming(map) && nl_fills_lines(nl_size_of_map(map).channels) && !in_place;
  return storer;
}

static bool streams(const nl_storer *storer, nl_range channels) {
  return storer->streams && nl_fills_lines(channels.start) && nl_fills_lines(channels.end);
}

/* What is done to the results. Where it is a constant, so is the code for the rest left out. */
typedef struct {
  bool changes, tallies, gates, streams;
} work;

/* One vector of channels of every pixel. */
NL_INLINE void store_vector(const nl_storer *restrict s, const nl_results *r, const int64_t *pixels, int count,
                            int64_t c, int64_t lanes, work w) {
  const float *values = r->values + (c - r->channels.start);
  int64_t pitch = r->pitch;
  vec y[TILE_ROWS] = {0};
  NL_UNROLL for (int p = 0; p < count; p++) y[p] = vec_load(values + p * pitch, LANES);
  if (w.changes) {
    vec bias = s->bias ? vec_load(s->bias + c, lanes) : vec_all(0);
    vec scale = s->scale ? vec_load(s->scale + c, lanes) : vec_all(1);
    vec shift = s->scale ? vec_load(s->shift + c, lanes) : vec_all(0);
    NL_UNROLL for (int p = 0; p < count; p++) y[p] = vec_fma(y[p] + bias, scale, shift);
    if (s->addend) {
      NL_UNROLL for (int p = 0; p < count; p++) y[p] += vec_load(s->addend + c + pixels[p], lanes);
    }
    NL_UNROLL for (int p = 0; p < count; p++) y[p] = nl_clamped(y[p], s->bounds);
  }
  if (w.tallies) nl_tally_vector(&s->tally, r->chunk, c, lanes, y, count);
  if (w.gates) nl_gate_vector(&s->gater, r->chunk, c, lanes, y, pixels, count);
  float *to = s->map + c;
  NL_UNROLL for (int p = 0; p < count; p++) nl_write(to + pixels[p], y[p], lanes, w.streams);
}

NL_INLINE void store_vectors(const nl_storer *s, const nl_results *results, int count, work w) {
  const nl_results r = *results;
  int64_t pixels[TILE_ROWS] = {0}, c = r.channels.start;
  NL_UNROLL for (int p = 0; p < count; p++) pixels[p] = r.pixels[p];
  for (; c + LANES <= r.channels.end; c += LANES) store_vector(s, &r, pixels, count, c, LANES, w);
  if (c < r.channels.end) store_vector(s, &r, pixels, count, c, r.channels.end - c, w);
}

NL_INLINE void store_streaming_or_not(const nl_storer *s, const nl_results *r, work w) {
  if (streams(s, r->channels))
    store_vectors(s, r, TILE_ROWS, (work){w.changes, w.tallies, w.gates, true});
  else
    store_vectors(s, r, TILE_ROWS, w);
}

void nl_store_results(const nl_storer *s, const nl_results *r) {
  bool tallies = s->tally.chunks > 0;
  if (tallies) nl_tally_count(&s->tally, r->chunk, r->channels.start, r->count);
  if (r->count < TILE_ROWS)
    store_vectors(s, r, r->count, (work){s->changes, tallies, s->gates, streams(s, r->channels)});
  else if (s->gates)
    store_streaming_or_not(s, r, (work){.gates = true});
  else
    store_streaming_or_not(s, r, (work){.changes = s->changes, .tallies = tallies});
}

void nl_storer_finish(const nl_storer *storer) {
  if (storer->tally.chunks) nl_tally_finish(&storer->tally, storer->destination.store->moments);
  nl_gater_finish(&storer->gater, storer->destination.gate);
}
