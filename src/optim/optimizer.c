#include "optim/optimizer.h"

#include "backend/fill.h"
#include "base/trace.h"
#include <math.h>

void nl_slot_clear(nl_slot *slot) {
  slot->steps = 0;
  for (int i = 0; i < NL_SLOT_TENSORS; i++) nl_tensor_release(&slot->tensors[i]);
}

nl_status nl_slot_fit(nl_slot *slot, int index, const nl_tensor *value, nl_error *err) {
  nl_tensor *tensor = &slot->tensors[index];
  if (!tensor->storage) return nl_tensor_new_zeros(tensor, value->dtype, value->shape, err);
  if (tensor->dtype == value->dtype && nl_shape_equal(tensor->shape, value->shape)) return NL_OK;
  return nl_fail(err, NL_INVALID, "a parameter is now %s of size %s, but the optimizer's state is %s of size %s",
                 nl_dtype_name(value->dtype), nl_shape_text(value->shape).text, nl_dtype_name(tensor->dtype),
                 nl_shape_text(tensor->shape).text);
}

static nl_status prepare(const nl_tensor *value, nl_parameter *parameter, nl_slot *slot, int tensors, nl_error *err) {
  NL_TRY(nl_parameter_fit_gradient(parameter, value->dtype, value->shape, err));
  if (!nl_dtype_is_float(value->dtype) || !nl_tensor_has_layout(value, NL_CONTIGUOUS) ||
      !nl_tensor_has_layout(&parameter->gradient, NL_CONTIGUOUS))
    return nl_fail(err, NL_INVALID, "a parameter of size %s and its gradient must be contiguous and floating-point",
                   nl_shape_text(value->shape).text);
  for (int i = 0; i < tensors; i++) {
    NL_TRY(nl_slot_fit(slot, i, value, err));
    nl_tensor_changed(&slot->tensors[i]);
  }
  slot->steps++;
  nl_error_set(err, "out of memory in an optimizer's step");
  return NL_OK;
}

/* `passes` counts the reads and writes of tensors like `value`. */
static void trace(int64_t start, const char *name, const nl_tensor *value, int passes) {
  nl_trace_event *event = nl_trace_end(start, name);
  if (!event) return;
  NL_TRACE_APPEND(event->shapes, "", nl_shape_text(value->shape).text);
  event->flops = (double)nl_tensor_count(value);
  event->bytes = event->flops * (double)nl_dtype_bytes(value->dtype) * passes;
}

nl_status nl_gradient_norm(double *norm, const nl_tensor *gradient, nl_error *err) {
  if (!nl_dtype_is_float(gradient->dtype) || !nl_tensor_has_layout(gradient, NL_CONTIGUOUS))
    return nl_fail(err, NL_INVALID, "a gradient of size %s must be contiguous and floating-point",
                   nl_shape_text(gradient->shape).text);
  nl_tensor sum;
  NL_TRY(nl_tensor_new_zeros(&sum, NL_F64, NL_SHAPE(1), err));
  nl_error_set(err, "out of memory in measuring a gradient");
  int64_t start = nl_trace_begin();
  nl_status status = nl_kernels_for(gradient)->sum_of_squares(&sum, gradient);
  trace(start, "GradientNorm", gradient, 1);
  *norm = sqrt(*(const double *)nl_tensor_data(&sum));
  nl_tensor_release(&sum);
  return status;
}

nl_status nl_sgd_update(const nl_tensor *value, nl_parameter *parameter, nl_slot *slot, nl_sgd_step settings,
                        nl_error *err) {
  bool has_velocity = settings.momentum != 0, had_velocity = slot->tensors[0].storage != NULL;
  NL_TRY(prepare(value, parameter, slot, has_velocity, err));
  settings.step = had_velocity ? slot->steps : 1;
  int64_t start = nl_trace_begin();
  NL_TRY(nl_kernels_for(value)->sgd(value, &parameter->gradient, has_velocity ? &slot->tensors[0] : NULL, &settings));
  trace(start, "SGD", value, has_velocity ? 5 : 3);
  return NL_OK;
}

nl_status nl_adam_update(const nl_tensor *value, nl_parameter *parameter, nl_slot *slot, nl_adam_step settings,
                         nl_error *err) {
  NL_TRY(prepare(value, parameter, slot, 2, err));
  settings.step = slot->steps;
  int64_t start = nl_trace_begin();
  NL_TRY(nl_kernels_for(value)->adam(value, &parameter->gradient, &slot->tensors[0], &slot->tensors[1], &settings));
  trace(start, "Adam", value, 7);
  return NL_OK;
}
