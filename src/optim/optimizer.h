/* optimizer.h: what an optimizer remembers of each parameter, and the fused updates. */
#ifndef NL_OPTIMIZER_H
#define NL_OPTIMIZER_H
#include "backend/kernels.h"
#include "nn/parameter.h"

enum { NL_SLOT_TENSORS = 3 };

typedef struct {
  int64_t steps;                      /* updates so far; a parameter with no gradient takes none */
  nl_tensor tensors[NL_SLOT_TENSORS]; /* such as momentum; each is made on first use */
} nl_slot;                            /* zeroed, it is new */

void nl_slot_clear(nl_slot *slot);
/* Makes sure that tensor `index` exists, as zeros if it is new, with the type and shape of `value`. */
nl_status nl_slot_fit(nl_slot *slot, int index, const nl_tensor *value, nl_error *err);

/* The Euclidean norm of a contiguous floating-point tensor, from one pass that writes nothing. */
nl_status nl_gradient_norm(double *norm, const nl_tensor *gradient, nl_error *err);

/* One step on a contiguous floating-point `value`. The slot counts it, so `settings.step` is not read. */
nl_status nl_sgd_update(const nl_tensor *value, nl_parameter *parameter, nl_slot *slot, nl_sgd_step settings,
                        nl_error *err);
nl_status nl_adam_update(const nl_tensor *value, nl_parameter *parameter, nl_slot *slot, nl_adam_step settings,
                         nl_error *err);

#endif
