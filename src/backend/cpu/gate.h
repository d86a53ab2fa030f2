/* gate.h: the first pass of the gradient of normalisation and activation (nl_gate_grad), for whichever kernel has the
 * incoming gradient in hand. */
#ifndef NL_GATE_H
#define NL_GATE_H
#include "backend/cpu/load.h"

typedef struct {
  const float *other, *x; /* either may be NULL */
  nl_loader gate;
  int64_t chunks, channels;
  float *mean;  /* rounded */
  double *sums; /* [chunk][2][C], or NULL */
} nl_gater;

/* Each pixel must be summed in one of `chunks`, by a rule that depends only on shapes. */
nl_gater nl_gater_new(nl_scratch *scratch, const nl_gate_grad *pass, int64_t chunks) NL_PER_ISA(nl_gater_new);
void nl_gater_finish(const nl_gater *gater, const nl_gate_grad *pass) NL_PER_ISA(nl_gater_finish);

/* What becomes of the gradient `g` of `count` channels from `channel` on, which are at offset `i` in the maps. */
NL_INLINE vec nl_gated(const nl_gater *k, vec g, int64_t i, int64_t channel, int64_t count) {
  if (k->other) g += vec_load(k->other + i, count);
  if (!k->gate.data) return g;
  vec gate = nl_loaded(&k->gate, k->gate.data + i, channel, count);
  return vec_where((gate <= k->gate.bounds.low) | (gate >= k->gate.bounds.high), vec_all(0), g);
}

/* One vector of channels of a few pixels, which are summed in float before they go into the doubles. */
typedef struct {
  vec mean, sum, moment;
} nl_gate_sums;

NL_INLINE nl_gate_sums nl_gate_sums_start(const nl_gater *k, int64_t channel, int64_t count) {
  return (nl_gate_sums){.mean = vec_load(k->mean + channel, count)};
}

NL_INLINE void nl_gate_sums_add(nl_gate_sums *s, const nl_gater *k, vec g, int64_t i, int64_t count) {
  s->sum += g;
  s->moment = vec_fma(g, vec_load(k->x + i, count) - s->mean, s->moment);
}

NL_INLINE void nl_gate_sums_end(const nl_gate_sums *s, const nl_gater *k, int64_t chunk, int64_t channel,
                                int64_t count) {
  double *sums = k->sums + 2 * chunk * k->channels + channel;
  vec_accumulate(sums, s->sum, count);
  vec_accumulate(sums + k->channels, s->moment, count);
}

#endif
