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

NL_INLINE void change(const nl_storer *storer, nl_results r, int count, int64_t width) {
  const float *addend = storer->addend, *scales = storer->scale, *map = storer->map;
  nl_bounds bounds = storer->bounds;
  for (int64_t c = r.channels.start, left = width; left > 0; c += LANES, left -= LANES) {
    vec bias = storer->bias ? vec_load(storer->bias + c, left) : vec_all(0);
    vec scale = scales ? vec_load(scales + c, left) : vec_all(1),
        shift = scales ? vec_load(storer->shift + c, left) : vec_all(0);
    float *values = r.values + (c - r.channels.start);
    NL_UNROLL for (int p = 0; p < count; p++, values += r.pitch) {
      vec y = vec_fma(vec_load(values, LANES) + bias, scale, shift);
      if (addend) y += vec_load(addend + (r.pixels[p] - map) + c, left);
      vec_store(values, nl_clamped(y, bounds), LANES);
    }
  }
}

NL_INLINE void gate(const nl_storer *storer, nl_results r, int count, int64_t width) {
  const nl_gater k = storer->gater;
  const float *map = storer->map;
  for (int64_t c = r.channels.start, left = width; left > 0; c += LANES, left -= LANES) {
    nl_gate_sums sums = k.sums ? nl_gate_sums_start(&k, c, left) : (nl_gate_sums){0};
    float *values = r.values + (c - r.channels.start);
    NL_UNROLL for (int p = 0; p < count; p++, values += r.pitch) {
      int64_t i = r.pixels[p] - map + c;
      vec g = nl_gated(&k, vec_load(values, LANES), i, c, left);
      if (k.sums) nl_gate_sums_add(&sums, &k, g, i, left);
      vec_store(values, g, LANES);
    }
    if (k.sums) nl_gate_sums_end(&sums, &k, r.chunk, c, left);
  }
}

NL_INLINE void write_pixels(const nl_results *r, int count, int64_t width, bool streaming) {
  const float *values = r->values;
  int64_t pitch = r->pitch, channel = r->channels.start;
  for (int p = 0; p < count; p++, values += pitch) {
    float *to = r->pixels[p] + channel;
    NL_UNROLL for (int64_t c = 0; c < width; c += LANES) {
      nl_write(to + c, vec_load(values + c, LANES), width - c, streaming);
    }
  }
}

NL_INLINE void store_sized(const nl_storer *storer, const nl_results *r, int count, int64_t width) {
  if (storer->changes) change(storer, *r, count, width);
  if (storer->gates) gate(storer, *r, count, width);
  if (storer->tally.chunks)
    nl_tally_add(&storer->tally, r->chunk, r->channels.start, width, r->values, r->pitch, count);
  if (streams(storer, r->channels))
    write_pixels(r, count, width, true);
  else
    write_pixels(r, count, width, false);
}

void nl_store_results(const nl_storer *storer, const nl_results *results) {
  int64_t width = results->channels.end - results->channels.start;
  if (results->count == TILE_ROWS && width == TILE_VECTORS * LANES) /* the usual size, as constants */
    store_sized(storer, results, TILE_ROWS, TILE_VECTORS * LANES);
  else
    store_sized(storer, results, results->count, width);
}

void nl_storer_finish(const nl_storer *storer) {
  if (storer->tally.chunks) nl_tally_finish(&storer->tally, storer->destination.store->moments);
  nl_gater_finish(&storer->gater, storer->destination.gate);
}
