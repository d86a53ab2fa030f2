#include "graph/ops/window.h"

#include "base/arith.h"

void nl_check_map(nl_record *r, const nl_node *x) {
  if (x->shape.rank != 4 || nl_shape_count(x->shape) == 0)
    nl_reject(r, "expected a batch of images, NxCxHxW, but got size %s", nl_shape_text(x->shape).text);
  if (!nl_dtype_is_float(x->dtype))
    nl_reject(r, "expected a floating-point input, but got %s", nl_dtype_name(x->dtype));
}

void nl_check_window(nl_record *r, const nl_window *w) {
  enum { LARGEST = 1 << 15 }; /* so that the kernels' int arithmetic cannot overflow */
  for (int axis = 0; axis < 2; axis++) {
    int kernel = w->kernel[axis], stride = w->stride[axis], pad = w->pad[axis], dilation = w->dilation[axis];
    if (nl_min(nl_min(kernel, stride), dilation) < 1 || pad < 0 ||
        nl_max(nl_max(kernel, stride), nl_max(pad, dilation)) > LARGEST)
      nl_reject(r, "kernel %d, stride %d, padding %d and dilation %d make no window", kernel, stride, pad, dilation);
  }
}

bool nl_take_kernel_size(nl_record *r, nl_window *window, const nl_node *weight) {
  const int64_t *filter = weight->shape.size;
  if (weight->shape.rank != 4 || nl_shape_count(weight->shape) == 0 || filter[2] > INT32_MAX || filter[3] > INT32_MAX ||
      window->groups < 1 || filter[0] % window->groups != 0) {
    nl_reject(r, "a weight of size %s makes no convolution with %d groups", nl_shape_text(weight->shape).text,
              window->groups);
    return false;
  }
  window->kernel[0] = (int)filter[2];
  window->kernel[1] = (int)filter[3];
  return true;
}

nl_shape nl_window_shape(nl_record *r, const nl_node *x, const nl_window *w, bool round_up) {
  nl_shape shape = x->shape;
  nl_check_map(r, x);
  nl_check_window(r, w);
  for (int axis = 0; axis < 2 && r->status == NL_OK; axis++) {
    int kernel = w->kernel[axis], stride = w->stride[axis], pad = w->pad[axis], dilation = w->dilation[axis];
    int64_t size = x->shape.size[2 + axis];
    int64_t room = size + 2L * pad - (int64_t)dilation * (kernel - 1) - 1 + (round_up ? stride - 1 : 0);
    if (room < 0)
      nl_reject(r, "an input of size %s is too small for a %dx%d window", nl_shape_text(x->shape).text, w->kernel[0],
                w->kernel[1]);
    int64_t count = room / stride + 1;
    shape.size[2 + axis] = count - (round_up && (count - 1) * stride >= size + pad); /* none starts in the padding */
  }
  return shape;
}
