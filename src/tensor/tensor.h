/* tensor.h: a tensor is a view (offset, sizes, strides) of a storage that is counted by reference.
 * An nl_tensor is a plain value. One that came from nl_tensor_new or nl_tensor_share owns a reference and must be
 * released; a copy or a view of it only borrows that reference. */
#ifndef NL_TENSOR_H
#define NL_TENSOR_H
#include "base/status.h"
#include "tensor/dtype.h"
#include "tensor/shape.h"
#include <stdatomic.h>

typedef enum { NL_HOST } nl_device;

typedef struct {
  void *data;
  size_t bytes;
  nl_device device;
  atomic_int references;
  atomic_uint_fast64_t version; /* counts writes in place, so that a record can tell that its input has changed */
  struct nl_memo *memos;        /* memo.h */
  void (*release)(void *owner); /* if set, `data` is borrowed, and this gives it back */
  void *owner;
} nl_storage;

typedef struct {
  nl_storage *storage; /* NULL in a zeroed or released tensor */
  int64_t offset;      /* in elements, as are the strides, none of which is negative */
  nl_dtype dtype;
  bool read_only; /* views inherit it */
  nl_shape shape;
  int64_t stride[NL_MAX_RANK];
} nl_tensor;

typedef enum {
  NL_CONTIGUOUS,    /* the last dimension varies fastest */
  NL_CHANNELS_LAST, /* [N,C,H,W] stored as N,H,W,C; the same as NL_CONTIGUOUS at other ranks */
} nl_layout;

/* Uninitialised. On failure *tensor is zeroed. `err` may be NULL. */
nl_status nl_tensor_new(nl_tensor *tensor, nl_dtype dtype, nl_shape shape, nl_layout layout, nl_error *err);
nl_tensor nl_tensor_share(const nl_tensor *view);
void nl_tensor_release(nl_tensor *tensor); /* zeroes it, so twice is harmless */

static inline int64_t nl_tensor_count(const nl_tensor *tensor) { return nl_shape_count(tensor->shape); }
/* The first element. */
static inline void *nl_tensor_data(const nl_tensor *tensor) {
  return (char *)tensor->storage->data + tensor->offset * (int64_t)nl_dtype_bytes(tensor->dtype);
}
nl_scalar nl_tensor_first(const nl_tensor *tensor);
void nl_tensor_set_first(const nl_tensor *tensor, nl_scalar value);
/* Whoever writes to a tensor that others may hold says so. */
static inline void nl_tensor_changed(const nl_tensor *tensor) { tensor->storage->version++; }

/* Dense in that order. The stride of a dimension of size 1 does not matter. */
bool nl_tensor_has_layout(const nl_tensor *tensor, nl_layout layout);
bool nl_tensor_same_view(const nl_tensor *a, const nl_tensor *b);
bool nl_tensor_may_overlap(const nl_tensor *a, const nl_tensor *b);
bool nl_tensor_is_expanded(const nl_tensor *tensor); /* several of its elements share one place */

/* Views. The caller has checked dimensions and ranges. */
nl_tensor nl_tensor_narrow(const nl_tensor *tensor, int dim, int64_t start, int64_t length);
nl_tensor nl_tensor_select(const nl_tensor *tensor, int dim, int64_t index);
nl_tensor nl_tensor_permute(const nl_tensor *tensor, const int *order);
nl_tensor nl_tensor_expand(const nl_tensor *tensor, nl_shape shape); /* broadcasts */
/* The same elements in the same logical order. False if no strides can express that. */
bool nl_tensor_reshape(nl_tensor *view, const nl_tensor *tensor, nl_shape shape);
/* The storage from the tensor's offset on, read as a dense `shape`. The caller has checked that it fits. */
nl_tensor nl_tensor_dense_view(const nl_tensor *tensor, nl_shape shape, nl_layout layout);

#endif
