/* rows.h: walks tensors of one shape together, one innermost row at a time, whatever their strides. */
#ifndef NL_ROWS_H
#define NL_ROWS_H
#include "tensor/tensor.h"

enum { NL_ROW_OPERANDS = 4 };

typedef struct {
  void *data[NL_ROW_OPERANDS];
  int64_t stride[NL_ROW_OPERANDS]; /* in elements */
  int64_t length;
} nl_row;

/* Visits every element once, on the pool, in rows of at most `longest`. Dimensions are ordered and merged by the first
 * tensor's strides, so dense tensors of one layout are one long row. Nothing about the order can be relied on. */
void nl_each_row(const nl_tensor *const *tensors, int count, int64_t longest,
                 void (*visit)(const nl_row *row, void *context), void *context);

/* The element offset of position `index`, in logical order, of `shape` under `stride`. */
static inline int64_t nl_offset_of(int64_t index, const nl_shape *shape, const int64_t *stride) {
  int64_t offset = 0;
  for (int d = shape->rank - 1; d >= 0 && index > 0; index /= shape->size[d--])
    offset += index % shape->size[d] * stride[d];
  return offset;
}

/* The address `offset` elements past the tensor's first. */
static inline void *nl_element_at(const nl_tensor *tensor, int64_t offset) {
  return (char *)nl_tensor_data(tensor) + offset * (int64_t)nl_dtype_bytes(tensor->dtype);
}

#endif
