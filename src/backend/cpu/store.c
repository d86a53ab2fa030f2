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

static void add_bias_and_activate(const nl_storer *storer, nl_results r) {
  nl_bounds bounds = storer->bounds;
  for (int64_t c = r.channels.start; c < r.channels.end; c += LANES) {
    vec bias = storer->bias ? vec_load(storer->bias + c, r.channels.end - c) : vec_all(0);
    float *values = r.values + (c - r.channels.start);
    for (int p = 0; p < r.count; p++, values += r.pitch)
      vec_store(values, nl_clamped(vec_load(values, LANES) + bias, bounds), LANES);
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

NL_INLINE void tally_and_write(const nl_storer *storer, const nl_results *r, int count, int64_t width) {
  if (storer->moments) nl_tally_add(&storer->tally, r->chunk, r->channels.start, width, r->values, r->pitch, count);
  if (streams(storer, r->channels))
    write_pixels(r, count, width, true);
  else
    write_pixels(r, count, width, false);
}

void nl_store_results(const nl_storer *storer, const nl_results *results) {
  int64_t width = results->channels.end - results->channels.start;
  if (storer->changes) add_bias_and_activate(storer, *results);
  if (results->count == TILE_ROWS && width == TILE_VECTORS * LANES) /* the usual size, as constants */
    tally_and_write(storer, results, TILE_ROWS, TILE_VECTORS * LANES);
  else
    tally_and_write(storer, results, results->count, width);
}

void nl_storer_finish(const nl_storer *storer) {
  if (storer->moments) nl_tally_finish(&storer->tally, storer->moments);
}
