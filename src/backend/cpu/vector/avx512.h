/* avx512.h: 32 registers of 16 floats. vector.h describes these functions. */
#include <immintrin.h>

enum { LANES = 16, TILE_ROWS = 6, TILE_VECTORS = 4 };
typedef float vec __attribute__((vector_size(64)));
typedef uint64_t vec_wide __attribute__((vector_size(64)));
typedef int32_t vec_int __attribute__((vector_size(64)));
typedef uint32_t vec_bits __attribute__((vector_size(64)));
typedef uint16_t vec_short __attribute__((vector_size(32)));

#define VEC_ZIP_LOW 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#define VEC_ZIP_HIGH 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31

NL_INLINE vec vec_all(float x) { return _mm512_set1_ps(x); }
NL_INLINE vec vec_fma(vec a, vec b, vec c) { return _mm512_fmadd_ps(a, b, c); }
NL_INLINE vec vec_fma_in_place(vec a, vec b, vec c) {
  __asm__("vfmadd231ps %1, %2, %0" : "+v"(c) : "vm"(a), "v"(b));
  return c;
}
NL_INLINE vec vec_at_least(vec x, vec low) { return _mm512_max_ps(low, x); }
NL_INLINE vec vec_at_most(vec x, vec high) { return _mm512_min_ps(high, x); }
NL_INLINE vec_wide vec_multiply_halves(vec_wide a, vec_wide b) {
  return (vec_wide)_mm512_mul_epu32((__m512i)a, (__m512i)b);
}
NL_INLINE vec vec_sqrt(vec x) { return _mm512_sqrt_ps(x); }
NL_INLINE vec vec_if_between(vec g, vec x, vec low, vec high) {
  return _mm512_maskz_mov_ps(_mm512_mask_cmp_ps_mask(_mm512_cmp_ps_mask(x, low, _CMP_NLE_UQ), x, high, _CMP_NGE_UQ), g);
}
NL_INLINE vec vec_permute(vec x, vec_int from) { return _mm512_permutexvar_ps((__m512i)from, x); }

NL_INLINE __mmask16 first_lanes(int64_t count) { return (__mmask16)((1U << count) - 1); }
NL_INLINE vec vec_load_few(const float *from, int64_t count) { return _mm512_maskz_loadu_ps(first_lanes(count), from); }
NL_INLINE void vec_store_few(float *to, vec x, int64_t count) { _mm512_mask_storeu_ps(to, first_lanes(count), x); }
NL_INLINE void vec_stream(float *to, vec x) { _mm512_stream_ps(to, x); }
NL_INLINE void vec_stream_shorts(void *to, vec_short x) { _mm256_stream_si256(to, (__m256i)x); }
NL_INLINE void vec_end_streams(void) { _mm_sfence(); }

NL_INLINE void vec_add_to_doubles(double *to, vec x) {
  _mm512_storeu_pd(to, _mm512_loadu_pd(to) + _mm512_cvtps_pd(_mm512_castps512_ps256(x)));
  _mm512_storeu_pd(to + 8, _mm512_loadu_pd(to + 8) + _mm512_cvtps_pd(_mm512_extractf32x8_ps(x, 1)));
}

NL_INLINE vec_bits vec_widen(vec_short x) { return (vec_bits)_mm512_cvtepu16_epi32((__m256i)x); }
NL_INLINE vec_short vec_narrow(vec_bits x) { return (vec_short)_mm512_cvtepi32_epi16((__m512i)x); }
NL_INLINE vec vec_from_halves(vec_short x) { return _mm512_cvtph_ps((__m256i)x); }
NL_INLINE vec_short vec_to_halves(vec x) { return (vec_short)_mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT); }

NL_INLINE vec_short vec_load_few_shorts(const uint16_t *from, int64_t count) {
  return (vec_short)_mm256_maskz_loadu_epi16(first_lanes(count), from);
}
NL_INLINE void vec_store_few_shorts(uint16_t *to, vec_short x, int64_t count) {
  _mm256_mask_storeu_epi16(to, first_lanes(count), (__m256i)x);
}

/* In assembly, so that the compiler need not be let use these instructions elsewhere. */
#define VEC_BFLOAT
NL_INLINE bool vec_has_bfloat(void) { return __builtin_cpu_supports("avx512bf16"); }
NL_INLINE vec_short vec_to_bfloats(vec x) {
  vec_short rounded;
  __asm__ volatile("vcvtneps2bf16 %1, %0" : "=v"(rounded) : "v"(x));
  return rounded;
}
NL_INLINE vec vec_pairs(vec first, vec second) {
  const __m512i zip = _mm512_set_epi16(31, 15, 30, 14, 29, 13, 28, 12, 27, 11, 26, 10, 25, 9, 24, 8, 23, 7, 22, 6, 21,
                                       5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
  __m512i both;
  __asm__ volatile("vcvtne2ps2bf16 %1, %2, %0" : "=v"(both) : "v"(first), "v"(second));
  return (vec)_mm512_permutexvar_epi16(zip, both);
}
NL_INLINE vec vec_dot_in_place(vec a, vec b, vec c) {
  __asm__("vdpbf16ps %1, %2, %0" : "+v"(c) : "vm"(a), "v"(b));
  return c;
}
