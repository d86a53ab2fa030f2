#include "base/rng.h"

#include <math.h>

void nl_philox(uint64_t key, uint64_t counter, uint64_t lane, uint64_t bits[2]) {
  uint32_t c0 = (uint32_t)counter, c1 = counter >> 32, c2 = (uint32_t)lane, c3 = lane >> 32;
  uint32_t k0 = (uint32_t)key, k1 = key >> 32;
  for (int round = 0; round < 10; round++, k0 += 0x9E3779B9U, k1 += 0xBB67AE85U) {
    uint64_t p0 = (uint64_t)0xD2511F53U * c0, p1 = (uint64_t)0xCD9E8D57U * c2;
    c0 = (uint32_t)(p1 >> 32) ^ c1 ^ k0;
    c1 = (uint32_t)p1;
    c2 = (uint32_t)(p0 >> 32) ^ c3 ^ k1;
    c3 = (uint32_t)p0;
  }
  bits[0] = (uint64_t)c1 << 32 | c0;
  bits[1] = (uint64_t)c3 << 32 | c2;
}

uint64_t nl_rng_derive(uint64_t key, uint64_t first, uint64_t second) {
  uint64_t bits[2];
  nl_philox(key, first, ~second, bits); /* lane 0 holds the key's own draws */
  return bits[0];
}

static double unit_interval(uint64_t bits) { return (double)(bits >> 11) * 0x1p-53; }

uint64_t nl_rng_bits(nl_rng *rng) {
  uint64_t bits[2];
  nl_philox(rng->key, rng->counter++, 0, bits);
  return bits[0];
}

uint64_t nl_rng_below(nl_rng *rng, uint64_t bound) { return (unsigned __int128)nl_rng_bits(rng) * bound >> 64; }
double nl_rng_uniform(nl_rng *rng) { return unit_interval(nl_rng_bits(rng)); }

double nl_rng_normal(nl_rng *rng) {
  uint64_t bits[2];
  nl_philox(rng->key, rng->counter++, 0, bits);
  return sqrt(-2 * log(1 - unit_interval(bits[0]))) * cos(2 * M_PI * unit_interval(bits[1]));
}

nl_rng nl_rng_take(nl_rng *rng, uint64_t draws) {
  nl_rng taken = *rng;
  rng->counter += draws;
  return taken;
}
