#include "lua/embed/tensor.h"

#include "base/memory.h"
#include "lua/binding.h"
#include "lua/data/support.h"
#include "lua/embed/entry.h"
#include <stdlib.h>
#include <string.h>

_Static_assert((int)NNLUA_MAX_RANK == (int)NL_MAX_RANK, "the public header has another rank");

typedef struct {
  nnlua_tensor shown;
  nl_tensor value;
} handle;

/* In the order of nnlua_type, which never changes. */
static const nl_dtype dtypes[] = {NL_U8, NL_I32, NL_I64, NL_F32, NL_F64, NL_F16, NL_BF16};
_Static_assert(sizeof dtypes / sizeof *dtypes == NL_DTYPE_COUNT, "the public header lacks a type");

static const nl_tensor *value_of(const nnlua_tensor *tensor) { return &((const handle *)tensor)->value; }

static nnlua_tensor *fill(handle *h, nl_tensor value) {
  *h = (handle){{.data = nl_tensor_data(&value), .rank = value.shape.rank, .read_only = value.read_only}, value};
  while (dtypes[h->shown.type] != value.dtype) h->shown.type++;
  memcpy(h->shown.size, value.shape.size, value.shape.rank * sizeof(int64_t));
  memcpy(h->shown.stride, value.stride, value.shape.rank * sizeof(int64_t));
  return &h->shown;
}

/* Gives `form` its type, sizes and contiguous strides. */
static bool read_form(nl_tensor *form, nnlua_type type, int rank, const int64_t *size, nnlua_error *err) {
  *form = (nl_tensor){0};
  if ((unsigned)type >= NL_DTYPE_COUNT) return nlua_report(err, "%d is not a type", (int)type);
  form->dtype = dtypes[type];
  if (rank < 0 || rank > NL_MAX_RANK) return nlua_report(err, "a rank of %d is outside 0 to %d", rank, NL_MAX_RANK);
  if (rank > 0 && !size) return nlua_report(err, "the sizes are NULL");
  nl_shape shape = {.rank = rank};
  for (int d = 0; d < rank; d++) shape.size[d] = size[d];
  if (!nl_shape_is_valid(shape)) return nlua_report(err, "a tensor cannot have size %s", nl_shape_text(shape).text);
  *form = nl_tensor_dense_view(form, shape, NL_CONTIGUOUS);
  return true;
}

nnlua_tensor *nnlua_tensor_new(nnlua_type type, int rank, const int64_t *size, nnlua_error *err) {
  nl_tensor value;
  if (!read_form(&value, type, rank, size, err)) return NULL;
  nl_error reason = {"not enough memory"};
  handle *h = malloc(sizeof *h);
  nl_memory_set_reclaimer(NULL, NULL); /* the caller need not be in a Lua state */
  if (!h || nl_tensor_new(&value, value.dtype, value.shape, NL_CONTIGUOUS, &reason) != NL_OK) {
    free(h);
    nlua_report(err, "%s", reason.text);
    return NULL;
  }
  memset(nl_tensor_data(&value), 0, value.storage->bytes);
  return fill(h, value);
}

/* Gives `form` the strides, if any, and finds how many bytes its elements span. */
static bool read_strides(nl_tensor *form, const int64_t *stride, int64_t *bytes, nnlua_error *err) {
  int64_t width = (int64_t)nl_dtype_bytes(form->dtype), reach;
  *bytes = width;
  for (int d = 0; d < form->shape.rank; d++) {
    if (stride) form->stride[d] = stride[d];
    if (form->stride[d] < 0 || __builtin_mul_overflow(form->stride[d], (form->shape.size[d] - 1) * width, &reach) ||
        __builtin_add_overflow(*bytes, reach, bytes))
      return nlua_report(err, "stride[%d] cannot be %lld", d, (long long)form->stride[d]);
  }
  if (nl_tensor_count(form) == 0) *bytes = 0;
  return true;
}

static bool check_address(const void *data, nl_dtype dtype, nnlua_error *err) {
  if (!data) return nlua_report(err, "the data is NULL");
  return (uintptr_t)data % nl_dtype_bytes(dtype) == 0 ||
         nlua_report(err, "the data is not aligned for the type %s", nl_dtype_name(dtype));
}

static void leave_to_owner(void *owner) { (void)owner; }

nnlua_tensor *nnlua_tensor_wrap(void *data, nnlua_type type, int rank, const int64_t *size, const int64_t *stride,
                                void (*release)(void *owner), void *owner, nnlua_error *err) {
  nl_tensor value;
  int64_t bytes;
  if (!read_form(&value, type, rank, size, err) || !read_strides(&value, stride, &bytes, err) ||
      !check_address(data, value.dtype, err))
    return NULL;
  handle *h = malloc(sizeof *h);
  value.storage = h ? malloc(sizeof *value.storage) : NULL;
  if (!value.storage) {
    free(h);
    nlua_report(err, "not enough memory");
    return NULL;
  }
  *value.storage = (nl_storage){
      .data = data, .bytes = bytes, .references = 1, .release = release ? release : leave_to_owner, .owner = owner};
  return fill(h, value);
}

void nnlua_tensor_changed(const nnlua_tensor *tensor) {
  if (tensor) nl_tensor_changed(value_of(tensor));
}

void nnlua_tensor_free(nnlua_tensor *tensor) {
  if (tensor) nl_tensor_release(&((handle *)tensor)->value);
  free(tensor);
}

nnlua_tensor *nlua_new_handle(lua_State *L, int index) {
  const nl_tensor *value = nlua_check_tensor(L, index);
  handle *h = nlua_calloc(L, sizeof *h);
  return fill(h, nl_tensor_share(value));
}

void nnlua_push_tensor(lua_State *L, const nnlua_tensor *tensor) {
  if (tensor)
    nlua_push_view(L, value_of(tensor));
  else
    luaL_error(L, "the tensor is NULL");
}

/* The handle borrows from a second view, and both stay on the stack, where no script can close or resize them. */
const nnlua_tensor *nnlua_check_tensor(lua_State *L, int index, bool writing) {
  const nl_tensor *view = nlua_push_view(L, writing ? nlua_check_writable(L, index) : nlua_check_tensor(L, index));
  handle *h = lua_newuserdatauv(L, sizeof *h, 0);
  const nnlua_tensor *shown = fill(h, *view);
  lua_setiuservalue(L, -2, 1);
  return shown;
}
