/* baseline.h: 4 floats, in SSE2's 16 registers or NEON's 32. vector.h describes these functions. */
typedef float vec __attribute__((vector_size(16)));
typedef uint64_t vec_wide __attribute__((vector_size(16)));
typedef int32_t vec_int __attribute__((vector_size(16)));
typedef uint32_t vec_bits __attribute__((vector_size(16)));
typedef uint16_t vec_short __attribute__((vector_size(8)));

#ifdef __aarch64__
#include <arm_neon.h>

enum { LANES = 4, TILE_ROWS = 5, TILE_VECTORS = 4 };

NL_INLINE vec vec_fma(vec a, vec b, vec c) { return vfmaq_f32(c, a, b); }
NL_INLINE vec vec_at_least(vec x, vec low) { return vmaxq_f32(x, low); }
NL_INLINE vec vec_at_most(vec x, vec high) { return vminq_f32(x, high); }
NL_INLINE vec_wide vec_multiply_halves(vec_wide a, vec_wide b) { return (a & UINT32_MAX) * (b & UINT32_MAX); }
NL_INLINE vec vec_sqrt(vec x) { return vsqrtq_f32(x); }
NL_INLINE void vec_stream(float *to, vec x) { vst1q_f32(to, x); }
NL_INLINE void vec_stream_shorts(void *to, vec_short x) { vst1_u16(to, x); }
NL_INLINE void vec_end_streams(void) {}

NL_INLINE vec_bits vec_widen(vec_short x) { return vmovl_u16(x); }
NL_INLINE vec_short vec_narrow(vec_bits x) { return vmovn_u32(x); }
NL_INLINE vec vec_from_halves(vec_short x) { return vcvt_f32_f16(vreinterpret_f16_u16(x)); }
NL_INLINE vec_short vec_to_halves(vec x) { return vreinterpret_u16_f16(vcvt_f16_f32(x)); }

#else
#include <emmintrin.h>

enum { LANES = 4, TILE_ROWS = 6, TILE_VECTORS = 2 };

NL_INLINE vec vec_fma(vec a, vec b, vec c) {
  vec sum = a * b + c;
  __asm__ volatile("" : "+x"(sum)); /* or gcc puts off the tile's additions, and spills their terms */
  return sum;
}
NL_INLINE vec vec_at_least(vec x, vec low) { return _mm_max_ps(low, x); }
NL_INLINE vec vec_at_most(vec x, vec high) { return _mm_min_ps(high, x); }
NL_INLINE vec_wide vec_multiply_halves(vec_wide a, vec_wide b) {
  return (vec_wide)_mm_mul_epu32((__m128i)a, (__m128i)b);
}
NL_INLINE vec vec_sqrt(vec x) { return _mm_sqrt_ps(x); }
NL_INLINE void vec_stream(float *to, vec x) { _mm_stream_ps(to, x); }
NL_INLINE void vec_stream_shorts(void *to, vec_short x) { _mm_stream_si64(to, (long long)x); }
NL_INLINE void vec_end_streams(void) { _mm_sfence(); }

NL_INLINE vec_bits vec_widen(vec_short x) { return __builtin_convertvector(x, vec_bits); }
NL_INLINE vec_short vec_narrow(vec_bits x) { return __builtin_convertvector(x, vec_short); }

/* SSE2 knows no halves. One below 2^-14 counts in steps of 2^-24, as the floats from 0.5 do. */
enum { HALF_REBIAS = (127 - 15) << 23 };

NL_INLINE vec vec_from_halves(vec_short x) {
  vec_int bits = (vec_int)vec_widen(x), size = bits & 0x7fff, is_tiny = size < 0x400;
  vec_int normal = (size << 13) + HALF_REBIAS + ((size >= 0x7c00) & HALF_REBIAS);
  vec_int tiny = (vec_int)(__builtin_convertvector(size, vec) * 0x1p-24F);
  return (vec)((vec_bits)((is_tiny & tiny) | (~is_tiny & normal)) | (vec_bits)(bits & 0x8000) << 16);
}

NL_INLINE vec_short vec_to_halves(vec x) {
  vec size = vec_at_most((vec)((vec_int)x & INT32_MAX), _mm_set1_ps(0x1p16F));
  vec_bits bits = (vec_bits)size, is_tiny = (vec_bits)(size < 0x1p-14F), is_nan = (vec_bits)_mm_cmpunord_ps(x, x);
  vec_bits normal = (bits - HALF_REBIAS + 0xfff + (bits >> 13 & 1)) >> 13, tiny = (vec_bits)(size + 0.5F) & 0x7ff;
  return vec_narrow((is_tiny & tiny) | (is_nan & 0x7e00) | (~(is_tiny | is_nan) & normal) |
                    ((vec_bits)x >> 16 & 0x8000));
}
#endif

#define VEC_ZIP_LOW 0, 4, 1, 5
#define VEC_ZIP_HIGH 2, 6, 3, 7

NL_INLINE vec vec_all(float x) { return (vec){x, x, x, x}; }
NL_INLINE vec vec_fma_in_place(vec a, vec b, vec c) { return vec_fma(a, b, c); }
NL_INLINE vec vec_if_between(vec g, vec x, vec low, vec high) {
  return (vec)((vec_int)g & ~((x <= low) | (x >= high)));
}
NL_INLINE vec vec_permute(vec x, vec_int from) { return (vec){x[from[0]], x[from[1]], x[from[2]], x[from[3]]}; }

NL_INLINE vec vec_load_few(const float *from, int64_t count) {
  return (vec){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}

NL_INLINE void vec_store_few(float *to, vec x, int64_t count) {
  to[0] = x[0];
  if (count > 1) to[1] = x[1];
  if (count > 2) to[2] = x[2];
}

NL_INLINE void vec_add_to_doubles(double *to, vec x) { NL_UNROLL for (int i = 0; i < LANES; i++) to[i] += x[i]; }
