#include "base/rng.h"

#include <math.h>

void nl_philox(uint64_t key, uint64_t counter, uint64_t lane, uint64_t bits[2]) {
  uint32_t c0 = (uint32_t)counter, c1 = counter >> 32, c2 = (uint32_t)lane, c3 = lane >> 32;
  uint32_t k0 = (uint32_t)key, k1 = key >> 32;
  for (int round = 0; round < NL_PHILOX_ROUNDS; round++, k0 += NL_PHILOX_STEP_0, k1 += NL_PHILOX_STEP_1) {
    uint64_t p0 = (uint64_t)NL_PHILOX_FACTOR_0 * c0, p1 = (uint64_t)NL_PHILOX_FACTOR_1 * c2;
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

double nl_normal_from(uint64_t first, uint64_t second) {
  return sqrt(-2 * log(1 - nl_uniform_from(first))) * cos(2 * M_PI * nl_uniform_from(second));
}

uint64_t nl_rng_bits(nl_rng *rng) {
  uint64_t bits[2];
  nl_philox(rng->key, rng->counter++, 0, bits);
  return bits[0];
}

uint64_t nl_rng_below(nl_rng *rng, uint64_t bound) { return (unsigned __int128)nl_rng_bits(rng) * bound >> 64; }
double nl_rng_uniform(nl_rng *rng) { return nl_uniform_from(nl_rng_bits(rng)); }

double nl_rng_normal(nl_rng *rng) {
  uint64_t bits[2];
  nl_philox(rng->key, rng->counter++, 0, bits);
  return nl_normal_from(bits[0], bits[1]);
}

nl_rng nl_rng_take(nl_rng *rng, uint64_t draws) {
  nl_rng taken = *rng;
  rng->counter += draws;
  return taken;
}
