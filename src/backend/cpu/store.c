#include "backend/cpu/store.h"

nl_storer nl_storer_new(nl_scratch *scratch, const nl_store *store, int64_t chunks) {
  int64_t channels = nl_size_of_map(store->map).channels;
  return (nl_storer){.bias = nl_floats(store->bias),
                     .bounds = nl_bounds_of(store->activation),
                     .changes = store->bias || store->activation.on,
                     .streams = nl_worth_streaming(store->map) && nl_fills_lines(channels),
                     .moments = store->moments,
                     .tally = store->moments ? nl_tally_new(scratch, chunks, channels) : (nl_tally){0}};
}

static bool streams(const nl_storer *storer, nl_range channels) {
  return storer->streams && nl_fills_lines(channels.start) && nl_fills_lines(channels.end);
}

void nl_store_expect(const nl_storer *storer, const nl_results *results) {
  if (streams(storer, results->channels)) return;
  for (int p = 0; p < results->count; p++)
    for (int64_t c = results->channels.start; c < results->channels.end; c += NL_ALIGNMENT / sizeof(float))
      __builtin_prefetch(results->pixels[p] + c, 1);
}

static void add_bias_and_activate(const nl_storer *storer, nl_results r) {
  nl_bounds bounds = storer->bounds;
  for (int64_t c = r.channels.start; c < r.channels.end; c += LANES) {
    vec bias = storer->bias ? vec_load(storer->bias + c, r.channels.end - c) : vec_all(0);
    float *values = r.values + (c - r.channels.start);
    for (int p = 0; p < r.count; p++, values += r.pitch)
      vec_store(values, nl_clamped(vec_load(values, LANES) + bias, bounds), LANES);
  }
}

NL_INLINE void write_pixels(nl_results r, int64_t width, bool streaming) {
  for (int p = 0; p < r.count; p++) {
    float *to = r.pixels[p] + r.channels.start;
    for (int64_t c = 0; c < width; c += LANES)
      nl_write(to + c, vec_load(r.values + p * r.pitch + c, LANES), width - c, streaming);
  }
}

void nl_store_results(const nl_storer *storer, const nl_results *results) {
  const nl_results r = *results;
  if (storer->changes) add_bias_and_activate(storer, r);
  if (storer->moments) nl_tally_add(&storer->tally, r.chunk, r.channels, r.values, r.pitch, r.count);
  write_pixels(r, r.channels.end - r.channels.start, streams(storer, r.channels));
}

void nl_storer_finish(const nl_storer *storer) {
  if (storer->moments) nl_tally_finish(&storer->tally, storer->moments);
}
