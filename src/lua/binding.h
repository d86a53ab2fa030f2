/* binding.h: what every binding needs. Only bindings raise, and whenever Lua may raise, the Lua stack owns every
 * resource: push the owner first, then fill it. */
#ifndef NLUA_BINDING_H
#define NLUA_BINDING_H
#include "base/rng.h"
#include "tensor/tensor.h"
#include <lauxlib.h>
#include <lua.h>

/* Raises err's text, with the position of the Lua caller, unless `status` is NL_OK. */
void nlua_check(lua_State *L, nl_status status, const nl_error *err);
/* Pushes nil and err's text, for input that a script may want to skip, and returns 2. It raises for want of memory,
 * which says nothing of the input. */
int nlua_push_failure(lua_State *L, nl_status status, const nl_error *err);

/* Pushes a new uninitialised contiguous tensor, charged to the collector. The result lives as long as the userdata. */
const nl_tensor *nlua_push_tensor(lua_State *L, nl_dtype dtype, nl_shape shape);
/* Pushes a tensor that shares `view`'s storage, which may have come from another Lua state. */
const nl_tensor *nlua_push_view(lua_State *L, const nl_tensor *view);

bool nlua_is_tensor(lua_State *L, int index);
/* The value of the tensor at `index`, at any strides, to read. Inside `forward`, this runs the record that far. */
const nl_tensor *nlua_check_tensor(lua_State *L, int index);
/* The same as contiguous `dtype` elements. If that takes a copy, the copy replaces the argument on the stack. */
const nl_tensor *nlua_check_dense(lua_State *L, int index, nl_dtype dtype);
/* The tensor at `index`, at any strides, about to be written in place. Raises if it is read-only or expanded. */
const nl_tensor *nlua_check_writable(lua_State *L, int index);

/* "byte", "int", "long", "float" or "double", or Torch7's names such as "torch.FloatTensor". */
nl_dtype nlua_check_dtype(lua_State *L, int index);

/* The generator behind torch's random functions in this Lua state. */
nl_rng *nlua_rng(lua_State *L);

#endif
