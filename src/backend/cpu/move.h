/* move.h: copying a block of elements from one order to another. */
#ifndef NL_MOVE_H
#define NL_MOVE_H
#include "backend/cpu/elements.h"

typedef struct {
  int64_t size, to_stride, from_stride;
} nl_move_axis;

/* `along` has a stride of 1 in `to`. It is fast if some axis has that in `from`. */
void nl_move(float *to, const float *from, nl_move_axis along, nl_move_axis second, nl_move_axis third)
    NL_PER_ISA(nl_move);
/* The same for two axes, where `across` has a stride of 1 in `from`, converting between float and the 16-bit types. */
void nl_transpose_elements(void *to, nl_dtype to_type, const void *from, nl_dtype from_type, nl_move_axis along,
                           nl_move_axis across) NL_PER_ISA(nl_transpose_elements);

#endif
