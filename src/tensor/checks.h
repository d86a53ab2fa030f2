/* checks.h: the refusals that several layers share. */
#ifndef NL_CHECKS_H
#define NL_CHECKS_H
#include "tensor/tensor.h"

/* nl_shape_is_valid, with the reason. */
nl_status nl_check_shape(nl_shape shape, nl_error *err);
/* That it is not read-only, and that no two of its elements may share a place. */
nl_status nl_check_writable(const nl_tensor *tensor, nl_error *err);
/* Whether two elements may share a place other than by a stride of 0, as sliding windows do. */
bool nl_tensor_has_overlapping_rows(const nl_tensor *tensor);

#endif
