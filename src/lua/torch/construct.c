/* Making tensors, and moving their numbers to and from Lua tables. */
#include "backend/fill.h"
#include "base/arith.h"
#include "graph/run.h"
#include "lua/torch/parts.h"
#include "tensor/checks.h"

/* torch.empty(dtype, sizes) */
static int empty(lua_State *L) {
  nlua_push_tensor(L, nlua_check_dtype(L, 1), nlua_check_sizes(L, 2, lua_gettop(L)));
  return 1;
}

static nl_shape shape_of_table(lua_State *L, int index) {
  nl_shape shape = {0};
  for (lua_pushvalue(L, index); lua_istable(L, -1); lua_remove(L, -2)) {
    if (shape.rank == NL_MAX_RANK) nlua_raise(L, "a tensor has at most %d dimensions", NL_MAX_RANK);
    shape.size[shape.rank++] = (int64_t)lua_rawlen(L, -1);
    lua_rawgeti(L, -1, 1);
  }
  lua_pop(L, 1);
  return shape;
}

/* Fills `part` from the value on top of the stack, and pops that. */
static void fill_from_table(lua_State *L, const nl_tensor *part) {
  if (part->shape.rank == 0) {
    if (lua_type(L, -1) != LUA_TNUMBER)
      nlua_raise(L, "a tensor's elements are numbers, but one is a %s", luaL_typename(L, -1));
    nl_tensor_set_first(part, nlua_check_scalar(L, -1));
  } else if (!lua_istable(L, -1) || (int64_t)lua_rawlen(L, -1) != part->shape.size[0]) {
    nlua_raise(L, "the table is ragged: expected a row of %I elements", (lua_Integer)part->shape.size[0]);
  }
  for (int64_t i = 0; part->shape.rank > 0 && i < part->shape.size[0]; i++) {
    nl_tensor row = nl_tensor_select(part, 0, i);
    lua_rawgeti(L, -1, i + 1);
    fill_from_table(L, &row);
  }
  lua_pop(L, 1);
}

/* torch.tensor(nested table or number, dtype) */
static int from_table(lua_State *L) {
  luaL_argexpected(L, lua_istable(L, 1) || lua_type(L, 1) == LUA_TNUMBER, 1, "table or number");
  nl_dtype dtype = lua_isnoneornil(L, 2) ? NL_F32 : nlua_check_dtype(L, 2);
  const nl_tensor *tensor = nlua_push_tensor(L, dtype, shape_of_table(L, 1));
  lua_pushvalue(L, 1);
  fill_from_table(L, tensor);
  return 1;
}

static void push_table(lua_State *L, const nl_tensor *part) {
  if (part->shape.rank == 0) {
    nlua_push_scalar(L, nl_tensor_first(part));
    return;
  }
  lua_createtable(L, (int)nl_min(part->shape.size[0], 1 << 20), 0);
  for (int64_t i = 0; i < part->shape.size[0]; i++) {
    nl_tensor row = nl_tensor_select(part, 0, i);
    push_table(L, &row);
    lua_rawseti(L, -2, i + 1);
  }
}

static int to_table(lua_State *L) {
  push_table(L, nlua_check_tensor(L, 1));
  return 1;
}

/* Grows into a new storage, which starts with what the old one held from the tensor's offset on. */
static nl_tensor push_grown(lua_State *L, const nl_tensor *old, int64_t room, nl_shape shape) {
  const nl_tensor *grown = nlua_push_tensor(L, old->dtype, shape);
  nl_tensor from = nl_tensor_dense_view(old, NL_SHAPE(room), NL_CONTIGUOUS);
  nl_tensor to = nl_tensor_dense_view(grown, NL_SHAPE(room), NL_CONTIGUOUS);
  nl_error err;
  nlua_check(L, nl_fill(grown, nl_integer(0), &err), &err);
  if (nl_kernels_for(&to)->copy(&to, &from) != NL_OK) nlua_raise(L, "out of memory");
  return *grown;
}

void nlua_resize(lua_State *L, int index, nl_shape shape) {
  if (nl_shape_equal(nlua_shape_at(L, index), shape)) return;
  nlua_refuse_in_finalizer(L, "resize a tensor");
  nl_error err;
  nlua_check(L, nl_check_shape(shape, &err), &err);
  if (nlua_is_tracked(L, index)) nlua_raise(L, "a recorded tensor cannot be resized; use view or reshape");
  const nl_tensor *old = nlua_check_tensor(L, index);
  int64_t room = nl_max(0, (int64_t)(old->storage->bytes / nl_dtype_bytes(old->dtype)) - old->offset);
  int top = lua_gettop(L);
  nl_tensor resized =
      nl_shape_count(shape) <= room ? nl_tensor_dense_view(old, shape, NL_CONTIGUOUS) : push_grown(L, old, room, shape);
  nlua_rebind(L, index, &resized);
  lua_settop(L, top);
}

static int resize(lua_State *L) {
  nlua_resize(L, 1, nlua_check_sizes(L, 2, lua_gettop(L)));
  lua_settop(L, 1);
  return 1;
}

/* x:set(y) makes x the same view as y. */
static int set(lua_State *L) {
  nlua_refuse_in_finalizer(L, "set a tensor");
  nlua_tensor *self = nlua_check_userdata(L, 1);
  const nl_parameter *other = nlua_check_userdata(L, 2)->parameter;
  if (self->parameter && other && self->parameter != other)
    nlua_raise(L, "set: one weight would get two updates; tie parameters by assigning, as in b.weight = a.weight");
  if (nlua_is_tracked(L, 2) && !self->parameter) {
    nlua_call call = nlua_begin(L, "set");
    nl_node *node = nlua_node(&call, 2);
    nl_tensor_release(&self->value);
    *self = (nlua_tensor){.node = node, .pass = lua_touserdata(L, call.pass_index)};
    lua_setiuservalue(L, 1, 1);
  } else {
    nlua_rebind(L, 1, nlua_check_tensor(L, 2));
  }
  lua_settop(L, 1);
  return 1;
}

static int detach(lua_State *L) {
  const nl_tensor *value = nlua_check_tensor(L, 1);
  nl_tensor *detached = &nlua_push_blank(L)->value;
  *detached = nl_tensor_share(value);
  nl_error err; /* a storage that the record stands in for would stay tracked */
  if (nlua_is_tracked(L, -1)) nlua_check(L, nl_make_copy(detached, NL_CONTIGUOUS, &err), &err);
  return 1;
}

/* All of a tensor's storage, as a vector. */
static int whole_storage(lua_State *L) {
  if (nlua_is_tracked(L, 1)) nlua_raise(L, "no gradient passes through a storage; use a view, or detach() to mean it");
  nl_tensor whole = *nlua_check_tensor(L, 1);
  whole.offset = 0;
  whole = nl_tensor_dense_view(&whole, NL_SHAPE((int64_t)(whole.storage->bytes / nl_dtype_bytes(whole.dtype))),
                               NL_CONTIGUOUS);
  nl_tensor *view = &nlua_push_blank(L)->value;
  *view = nl_tensor_share(&whole);
  return 1;
}

void nlua_add_construct(lua_State *L, int functions, int methods) {
  nlua_register(L, functions, (luaL_Reg[]){{"empty", empty}, {"tensor", from_table}, {NULL, NULL}});
  nlua_register(L, methods,
                (luaL_Reg[]){{"totable", to_table},
                             {"resize", resize},
                             {"set", set},
                             {"detach", detach},
                             {"wholeStorage", whole_storage},
                             {NULL, NULL}});
}
