#include "nn/parameter.h"

#include "backend/fill.h"
#include "backend/kernels.h"
#include <stdlib.h>

nl_parameter *nl_parameter_new(void) {
  nl_parameter *parameter = calloc(1, sizeof *parameter);
  return parameter ? nl_parameter_share(parameter) : NULL;
}

nl_parameter *nl_parameter_share(nl_parameter *parameter) {
  parameter->references++;
  return parameter;
}

void nl_parameter_release(nl_parameter *parameter) {
  if (!parameter || --parameter->references > 0) return;
  nl_tensor_release(&parameter->gradient);
  free(parameter);
}

static bool has_been_written(const nl_parameter *parameter) {
  return parameter->gradient.storage && parameter->gradient.storage->version != parameter->cleared_version;
}

nl_status nl_parameter_fit_gradient(nl_parameter *parameter, nl_dtype dtype, nl_shape shape, nl_error *err) {
  const nl_tensor *old = &parameter->gradient;
  bool same_size = old->storage && nl_shape_equal(old->shape, shape);
  if (same_size && old->dtype == dtype) return NL_OK;
  nl_tensor gradient;
  NL_TRY(nl_tensor_new_zeros(&gradient, dtype, shape, err));
  bool converts = same_size && has_been_written(parameter);
  nl_status status = converts ? nl_kernels_for(&gradient)->copy(&gradient, old) : NL_OK;
  if (status == NL_OK) nl_parameter_set_gradient(parameter, &gradient);
  if (!converts) parameter->cleared_version = gradient.storage->version;
  nl_tensor_release(&gradient);
  return status == NL_OK ? NL_OK : nl_fail(err, status, "out of memory");
}

void nl_parameter_set_gradient(nl_parameter *parameter, const nl_tensor *gradient) {
  nl_tensor shared = nl_tensor_share(gradient);
  nl_tensor_release(&parameter->gradient);
  parameter->gradient = shared;
  parameter->cleared_version = shared.storage->version - 1; /* it may hold anything */
}

nl_status nl_parameter_clear_gradient(nl_parameter *parameter, nl_error *err) {
  if (!has_been_written(parameter)) return NL_OK;
  NL_TRY(nl_fill(&parameter->gradient, nl_integer(0), err));
  nl_tensor_changed(&parameter->gradient);
  parameter->cleared_version = parameter->gradient.storage->version;
  return NL_OK;
}

bool nl_parameter_needs_update(const nl_parameter *parameter) {
  return !parameter->frozen && has_been_written(parameter);
}
