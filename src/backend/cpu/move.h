/* move.h: copying a block of floats from one order to another. */
#ifndef NL_MOVE_H
#define NL_MOVE_H
#include "backend/cpu/vector.h"

typedef struct {
  int64_t size, to_stride, from_stride;
} nl_move_axis;

/* `along` has a stride of 1 in `to`. It is fast if some axis has that in `from`. */
void nl_move(float *to, const float *from, nl_move_axis along, nl_move_axis second, nl_move_axis third)
    NL_PER_ISA(nl_move);

#endif
