/* stream.h: writing past the caches, for kernels with no multiplying to hide fetching their output behind. */
#ifndef NL_STREAM_H
#define NL_STREAM_H
#include "backend/cpu/elements.h"
#include "backend/cpu/work.h"

/* A map that the caches could not keep until it is read is better written past them, which saves reading it first. */
static inline bool nl_worth_streaming(const nl_tensor *map, int64_t row_length) {
  enum { FEWEST_BYTES = 12 << 20 };
  int64_t bytes = nl_element_bytes(map->dtype);
  return nl_tensor_count(map) * bytes >= FEWEST_BYTES && (uintptr_t)nl_tensor_data(map) % NL_ALIGNMENT == 0 &&
         row_length * bytes % NL_ALIGNMENT == 0;
}

NL_INLINE void nl_write(void *map, int64_t index, vec x, int64_t count, bool streams, nl_dtype type) {
  if (!streams || count < LANES)
    vec_write(map, index, x, count, type);
  else if (type == NL_F32)
    vec_stream(nl_element(map, index, type), x);
  else
    vec_stream_shorts(nl_element(map, index, type), vec_to_shorts(x, type));
}

#endif
