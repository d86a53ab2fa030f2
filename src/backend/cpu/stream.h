/* stream.h: writing past the caches, for kernels with no multiplying to hide fetching their output behind. */
#ifndef NL_STREAM_H
#define NL_STREAM_H
#include "backend/cpu/vector.h"
#include "backend/cpu/work.h"

/* A map that the caches could not keep until it is read is better written past them, which saves reading it first. */
static inline bool nl_worth_streaming(const nl_tensor *map) {
  enum { FEWEST_FLOATS = 3 << 20 };
  return nl_tensor_count(map) >= FEWEST_FLOATS && (uintptr_t)nl_tensor_data(map) % NL_ALIGNMENT == 0;
}

static inline bool nl_fills_lines(int64_t floats) { return floats * sizeof(float) % NL_ALIGNMENT == 0; }

NL_INLINE void nl_write(float *to, vec x, int64_t count, bool streams) {
  if (streams && count >= LANES)
    vec_stream(to, x);
  else
    vec_store(to, x, count);
}

#endif
