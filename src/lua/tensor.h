/* tensor.h: the tensor userdata. It is either an ordinary tensor, or a handle: a node of a pass, owning no storage.
 * A handle that is used after its pass has finished is replayed, and is an ordinary tensor from then on. */
#ifndef NLUA_TENSOR_H
#define NLUA_TENSOR_H
#include "lua/context.h"

#define NLUA_TENSOR "torch.Tensor"

typedef struct {
  nl_tensor value; /* of a handle: its value when it was last read, if ever */
  nl_node *node;   /* only a handle has these two; its user value holds the pass */
  nlua_pass *pass;
  nl_parameter *parameter; /* only a parameter has this */
  const void *tag;         /* tells a tensor more quickly than its metatable does */
} nlua_tensor;

void nlua_push_tensor_metatable(lua_State *L);
/* Pushes a userdata for the caller to fill. */
nlua_tensor *nlua_push_blank(lua_State *L);
/* Closes it. If its user value is a string, that is the error that using it raises. */
void nlua_clear_tensor(nlua_tensor *tensor);
/* Pushes a handle to `node` of the pass at `pass_index`. */
void nlua_push_handle(lua_State *L, int pass_index, nl_node *node);

nlua_tensor *nlua_test_userdata(lua_State *L, int index); /* NULL if it is no tensor */
/* The userdata at `index`, which has not been closed. Neither this nor the next three compute anything. */
nlua_tensor *nlua_check_userdata(lua_State *L, int index);
nlua_tensor *nlua_check_parameter(lua_State *L, int index);
nl_shape nlua_shape_at(lua_State *L, int index);
nl_dtype nlua_dtype_at(lua_State *L, int index);

/* Whether an op on the value at `index` is recorded and not run: inside `forward`, that is an op on a handle, on a
 * parameter, or on a tensor that one of those has been written into. */
bool nlua_is_tracked(lua_State *L, int index);
bool nlua_is_tracked_by(const nl_pass *pass, const nlua_tensor *tensor); /* the same, given the recording pass */

/* Before `tensor` is written inside `forward`: the ops recorded so far keep its present contents. */
void nlua_preserve(lua_State *L, const nl_tensor *tensor);

/* Makes the userdata an ordinary tensor that shares `value`. */
void nlua_rebind(lua_State *L, int index, const nl_tensor *value);

/* Sizes given as a table, or as the arguments from `first` to `last`. */
nl_shape nlua_check_sizes(lua_State *L, int first, int last);
/* A dimension from 1, or from -1 for the last, as one from 0. */
int nlua_check_dim(lua_State *L, int index, int rank);
nl_scalar nlua_check_scalar(lua_State *L, int index);
void nlua_push_scalar(lua_State *L, nl_scalar value);

#endif
