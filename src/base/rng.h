/* rng.h: counter-based random numbers (Philox4x32-10). Draw n of a stream is a pure function of the key and n, so
 * threads can fill a tensor in any order and a node can replay its mask. */
#ifndef NL_RNG_H
#define NL_RNG_H
#include <stdint.h>

typedef struct {
  uint64_t key, counter;
} nl_rng;

#define NL_PHILOX_ROUNDS 10
#define NL_PHILOX_FACTOR_0 0xD2511F53U
#define NL_PHILOX_FACTOR_1 0xCD9E8D57U
#define NL_PHILOX_STEP_0 0x9E3779B9U
#define NL_PHILOX_STEP_1 0xBB67AE85U

/* The 128 bits of draw number `counter`, in stream `lane` of the key. */
void nl_philox(uint64_t key, uint64_t counter, uint64_t lane, uint64_t bits[2]);

/* What a draw's bits stand for. */
static inline double nl_uniform_from(uint64_t bits) { return (double)(bits >> 11) * 0x1p-53; }
double nl_normal_from(uint64_t first, uint64_t second);

/* The key of an independent stream, such as the one for (seed, epoch, position in the epoch). */
uint64_t nl_rng_derive(uint64_t key, uint64_t first, uint64_t second);

/* Each takes one draw. */
uint64_t nl_rng_bits(nl_rng *rng);
uint64_t nl_rng_below(nl_rng *rng, uint64_t bound); /* 0 to bound - 1 */
double nl_rng_uniform(nl_rng *rng);                 /* [0, 1) */
double nl_rng_normal(nl_rng *rng);

/* A generator for the next `draws` draws, which `rng` skips. */
nl_rng nl_rng_take(nl_rng *rng, uint64_t draws);

#endif
