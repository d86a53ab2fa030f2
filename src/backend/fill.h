/* fill.h: tensors of one value. */
#ifndef NL_FILL_H
#define NL_FILL_H
#include "tensor/tensor.h"

nl_status nl_fill(const nl_tensor *tensor, nl_scalar value, nl_error *err);
/* Contiguous. On failure *tensor is zeroed. */
nl_status nl_tensor_new_zeros(nl_tensor *tensor, nl_dtype dtype, nl_shape shape, nl_error *err);

#endif
