#include "backend/cpu/vector.h"

enum { CHAINS = TILE_ROWS * TILE_VECTORS }; /* as many as the registers hold, which hides the latency */

double peak_loop(int64_t rounds) NL_PER_ISA(peak_loop);

double peak_loop(int64_t rounds) {
  volatile float unknown = 0.5F; /* so that the compiler can neither work the chains out nor drop them */
  vec sums[CHAINS], factor = vec_all(unknown);
#pragma GCC unroll 32
  for (int i = 0; i < CHAINS; i++) sums[i] = vec_all(unknown);
  for (int64_t round = 0; round < rounds; round++) {
#pragma GCC unroll 32
    for (int i = 0; i < CHAINS; i++) sums[i] = vec_fma(sums[i], factor, factor);
  }
#pragma GCC unroll 32
  for (int i = 0; i < CHAINS; i++) {
    volatile vec result = sums[i];
    (void)result;
  }
  return 2.0 * LANES * CHAINS * (double)rounds;
}
