/* avx2.h: 16 registers of 8 floats. vector.h describes these functions. */
#include <immintrin.h>

enum { LANES = 8, TILE_ROWS = 6, TILE_VECTORS = 2 };
typedef float vec __attribute__((vector_size(32)));
typedef uint64_t vec_wide __attribute__((vector_size(32)));
typedef int32_t vec_int __attribute__((vector_size(32)));
typedef uint32_t vec_bits __attribute__((vector_size(32)));
typedef uint16_t vec_short __attribute__((vector_size(16)));

#define VEC_ZIP_LOW 0, 8, 1, 9, 2, 10, 3, 11
#define VEC_ZIP_HIGH 4, 12, 5, 13, 6, 14, 7, 15

NL_INLINE vec vec_all(float x) { return _mm256_set1_ps(x); }
NL_INLINE vec vec_fma(vec a, vec b, vec c) { return _mm256_fmadd_ps(a, b, c); }
NL_INLINE vec vec_fma_in_place(vec a, vec b, vec c) {
  __asm__("vfmadd231ps %1, %2, %0" : "+x"(c) : "xm"(a), "x"(b));
  return c;
}
NL_INLINE vec vec_at_least(vec x, vec low) { return _mm256_max_ps(low, x); }
NL_INLINE vec vec_at_most(vec x, vec high) { return _mm256_min_ps(high, x); }
NL_INLINE vec_wide vec_multiply_halves(vec_wide a, vec_wide b) {
  return (vec_wide)_mm256_mul_epu32((__m256i)a, (__m256i)b);
}
NL_INLINE vec vec_sqrt(vec x) { return _mm256_sqrt_ps(x); }
NL_INLINE vec vec_if_between(vec g, vec x, vec low, vec high) {
  return (vec)((vec_int)g & ~((x <= low) | (x >= high)));
}
NL_INLINE vec vec_permute(vec x, vec_int from) { return _mm256_permutevar8x32_ps(x, (__m256i)from); }

NL_INLINE __m256i first_lanes(int64_t count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
NL_INLINE vec vec_load_few(const float *from, int64_t count) { return _mm256_maskload_ps(from, first_lanes(count)); }
NL_INLINE void vec_store_few(float *to, vec x, int64_t count) { _mm256_maskstore_ps(to, first_lanes(count), x); }
NL_INLINE void vec_stream(float *to, vec x) { _mm256_stream_ps(to, x); }
NL_INLINE void vec_stream_shorts(void *to, vec_short x) { _mm_stream_si128(to, (__m128i)x); }
NL_INLINE void vec_end_streams(void) { _mm_sfence(); }

NL_INLINE void vec_add_to_doubles(double *to, vec x) {
  _mm256_storeu_pd(to, _mm256_loadu_pd(to) + _mm256_cvtps_pd(_mm256_castps256_ps128(x)));
  _mm256_storeu_pd(to + 4, _mm256_loadu_pd(to + 4) + _mm256_cvtps_pd(_mm256_extractf128_ps(x, 1)));
}

NL_INLINE vec_bits vec_widen(vec_short x) { return (vec_bits)_mm256_cvtepu16_epi32((__m128i)x); }
NL_INLINE vec_short vec_narrow(vec_bits x) {
  return (vec_short)_mm_packus_epi32(_mm256_castsi256_si128((__m256i)x), _mm256_extracti128_si256((__m256i)x, 1));
}
NL_INLINE vec vec_from_halves(vec_short x) { return _mm256_cvtph_ps((__m128i)x); }
NL_INLINE vec_short vec_to_halves(vec x) { return (vec_short)_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT); }
