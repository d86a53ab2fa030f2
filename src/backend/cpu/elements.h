/* elements.h: the elements of maps, which are floats or 16 bits wide. Kernels compute in float, and convert as they
 * read and write. A loop wants its `type` to be a constant, which NL_WITH_TYPE makes it. */
#ifndef NL_ELEMENTS_H
#define NL_ELEMENTS_H
#include "backend/cpu/vector.h"
#include "tensor/tensor.h"

/* Calls an inline function, with the type after its other arguments. */
#define NL_WITH_TYPE(type, function, ...)                                                                              \
  ((type) == NL_F32    ? function(__VA_ARGS__, NL_F32)                                                                 \
   : (type) == NL_BF16 ? function(__VA_ARGS__, NL_BF16)                                                                \
                       : function(__VA_ARGS__, NL_F16))

static inline void *nl_elements(const nl_tensor *map) { return map ? nl_tensor_data(map) : NULL; }

NL_INLINE int64_t nl_element_bytes(nl_dtype type) { return type == NL_F32 ? sizeof(float) : sizeof(uint16_t); }

NL_INLINE void *nl_element(const void *map, int64_t index, nl_dtype type) {
  return (char *)map + index * nl_element_bytes(type);
}

/* To the nearest bfloat16, ties to even, in the low half of each lane. Unlike the processor's, it keeps denormals. */
NL_INLINE vec_bits vec_round_to_bfloat(vec x) {
  vec_bits bits = (vec_bits)x, rounded = bits + 0x7fff + (bits >> 16 & 1);
  return (vec_bits)vec_where(vec_is_nan(x), (vec)(bits | 0x400000), (vec)rounded) >> 16;
}

NL_INLINE vec vec_from_shorts(vec_short x, nl_dtype type) {
  return type == NL_BF16 ? (vec)(vec_widen(x) << 16) : vec_from_halves(x);
}

NL_INLINE vec_short vec_to_shorts(vec x, nl_dtype type) {
  if (type != NL_BF16) return vec_to_halves(x);
  if (__builtin_expect(vec_has_bfloat(), 1)) return vec_to_bfloats(x);
  return vec_narrow(vec_round_to_bfloat(x));
}

/* As vec_load and vec_store, at element `index` of the map. */
NL_INLINE vec vec_read(const void *map, int64_t index, int64_t count, nl_dtype type) {
  const void *from = nl_element(map, index, type);
  if (type == NL_F32) return vec_load(from, count);
  vec_short x;
  if (__builtin_expect(count < LANES, 0))
    x = vec_load_few_shorts(from, count);
  else
    memcpy(&x, from, sizeof x);
  return vec_from_shorts(x, type);
}

NL_INLINE void vec_write(void *map, int64_t index, vec x, int64_t count, nl_dtype type) {
  void *to = nl_element(map, index, type);
  if (type == NL_F32) {
    vec_store(to, x, count);
    return;
  }
  vec_short narrow = vec_to_shorts(x, type);
  if (__builtin_expect(count < LANES, 0))
    vec_store_few_shorts(to, narrow, count);
  else
    memcpy(to, &narrow, sizeof narrow);
}

#endif
