#include "lua/tensor.h"

#include "graph/alias.h"
#include "graph/run.h"
#include "lua/stack.h"
#include "tensor/checks.h"
#include <string.h>

static const char tag = 0;

/* A tensor that has been freed loses its tag, so that no other userdata can inherit it. */
nlua_tensor *nlua_test_userdata(lua_State *L, int index) {
  nlua_tensor *tensor = lua_touserdata(L, index);
  if (!tensor || lua_rawlen(L, index) != sizeof *tensor) return NULL;
  return tensor->tag == &tag ? tensor : luaL_testudata(L, index, NLUA_TENSOR);
}

void nlua_clear_tensor(nlua_tensor *tensor) {
  nl_tensor_release(&tensor->value);
  nl_parameter_release(tensor->parameter);
  *tensor = (nlua_tensor){0};
}

static int free_tensor(lua_State *L) {
  nlua_tensor *tensor = nlua_test_userdata(L, 1);
  luaL_argexpected(L, tensor, 1, NLUA_TENSOR);
  nlua_clear_tensor(tensor);
  return 0;
}

static int close_tensor(lua_State *L) { return nlua_in_finalizer(L) ? 0 : free_tensor(L); }

void nlua_push_tensor_metatable(lua_State *L) {
  nlua_push_metatable(L, NLUA_TENSOR, (luaL_Reg[]){{"__gc", free_tensor}, {"__close", close_tensor}, {NULL, NULL}});
}

nlua_tensor *nlua_push_blank(lua_State *L) {
  nlua_check_stack(L, 4, NULL);
  nlua_tensor *tensor = lua_newuserdatauv(L, sizeof *tensor, 1);
  *tensor = (nlua_tensor){0};
  if (luaL_getmetatable(L, NLUA_TENSOR) == LUA_TNIL) { /* another library has made the state's first tensor */
    lua_getglobal(L, "require");
    lua_pushliteral(L, "torch");
    lua_call(L, 1, 0);
    lua_pop(L, 1);
    nlua_push_tensor_metatable(L);
  }
  lua_setmetatable(L, -2);
  tensor->tag = &tag;
  return tensor;
}

const nl_tensor *nlua_push_tensor(lua_State *L, nl_dtype dtype, nl_shape shape) {
  nl_tensor *value = &nlua_push_blank(L)->value;
  nl_error err;
  nlua_context_of(L);
  nlua_check(L, nl_tensor_new(value, dtype, shape, NL_CONTIGUOUS, &err), &err);
  nlua_charge(L, value->storage->bytes);
  return value;
}

const nl_tensor *nlua_push_view(lua_State *L, const nl_tensor *view) {
  nl_tensor *value = &nlua_push_blank(L)->value;
  *value = nl_tensor_share(view);
  nlua_charge(L, nl_tensor_count(value) * nl_dtype_bytes(value->dtype));
  return value;
}

void nlua_push_handle(lua_State *L, int pass_index, nl_node *node) {
  pass_index = lua_absindex(L, pass_index);
  nlua_tensor *handle = nlua_push_blank(L);
  handle->node = node;
  handle->pass = lua_touserdata(L, pass_index);
  lua_pushvalue(L, pass_index);
  lua_setiuservalue(L, -2, 1);
}

bool nlua_is_tensor(lua_State *L, int index) { return nlua_test_userdata(L, index) != NULL; }

/* Unlike luaL_typeerror, at the user's line even if a library passed the argument on. */
static _Noreturn void refuse_argument(lua_State *L, int index) {
  lua_Debug frame;
  bool named = lua_getstack(L, 0, &frame) && lua_getinfo(L, "n", &frame) && frame.name;
  nlua_raise(L, "bad argument to '%s' (" NLUA_TENSOR " expected, got %s)", named ? frame.name : "?",
             luaL_typename(L, index));
}

nlua_tensor *nlua_check_userdata(lua_State *L, int index) {
  nlua_tensor *tensor = nlua_test_userdata(L, index);
  if (!tensor) refuse_argument(L, index);
  if (tensor->node ? !tensor->pass->freed : tensor->value.storage != NULL) return tensor;
  nlua_raise(L, "%s",
             lua_getiuservalue(L, index, 1) == LUA_TSTRING ? lua_tostring(L, -1) : "the tensor has been closed");
}

nlua_tensor *nlua_check_parameter(lua_State *L, int index) {
  nlua_tensor *tensor = nlua_check_userdata(L, index);
  if (!tensor->parameter) nlua_raise(L, "the tensor is not a parameter; make it one with nn.Parameter");
  return tensor;
}

nl_shape nlua_shape_at(lua_State *L, int index) {
  const nlua_tensor *tensor = nlua_check_userdata(L, index);
  return tensor->node ? tensor->node->shape : tensor->value.shape;
}

nl_dtype nlua_dtype_at(lua_State *L, int index) {
  const nlua_tensor *tensor = nlua_check_userdata(L, index);
  return tensor->node ? tensor->node->dtype : tensor->value.dtype;
}

bool nlua_is_tracked_by(const nl_pass *pass, const nlua_tensor *tensor) {
  if (tensor->node) return &tensor->pass->core == pass;
  return tensor->parameter || nl_pass_overlays(pass, &tensor->value);
}

bool nlua_is_tracked(lua_State *L, int index) {
  const nlua_tensor *tensor = nlua_test_userdata(L, index);
  const nlua_pass *recording = tensor ? nlua_context_of(L)->recording : NULL;
  return recording && nlua_is_tracked_by(&recording->core, tensor);
}

void nlua_rebind(lua_State *L, int index, const nl_tensor *value) {
  index = lua_absindex(L, index);
  nlua_tensor *tensor = nlua_check_userdata(L, index);
  nl_tensor shared = nl_tensor_share(value);
  if (tensor->parameter && (value->dtype != tensor->value.dtype || !nl_shape_equal(value->shape, tensor->value.shape)))
    tensor->parameter->form++;
  nl_tensor_release(&tensor->value);
  *tensor = (nlua_tensor){.value = shared, .parameter = tensor->parameter, .tag = &tag};
  lua_pushnil(L);
  lua_setiuservalue(L, index, 1);
}

/* What Lua owns is contiguous, so that `view` always works on it. */
static void read_node(lua_State *L, nl_pass *pass, nl_node *node, nl_tensor *value) {
  nl_error err;
  nl_tensor_release(value);
  nlua_check(L, nl_pass_read(pass, nl_latest(&pass->record, node), value, &err), &err);
  nlua_check(L, nl_make_dense(value, NL_CONTIGUOUS, &err), &err);
  nlua_charge(L, value->storage->bytes);
}

const nl_tensor *nlua_check_tensor(lua_State *L, int index) {
  index = lua_absindex(L, index);
  nlua_tensor *tensor = nlua_check_userdata(L, index);
  nlua_pass *open = nlua_context_of(L)->innermost;
  if (tensor->node) {
    read_node(L, &tensor->pass->core, tensor->node, &tensor->value);
    if (tensor->pass->core.finished) nlua_rebind(L, index, &tensor->value);
  } else if (open && nl_pass_overlays(&open->core, &tensor->value)) {
    /* The storage is written only when the pass ends, but nothing else reads it until then, so it can hold this. */
    nl_tensor *current = &nlua_push_blank(L)->value;
    read_node(L, &open->core, nl_pass_overlay(&open->core, &tensor->value), current);
    if (nl_kernels_for(&tensor->value)->copy(&tensor->value, current) != NL_OK) nlua_raise(L, "out of memory");
    lua_pop(L, 1);
  }
  return &tensor->value;
}

const nl_tensor *nlua_check_dense(lua_State *L, int index, nl_dtype dtype) {
  index = lua_absindex(L, index);
  const nl_tensor *tensor = nlua_check_tensor(L, index);
  bool fits = tensor->dtype == dtype && nl_tensor_has_layout(tensor, NL_CONTIGUOUS);
  if (fits && !nlua_test_userdata(L, index)->node) return tensor; /* a handle's value lasts only to its next reading */
  const nl_tensor *dense = fits ? nlua_push_view(L, tensor) : nlua_push_tensor(L, dtype, tensor->shape);
  if (!fits && nl_kernels_for(dense)->copy(dense, tensor) != NL_OK) nlua_raise(L, "out of memory");
  lua_replace(L, index);
  return dense;
}

void nlua_preserve(lua_State *L, const nl_tensor *tensor) {
  for (nlua_pass *open = nlua_context_of(L)->innermost; open; open = open->outer)
    nl_preserve_leaves(&open->core.record, tensor->storage);
}

const nl_tensor *nlua_check_writable(lua_State *L, int index) {
  if (nlua_is_tracked(L, index)) nlua_raise(L, "this write cannot be recorded; use detach() to leave the graph");
  const nl_tensor *tensor = nlua_check_tensor(L, index);
  nl_error err;
  nlua_check(L, nl_check_writable(tensor, &err), &err);
  nlua_preserve(L, tensor);
  nl_tensor_changed(tensor);
  return tensor;
}

nl_dtype nlua_check_dtype(lua_State *L, int index) {
  static const char *const torch7_names[NL_DTYPE_COUNT] = {
      "torch.ByteTensor",     "torch.IntTensor",   "torch.LongTensor",  "torch.HalfTensor",
      "torch.BFloat16Tensor", "torch.FloatTensor", "torch.DoubleTensor"};
  const char *name = luaL_checkstring(L, index);
  for (nl_dtype dtype = 0; dtype < NL_DTYPE_COUNT; dtype++)
    if (strcmp(name, nl_dtype_name(dtype)) == 0 || strcmp(name, torch7_names[dtype]) == 0) return dtype;
  if (strstr(name, "Cuda")) nlua_raise(L, "%s needs a GPU, and nnlua runs on CPUs: use torch.FloatTensor", name);
  nlua_raise(L, "no tensor type is named '%s': use float, double, half, bfloat16, long, int or byte", name);
}

nl_shape nlua_check_sizes(lua_State *L, int first, int last) {
  bool listed = first == last && lua_istable(L, first);
  lua_Integer rank = listed ? luaL_len(L, first) : last - first + 1;
  if (rank < 0 || rank > NL_MAX_RANK) nlua_raise(L, "a tensor has at most %d dimensions", NL_MAX_RANK);
  nl_shape shape = {.rank = (int)rank};
  for (int d = 0, is_integer; d < shape.rank; d++) {
    if (listed)
      lua_geti(L, first, d + 1);
    else
      lua_pushvalue(L, first + d);
    shape.size[d] = lua_tointegerx(L, -1, &is_integer);
    if (!is_integer) nlua_raise(L, "size %d must be a whole number, not %s", d + 1, luaL_tolstring(L, -1, NULL));
    lua_pop(L, 1);
  }
  return shape;
}

int nlua_check_dim(lua_State *L, int index, int rank) {
  lua_Integer dim = luaL_checkinteger(L, index);
  if (dim == 0 || dim > rank || dim < -rank) nlua_raise(L, "dimension %I is outside 1 to %d", dim, rank);
  return (int)(dim > 0 ? dim - 1 : dim + rank);
}

nl_scalar nlua_check_scalar(lua_State *L, int index) {
  return lua_isinteger(L, index) ? nl_integer(lua_tointeger(L, index)) : nl_real(luaL_checknumber(L, index));
}

void nlua_push_scalar(lua_State *L, nl_scalar value) {
  if (value.is_integer)
    lua_pushinteger(L, value.integer);
  else
    lua_pushnumber(L, value.real);
}
