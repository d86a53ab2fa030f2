#include "backend/fill.h"

#include "backend/kernels.h"

nl_status nl_fill(const nl_tensor *tensor, nl_scalar value, nl_error *err) {
  nl_tensor single;
  NL_TRY(nl_tensor_new(&single, tensor->dtype, (nl_shape){0}, NL_CONTIGUOUS, err));
  nl_tensor_set_first(&single, value);
  nl_tensor repeated = nl_tensor_expand(&single, tensor->shape);
  nl_status status = nl_kernels_for(tensor)->copy(tensor, &repeated);
  nl_tensor_release(&single);
  return status == NL_OK ? NL_OK : nl_fail(err, status, "out of memory");
}

nl_status nl_tensor_new_zeros(nl_tensor *tensor, nl_dtype dtype, nl_shape shape, nl_error *err) {
  NL_TRY(nl_tensor_new(tensor, dtype, shape, NL_CONTIGUOUS, err));
  nl_status status = nl_fill(tensor, nl_integer(0), err);
  if (status != NL_OK) nl_tensor_release(tensor);
  return status;
}
