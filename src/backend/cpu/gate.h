/* gate.h: the first pass of the gradient of normalisation and activation (nl_gate_grad), for whichever kernel has the
 * incoming gradient in hand. */
#ifndef NL_GATE_H
#define NL_GATE_H
#include "backend/cpu/load.h"

typedef struct {
  const void *other, *x; /* either may be NULL */
  nl_loader gate;
  int64_t chunks, channels;
  float *mean;  /* rounded */
  double *sums; /* [chunk][2][C], or NULL */
} nl_gater;

/* Each pixel must be summed in one of `chunks`, by a rule that depends only on shapes. */
nl_gater nl_gater_new(nl_scratch *scratch, const nl_gate_grad *pass, int64_t chunks) NL_PER_ISA(nl_gater_new);
void nl_gater_finish(const nl_gater *k, const nl_gate_grad *pass) NL_PER_ISA(nl_gater_finish);

/* The terms and the sums of one vector of channels, over a few pixels. */
typedef struct {
  vec scale, shift, mean, sum, moment;
} nl_open_gate;

NL_INLINE nl_open_gate nl_gate_open(const nl_gater *k, int64_t channel, int64_t lanes) {
  return (nl_open_gate){.scale = k->gate.scale ? vec_load(k->gate.scale + channel, lanes) : vec_all(1),
                        .shift = k->gate.scale ? vec_load(k->gate.shift + channel, lanes) : vec_all(0),
                        .mean = k->sums ? vec_load(k->mean + channel, lanes) : vec_all(0)};
}

/* Gates and sums the gradients `g` of `width` channels, which are at `offset` in the maps. */
NL_INLINE void nl_gate_pixel(const nl_gater *k, nl_open_gate *open, vec *g, int64_t offset, int64_t width,
                             nl_dtype type) {
  if (k->other) {
    NL_EACH_VECTOR(v, width) g[v] += vec_read(k->other, offset + v * LANES, width - v * LANES, type);
  }
  if (k->gate.data) {
    NL_EACH_VECTOR(v, width) {
      vec x =
          vec_fma(vec_read(k->gate.data, offset + v * LANES, width - v * LANES, type), open[v].scale, open[v].shift);
      g[v] = vec_if_between(g[v], x, vec_all(k->gate.bounds.low), vec_all(k->gate.bounds.high));
    }
  }
  if (!k->sums) return;
  NL_EACH_VECTOR(v, width) {
    open[v].sum += g[v];
    open[v].moment =
        vec_fma(g[v], vec_read(k->x, offset + v * LANES, width - v * LANES, type) - open[v].mean, open[v].moment);
  }
}

NL_INLINE void nl_gate_close(const nl_gater *k, int64_t chunk, int64_t channel, int64_t lanes, nl_open_gate open) {
  if (!k->sums) return;
  double *sums = k->sums + 2 * chunk * k->channels + channel;
  vec_accumulate(sums, open.sum, lanes);
  vec_accumulate(sums + k->channels, open.moment, lanes);
}

#endif
