#include "tensor/checks.h"

nl_status nl_check_shape(nl_shape shape, nl_error *err) {
  if (nl_shape_is_valid(shape)) return NL_OK;
  bool negative = false;
  for (int d = 0; d < shape.rank; d++) negative |= shape.size[d] < 0;
  return nl_fail(err, NL_INVALID, "a tensor cannot have size %s%s", nl_shape_text(shape).text,
                 negative ? "" : ": the limit is 2^48 elements");
}

/* Each dimension must step past all that those with smaller strides reach. */
bool nl_tensor_has_overlapping_rows(const nl_tensor *tensor) {
  const int64_t *size = tensor->shape.size, *stride = tensor->stride;
  if (nl_tensor_count(tensor) == 0) return false;
  for (int d = 0; d < tensor->shape.rank; d++) {
    int64_t reach = 0;
    for (int other = 0; other < tensor->shape.rank && size[d] > 1; other++)
      if (other != d && stride[other] <= stride[d]) reach += (size[other] - 1) * stride[other];
    if (reach > 0 && reach >= stride[d]) return true;
  }
  return false;
}

nl_status nl_check_writable(const nl_tensor *tensor, nl_error *err) {
  if (tensor->read_only) return nl_fail(err, NL_INVALID, "the tensor is read-only; clone it first");
  if (nl_tensor_is_expanded(tensor)) return nl_fail(err, NL_INVALID, "an expanded tensor cannot be written in place");
  if (nl_tensor_has_overlapping_rows(tensor))
    return nl_fail(err, NL_INVALID, "a tensor whose rows overlap cannot be written in place");
  return NL_OK;
}
