/* vector.h: the vector of the instruction set that this file is being compiled for.
 *
 * `vec` holds LANES floats and takes C's operators. Comparing two gives a `vec_int`, all ones where it holds. The set's
 * own header gives these types, the register tile's size, and:
 *   vec_all, vec_fma, vec_sqrt
 *   vec_fma_in_place               keeps the sum in its register, where gcc would move it about
 *   vec_at_least, vec_at_most      clamp x, and pass its NaN on
 *   vec_load_few, vec_store_few    touch only the first 1 to LANES - 1 floats; the other lanes load as 0
 *   vec_stream                     stores to an aligned address, past the caches; vec_end_streams must follow
 *   vec_stream_shorts              likewise, for a `vec_short`
 *   vec_add_to_doubles             adds each lane to a double
 *   vec_if_between                 g, but 0 where x is at or beyond a bound
 *   vec_permute                    lane i takes lane from[i]
 *   vec_multiply_halves            the products of the low halves of `vec_wide`'s 64-bit lanes
 *   VEC_ZIP_LOW, VEC_ZIP_HIGH      the shuffles that interleave two vectors
 *   vec_widen, vec_narrow          between `vec_short`, of 16 bits a lane, and the low halves of `vec_bits`
 *   vec_from_halves, vec_to_halves round to nearest, ties to even
 *
 * A set that defines VEC_BFLOAT also has masked access to shorts and these, which run only if vec_has_bfloat():
 *   vec_to_bfloats                 rounds likewise
 *   vec_pairs                      two bfloat16s in each lane
 *   vec_dot_in_place               adds the products of both pairs' members to the sum */
#ifndef NL_VECTOR_H
#define NL_VECTOR_H
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define NL_INLINE static inline __attribute__((always_inline))
#ifdef __SANITIZE_ADDRESS__ /* unrolled and instrumented, the tile takes minutes to compile */
#define NL_UNROLL
#else
#define NL_UNROLL _Pragma("GCC unroll 16")
#endif
/* Ends the declaration of a function that files share, to give each set's copy a symbol of its own. */
#define NL_PER_ISA(name) __asm__(#name "_" NL_ISA)

/* A hot loop in a function of its own, or gcc would share out the registers between it and its neighbours. */
#define NL_APART static __attribute__((noinline))

#include NL_ISA_HEADER

enum { TILE_WIDTH = TILE_VECTORS * LANES };

/* Over the vectors that hold `width` floats, up to a tile's width. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): `v` is a name that it declares */
#define NL_EACH_VECTOR(v, width) NL_UNROLL for (int v = 0; v < TILE_VECTORS; v++) if (v * LANES < (width))

NL_INLINE vec vec_where(vec_int mask, vec a, vec b) { return (vec)((mask & (vec_int)a) | (~mask & (vec_int)b)); }
NL_INLINE vec_int vec_is_nan(vec x) { return ((vec_int)x & INT32_MAX) > 0x7f800000; }

/* `count` is the number of floats left, at least 1. Each of these touches LANES of them at most. */
NL_INLINE vec vec_load(const float *from, int64_t count) {
  if (__builtin_expect(count < LANES, 0)) return vec_load_few(from, count);
  vec x;
  memcpy(&x, from, sizeof x);
  return x;
}

NL_INLINE void vec_store(float *to, vec x, int64_t count) {
  if (__builtin_expect(count < LANES, 0))
    vec_store_few(to, x, count);
  else
    memcpy(to, &x, sizeof x);
}

#ifndef VEC_BFLOAT
NL_INLINE vec_short vec_load_few_shorts(const uint16_t *from, int64_t count) {
  vec_short x = {0};
  memcpy(&x, from, count * sizeof *from);
  return x;
}

NL_INLINE void vec_store_few_shorts(uint16_t *to, vec_short x, int64_t count) { memcpy(to, &x, count * sizeof *to); }

/* So that code for pairs compiles, and is then found dead. */
NL_INLINE bool vec_has_bfloat(void) { return false; }
#define vec_to_bfloats(x) (__builtin_trap(), (vec_short){0})
#define vec_pairs(first, second) (__builtin_trap(), (first) + (second))
#define vec_dot_in_place(a, b, c) (__builtin_trap(), (c))
#endif

/* Touches whole vectors. */
NL_INLINE void vec_add_floats(float *to, const float *from, int64_t count) {
  for (int64_t i = 0; i < count; i += LANES)
    vec_store(to + i, vec_load(to + i, LANES) + vec_load(from + i, LANES), LANES);
}

NL_INLINE void vec_accumulate(double *to, vec x, int64_t count) {
  if (__builtin_expect(count >= LANES, 1)) {
    vec_add_to_doubles(to, x);
    return;
  }
  float lanes[LANES];
  vec_store(lanes, x, LANES);
  for (int64_t i = 0; i < count; i++) to[i] += lanes[i];
}

#endif
