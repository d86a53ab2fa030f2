/* bytes.h: bytes as the lanes of a vector. `count` is as for vec_load. */
#ifndef NL_CPU_BYTES_H
#define NL_CPU_BYTES_H
#include "backend/cpu/vector.h"

typedef uint8_t vec_bytes __attribute__((vector_size(LANES)));

/* Both go by way of 16 bits, since gcc converts well only by doubling and halving. */
NL_INLINE vec_int vec_load_bytes(const uint8_t *from, int64_t count) {
  vec_bytes x = {0};
  if (__builtin_expect(count < LANES, 0))
    memcpy(&x, from, count);
  else
    memcpy(&x, from, sizeof x);
  return (vec_int)vec_widen(__builtin_convertvector(x, vec_short));
}

/* The lanes are from 0 to 255. */
NL_INLINE void vec_store_bytes(uint8_t *to, vec_int x, int64_t count) {
  vec_bytes bytes = __builtin_convertvector(vec_narrow((vec_bits)x), vec_bytes);
  if (__builtin_expect(count < LANES, 0))
    memcpy(to, &bytes, count);
  else
    memcpy(to, &bytes, sizeof bytes);
}

#endif
