/* parameter.h: what makes a tensor trainable. It belongs to the tensor, so a tied weight has one gradient. */
#ifndef NL_PARAMETER_H
#define NL_PARAMETER_H
#include "tensor/tensor.h"

typedef struct {
  int references;
  int form; /* counts the changes of its tensor's type or size */
  bool frozen;
  nl_tensor gradient;       /* made on first use, so that inference never pays for it */
  uint64_t cleared_version; /* of the gradient's storage, when it was last zeroed */
} nl_parameter;

nl_parameter *nl_parameter_new(void); /* or NULL */
nl_parameter *nl_parameter_share(nl_parameter *parameter);
void nl_parameter_release(nl_parameter *parameter); /* accepts NULL */

/* Makes sure that the gradient exists with the value's type and shape. A new one is zero, unless only the type has
 * changed. */
nl_status nl_parameter_fit_gradient(nl_parameter *parameter, nl_dtype dtype, nl_shape shape, nl_error *err);
void nl_parameter_set_gradient(nl_parameter *parameter, const nl_tensor *gradient);
nl_status nl_parameter_clear_gradient(nl_parameter *parameter, nl_error *err);
/* It is not frozen, and something has written to its gradient since that was cleared. As in PyTorch, an optimizer
 * leaves any other parameter alone, weight decay included. */
bool nl_parameter_needs_update(const nl_parameter *parameter);

#endif
