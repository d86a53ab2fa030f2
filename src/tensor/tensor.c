#include "tensor/tensor.h"

#include "base/memory.h"
#include "tensor/checks.h"
#include "tensor/memo.h"
#include <stdlib.h>

static nl_storage *new_storage(size_t bytes) {
  nl_storage *storage = malloc(sizeof *storage);
  if (!storage) return NULL;
  *storage = (nl_storage){.data = nl_alloc(bytes), .bytes = bytes, .device = NL_HOST, .references = 1};
  if (storage->data) return storage;
  free(storage);
  return NULL;
}

nl_status nl_tensor_new(nl_tensor *tensor, nl_dtype dtype, nl_shape shape, nl_layout layout, nl_error *err) {
  nl_error unread;
  if (!err) err = &unread;
  *tensor = (nl_tensor){0};
  NL_TRY(nl_check_shape(shape, err));
  size_t bytes = nl_shape_count(shape) * nl_dtype_bytes(dtype);
  nl_tensor flat = {.storage = new_storage(bytes), .dtype = dtype};
  if (!flat.storage)
    return nl_fail(err, NL_NO_MEMORY, "out of memory for a %s tensor of size %s (%zu MB)", nl_dtype_name(dtype),
                   nl_shape_text(shape).text, bytes / 1000000);
  *tensor = nl_tensor_dense_view(&flat, shape, layout);
  return NL_OK;
}

nl_tensor nl_tensor_share(const nl_tensor *view) {
  if (view->storage) view->storage->references++;
  return *view;
}

void nl_tensor_release(nl_tensor *tensor) {
  if (tensor->storage && --tensor->storage->references == 0) {
    nl_memo_free_all(tensor->storage);
    if (tensor->storage->release)
      tensor->storage->release(tensor->storage->owner);
    else
      nl_free(tensor->storage->data);
    free(tensor->storage);
  }
  *tensor = (nl_tensor){0};
}

nl_scalar nl_tensor_first(const nl_tensor *tensor) {
  nl_scalar value = {.is_integer = !nl_dtype_is_float(tensor->dtype)};
  nl_read_doubles(&value.real, nl_tensor_data(tensor), tensor->dtype, 0, 1);
  if (value.is_integer) nl_read_integers(&value.integer, nl_tensor_data(tensor), tensor->dtype, 0, 1);
  return value;
}

void nl_tensor_set_first(const nl_tensor *tensor, nl_scalar value) {
  if (value.is_integer)
    nl_write_integers(nl_tensor_data(tensor), tensor->dtype, 0, &value.integer, 1);
  else
    nl_write_doubles(nl_tensor_data(tensor), tensor->dtype, 0, &value.real, 1);
}

static bool same_strides(const nl_tensor *a, const nl_tensor *b) {
  for (int d = 0; d < a->shape.rank; d++)
    if (a->shape.size[d] != 1 && a->stride[d] != b->stride[d]) return false;
  return true;
}

bool nl_tensor_has_layout(const nl_tensor *tensor, nl_layout layout) {
  nl_tensor dense = nl_tensor_dense_view(tensor, tensor->shape, layout);
  return nl_tensor_count(tensor) == 0 || same_strides(tensor, &dense);
}

bool nl_tensor_same_view(const nl_tensor *a, const nl_tensor *b) {
  return a->storage == b->storage && a->offset == b->offset && nl_shape_equal(a->shape, b->shape) && same_strides(a, b);
}

static int64_t last_offset(const nl_tensor *tensor) {
  int64_t last = tensor->offset;
  for (int d = 0; d < tensor->shape.rank; d++) last += (tensor->shape.size[d] - 1) * tensor->stride[d];
  return last;
}

bool nl_tensor_may_overlap(const nl_tensor *a, const nl_tensor *b) {
  return a->storage == b->storage && a->offset <= last_offset(b) && b->offset <= last_offset(a);
}

bool nl_tensor_is_expanded(const nl_tensor *tensor) {
  for (int d = 0; d < tensor->shape.rank; d++)
    if (tensor->shape.size[d] > 1 && tensor->stride[d] == 0) return nl_tensor_count(tensor) > 0;
  return false;
}

nl_tensor nl_tensor_narrow(const nl_tensor *tensor, int dim, int64_t start, int64_t length) {
  nl_tensor view = *tensor;
  view.shape.size[dim] = length;
  if (nl_tensor_count(&view) > 0) view.offset += start * view.stride[dim];
  return view;
}

nl_tensor nl_tensor_select(const nl_tensor *tensor, int dim, int64_t index) {
  nl_tensor view = nl_tensor_narrow(tensor, dim, index, 1);
  view.shape.rank--;
  for (int d = dim; d < view.shape.rank; d++) {
    view.shape.size[d] = view.shape.size[d + 1];
    view.stride[d] = view.stride[d + 1];
  }
  return view;
}

nl_tensor nl_tensor_permute(const nl_tensor *tensor, const int *order) {
  nl_tensor view = *tensor;
  for (int d = 0; d < view.shape.rank; d++) {
    view.shape.size[d] = tensor->shape.size[order[d]];
    view.stride[d] = tensor->stride[order[d]];
  }
  return view;
}

nl_tensor nl_tensor_expand(const nl_tensor *tensor, nl_shape shape) {
  nl_tensor view = *tensor;
  view.shape = shape;
  for (int d = 0, source = tensor->shape.rank - shape.rank; d < shape.rank; d++, source++)
    view.stride[d] = source >= 0 && tensor->shape.size[source] == shape.size[d] ? tensor->stride[source] : 0;
  return view;
}

/* Walks both shapes from the end. A new dimension must fit inside one evenly strided run of old ones. */
bool nl_tensor_reshape(nl_tensor *view, const nl_tensor *tensor, nl_shape shape) {
  nl_tensor result = nl_tensor_dense_view(tensor, shape, NL_CONTIGUOUS);
  int64_t run = 1, stride = 1; /* what is left of the current run */
  for (int d = shape.rank - 1, old = tensor->shape.rank - 1; d >= 0 && nl_shape_count(shape) > 0; d--) {
    for (; run % shape.size[d] != 0; old--) {
      if (tensor->shape.size[old] == 1) continue;
      if (run == 1) stride = tensor->stride[old];
      if (tensor->stride[old] != run * stride) return false;
      run *= tensor->shape.size[old];
    }
    result.stride[d] = stride;
    stride *= shape.size[d];
    run /= shape.size[d];
  }
  *view = result;
  return true;
}

nl_tensor nl_tensor_dense_view(const nl_tensor *tensor, nl_shape shape, nl_layout layout) {
  static const int channels_last[4] = {0, 2, 3, 1};
  nl_tensor view = *tensor;
  view.shape = shape;
  int64_t stride = 1;
  for (int place = shape.rank - 1; place >= 0; place--) {
    int d = layout == NL_CHANNELS_LAST && shape.rank == 4 ? channels_last[place] : place;
    view.stride[d] = stride;
    stride *= shape.size[d];
  }
  return view;
}
