#include "lua/dist/message.h"

#include "backend/kernels.h"
#include "lua/tensor.h"
#include <string.h>

/* A message is a preface, its text, and a heading and the elements for each tensor, all padded to whole words. */
typedef struct {
  int64_t text_bytes, tensors;
} preface;

typedef struct {
  nl_shape shape;
  nl_dtype dtype;
} heading;

static int64_t padded(int64_t bytes) { return (bytes + 7) / 8 * 8; }

static int64_t element_bytes(heading head) {
  return padded(nl_shape_count(head.shape) * (int64_t)nl_dtype_bytes(head.dtype));
}

static nl_tensor elements_at(const nl_tensor *bytes, int64_t at, heading head) {
  nl_tensor flat = {.storage = bytes->storage, .offset = at / (int64_t)nl_dtype_bytes(head.dtype), .dtype = head.dtype};
  return nl_tensor_dense_view(&flat, head.shape, NL_CONTIGUOUS);
}

static void copy(lua_State *L, const nl_tensor *to, const nl_tensor *from) {
  if (nl_kernels_for(to)->copy(to, from) != NL_OK) nlua_raise(L, "out of memory");
}

const nl_tensor *nlua_push_packed(lua_State *L, int first) {
  size_t length;
  const char *text = luaL_checklstring(L, first, &length);
  int last = lua_gettop(L);
  preface front = {(int64_t)length, last - first};
  int64_t at = (int64_t)sizeof front + padded(front.text_bytes), total = at;
  for (int index = first + 1; index <= last; index++) {
    nl_tensor *own = &nlua_push_blank(L)->value; /* which no finalizer can close or resize */
    *own = nl_tensor_share(nlua_check_tensor(L, index));
    lua_replace(L, index);
    if (__builtin_add_overflow(total, sizeof(heading) + element_bytes((heading){own->shape, own->dtype}), &total))
      nlua_raise(L, "the tensors are too large to send");
  }

  const nl_tensor *bytes = nlua_push_tensor(L, NL_U8, NL_SHAPE(total));
  char *data = nl_tensor_data(bytes);
  memcpy(data, &front, sizeof front);
  memcpy(data + sizeof front, text, length);
  for (int index = first + 1; index <= last; index++) {
    const nl_tensor *tensor = nlua_check_tensor(L, index);
    heading head = {tensor->shape, tensor->dtype};
    memcpy(data + at, &head, sizeof head);
    at += sizeof head;
    nl_tensor elements = elements_at(bytes, at, head);
    copy(L, &elements, tensor);
    at += element_bytes(head);
  }
  return bytes;
}

/* Returns where the message ends. */
static int64_t push_message(lua_State *L, const nl_tensor *bytes, int64_t at) {
  const char *data = nl_tensor_data(bytes);
  preface front;
  memcpy(&front, data + at, sizeof front);
  at += sizeof front;
  lua_newtable(L);
  lua_pushlstring(L, data + at, front.text_bytes);
  lua_setfield(L, -2, "text");
  at += padded(front.text_bytes);
  for (int64_t place = 1; place <= front.tensors; place++) {
    heading head;
    memcpy(&head, data + at, sizeof head);
    at += sizeof head;
    nl_tensor elements = elements_at(bytes, at, head);
    copy(L, nlua_push_tensor(L, head.dtype, head.shape), &elements);
    lua_rawseti(L, -2, place);
    at += element_bytes(head);
  }
  return at;
}

void nlua_push_unpacked(lua_State *L, const nl_tensor *bytes) {
  lua_newtable(L);
  for (int64_t at = 0, place = 1; at < nl_tensor_count(bytes); place++) {
    at = push_message(L, bytes, at);
    lua_rawseti(L, -2, place);
  }
}
