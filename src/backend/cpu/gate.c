#include "backend/cpu/gate.h"

nl_gater nl_gater_new(nl_scratch *scratch, const nl_gate_grad *pass, int64_t chunks) {
  nl_gater k = {.other = nl_elements(pass->dy_other),
                .gate = nl_loader_of(pass->gate.activation.on ? &pass->gate : NULL)};
  if (!pass->sums || chunks == 0) return k;
  k.x = nl_tensor_data(pass->x);
  k.chunks = chunks;
  k.channels = nl_size_of_map(pass->x).channels;
  size_t sum_bytes = 2 * chunks * k.channels * sizeof *k.sums;
  k.sums = nl_scratch_take(scratch, 1, sum_bytes + k.channels * sizeof *k.mean);
  if (!k.sums) return k;
  memset(k.sums, 0, sum_bytes);
  k.mean = (float *)(k.sums + 2 * chunks * k.channels);
  const double *mean = nl_tensor_data(pass->moments);
  for (int64_t c = 0; c < k.channels; c++) k.mean[c] = (float)mean[c];
  return k;
}

void nl_gater_finish(const nl_gater *k, const nl_gate_grad *pass) {
  if (!k->sums) return;
  const double *mean = nl_tensor_data(pass->moments);
  double *sums = memset(nl_tensor_data(pass->sums), 0, 2 * k->channels * sizeof *sums);
  for (int64_t chunk = 0; chunk < k->chunks; chunk++)
    for (int64_t c = 0; c < 2 * k->channels; c++) sums[c] += k->sums[2 * chunk * k->channels + c];
  for (int64_t c = 0; c < k->channels; c++)
    sums[k->channels + c] += (k->mean[c] - mean[c]) * sums[c]; /* undoes rounding */
}
