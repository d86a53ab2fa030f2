#include "backend/cpu/store.h"

#include "backend/cpu/strip.h"
#include "backend/cpu/table.h"

static nl_storer storer_of_store(nl_scratch *scratch, const nl_store *store, int64_t chunks) {
  int64_t channels = nl_size_of_map(store->map).channels;
  const float *affine = nl_floats(store->affine);
  return (nl_storer){.bias = nl_floats(store->bias),
                     .scale = affine,
                     .shift = affine ? affine + channels : NULL,
                     .addend = nl_elements(store->addend),
                     .bounds = nl_bounds_of(store->activation),
                     .changes = store->bias || affine || store->addend || store->activation.on,
                     .tally = store->moments && chunks > 0 ? nl_tally_new(scratch, chunks, channels) : (nl_tally){0}};
}

static nl_storer storer_of_gate(nl_scratch *scratch, const nl_gate_grad *gate, int64_t chunks) {
  nl_gater k = nl_gater_new(scratch, gate, chunks);
  return (nl_storer){.gater = k, .gates = k.x || k.gate.data || k.other};
}

void nl_storer_touches(nl_storer *storer, const void *map) {
  for (int m = 0; m < storer->touched_count; m++)
    if (storer->touched[m] == map) return;
  if (map) storer->touched[storer->touched_count++] = map;
}

nl_storer nl_storer_new(nl_scratch *scratch, nl_destination to, int64_t chunks) {
  nl_storer s = to.store ? storer_of_store(scratch, to.store, chunks) : storer_of_gate(scratch, to.gate, chunks);
  s.destination = to;
  const nl_tensor *map = to.store ? to.store->map : to.gate->g;
  s.map = nl_elements(map);
  s.type = map->dtype;
  const void *maps[] = {s.map, s.addend, s.gater.x, s.gater.gate.data, s.gater.other};
  for (int m = 0; m < NL_COUNT_OF(maps); m++) nl_storer_touches(&s, maps[m]);
  return s;
}

NL_INLINE void store_strip(const nl_storer *restrict s, const nl_results *restrict r, nl_lookahead *shared_ahead,
                           int64_t channel, int64_t width, nl_store_work work, nl_dtype type) {
  const float *values = r->values + (channel - r->channels.start);
  nl_strip strip;
  nl_strip_open(&strip, s, r->chunk, channel, width, work, type);
  nl_lookahead ahead = *shared_ahead;
  for (int64_t p = 0; p < r->count; p++, values += r->pitch) {
    nl_fetch_in_turn(&ahead, p, work == NL_GATES ? 2 * width : width);
    vec y[TILE_VECTORS] = {0};
    NL_EACH_VECTOR(v, width) y[v] = vec_load(values + v * LANES, LANES);
    nl_strip_put(&strip, s, y, r->pixels[p]);
  }
  shared_ahead->next = ahead.next;
  nl_strip_close(&strip, s, r->count);
}

NL_INLINE void store_strips(const nl_storer *s, const nl_results *r, nl_lookahead *ahead, nl_store_work work,
                            nl_dtype type) {
  int64_t c = r->channels.start, end = r->channels.end;
  for (; c + TILE_WIDTH <= end; c += TILE_WIDTH) store_strip(s, r, ahead, c, TILE_WIDTH, work, type);
  for (; TILE_VECTORS > 2 && c + 2 * LANES <= end; c += 2 * LANES) store_strip(s, r, ahead, c, 2 * LANES, work, type);
  for (; c < end; c += LANES) store_strip(s, r, ahead, c, nl_min(LANES, end - c), work, type);
}

NL_APART void store_as_they_are(const nl_storer *s, const nl_results *r, nl_lookahead *ahead) {
  NL_WITH_TYPE(s->type, store_strips, s, r, ahead, NL_TALLIES);
}

NL_APART void store_changed(const nl_storer *s, const nl_results *r, nl_lookahead *ahead) {
  NL_WITH_TYPE(s->type, store_strips, s, r, ahead, NL_CHANGES);
}

NL_APART void store_gated(const nl_storer *s, const nl_results *r, nl_lookahead *ahead) {
  NL_WITH_TYPE(s->type, store_strips, s, r, ahead, NL_GATES);
}

void nl_store_results(const nl_storer *s, const nl_results *r, nl_lookahead *ahead) {
  (s->gates ? store_gated : s->changes ? store_changed : store_as_they_are)(s, r, ahead);
}

void nl_storer_finish(const nl_storer *storer, nl_scratch *scratch) {
  const nl_store *store = storer->destination.store;
  const nl_gate_grad *gate = storer->destination.gate;
  nl_status status = NL_OK;
  if (storer->tally.chunks)
    nl_tally_finish(&storer->tally, store->moments);
  else if (storer->gater.sums)
    nl_gater_finish(&storer->gater, gate);
  else if (store && store->moments)
    status = nl_cpu_table()->moments(store->moments, store->map);
  else if (gate && gate->sums)
    status = nl_cpu_table()->gate_grad(
        &(nl_gate_grad){.dy = gate->g, .sums = gate->sums, .x = gate->x, .moments = gate->moments});
  scratch->failed |= status != NL_OK;
}
