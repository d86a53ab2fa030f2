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
void nl_gater_finish(const nl_gater *k, const nl_gate_grad *pass) NL_PER_ISA(nl_gater_finish);

/* Gates and sums the gradients `g` of `lanes` channels of a few pixels, which start at these offsets in the maps. */
NL_INLINE void nl_gate_vector(const nl_gater *k, int64_t chunk, int64_t channel, int64_t lanes, vec *g,
                              const int64_t *pixels, int count) {
  if (k->other) {
    NL_UNROLL for (int p = 0; p < count; p++) g[p] += vec_load(k->other + channel + pixels[p], lanes);
  }
  if (k->gate.data) {
    vec scale = k->gate.scale ? vec_load(k->gate.scale + channel, lanes) : vec_all(1);
    vec shift = k->gate.scale ? vec_load(k->gate.shift + channel, lanes) : vec_all(0);
    vec low = vec_all(k->gate.bounds.low), high = vec_all(k->gate.bounds.high);
    NL_UNROLL for (int p = 0; p < count; p++) {
      g[p] =
          vec_if_between(g[p], vec_fma(vec_load(k->gate.data + channel + pixels[p], lanes), scale, shift), low, high);
    }
  }
  if (!k->sums) return;
  vec mean = vec_load(k->mean + channel, lanes), sum = {0}, moment = {0};
  NL_UNROLL for (int p = 0; p < count; p++) {
    sum += g[p];
    moment = vec_fma(g[p], vec_load(k->x + channel + pixels[p], lanes) - mean, moment);
  }
  double *sums = k->sums + 2 * chunk * k->channels + channel, *moments = sums + k->channels;
  vec_accumulate(sums, sum, lanes);
  vec_accumulate(moments, moment, lanes);
}

#endif
