#include "lua/call.h"

#include "graph/alias.h"
#include "graph/anomaly.h"
#include "graph/run.h"
#include "lua/stack.h"

enum { SPARE_ARGUMENTS = 12 };

static bool holds_tracked(lua_State *L, int index) {
  if (!lua_istable(L, index)) return nlua_is_tracked(L, index);
  bool tracked = false;
  for (lua_Unsigned i = lua_rawlen(L, index); i > 0 && !tracked; i--) {
    lua_rawgeti(L, index, (lua_Integer)i);
    tracked = nlua_is_tracked(L, -1);
    lua_pop(L, 1);
  }
  return tracked;
}

static int locate(lua_State *L) {
  if (lua_getfield(L, LUA_REGISTRYINDEX, NLUA_LOCATE) == LUA_TFUNCTION) lua_call(L, 0, 1);
  int place = (int)lua_tointeger(L, -1);
  lua_pop(L, 1);
  return place;
}

static nlua_call begin(lua_State *L, const char *label, bool recorded) {
  nlua_call call = {.L = L, .count = lua_gettop(L), .recorded = recorded};
  nlua_check_stack(L, SPARE_ARGUMENTS + LUA_MINSTACK, NULL);
  lua_settop(L, call.count + SPARE_ARGUMENTS);
  if (call.recorded) {
    lua_getfield(L, LUA_REGISTRYINDEX, NLUA_RECORDING);
  } else {
    nlua_push_pass(L);
    lua_toclose(L, -1);
  }
  call.pass_index = lua_gettop(L);
  call.pass = &((nlua_pass *)lua_touserdata(L, -1))->core;
  call.r = &call.pass->record;
  call.r->label = label;
  call.r->place = nl_current_watch ? locate(L) : 0;
  call.r->status = NL_OK; /* a Lua error may have cut an earlier call short, after a builder failed */
  return call;
}

nlua_call nlua_begin(lua_State *L, const char *label) {
  bool recorded = false;
  int count = nlua_context_of(L)->recording ? lua_gettop(L) : 0;
  for (int i = 1; i <= count && !recorded; i++) recorded = holds_tracked(L, i);
  return begin(L, label, recorded);
}

nlua_call nlua_begin_recorded(lua_State *L, const char *label) {
  if (!nlua_context_of(L)->recording) nlua_raise(L, "%s needs a forward that is running", label);
  return begin(L, label, true);
}

void nlua_check_record(nlua_call *call) {
  nl_error err;
  nl_status status = nl_record_take_error(call->r, &err);
  if (status != NL_OK) nlua_raise(call->L, "%s: %s", call->r->label ? call->r->label : "forward", err.text);
}

nl_node *nlua_node(nlua_call *call, int index) {
  nlua_tensor *tensor = nlua_check_userdata(call->L, index);
  nl_node *node;
  if (!call->recorded || !nlua_is_tracked_by(call->pass, tensor))
    node = nl_leaf(call->r, nlua_check_tensor(call->L, index));
  else if (tensor->node)
    node = nl_latest(call->r, tensor->node);
  else if (tensor->parameter)
    node = nl_pass_parameter(call->pass, &tensor->value, tensor->parameter);
  else
    node = nl_pass_overlay(call->pass, &tensor->value);
  nlua_check_record(call);
  return node;
}

nl_node *nlua_optional_node(nlua_call *call, int index) {
  return lua_toboolean(call->L, index) ? nlua_node(call, index) : NULL;
}

static nl_dtype narrowest_type(nl_scalar number) {
  if (!number.is_integer) return NL_F32;
  if (number.integer == (uint8_t)number.integer) return NL_U8;
  return number.integer == (int32_t)number.integer ? NL_I32 : NL_I64;
}

nl_node *nlua_operand(nlua_call *call, int index, const nl_node *other) {
  if (nlua_is_tensor(call->L, index)) return nlua_node(call, index);
  if (lua_type(call->L, index) != LUA_TNUMBER) luaL_typeerror(call->L, index, "tensor or number");
  nl_scalar number = nlua_check_scalar(call->L, index);
  bool is_float = nl_dtype_is_float(other->dtype);
  return nl_constant(call->r, is_float ? nl_number_type(other) : nl_dtype_promote(other->dtype, narrowest_type(number)),
                     number);
}

/* Pushes the value of a node of a call that is not recorded. */
static nl_tensor *push_value(nlua_call *call, nl_node *node) {
  nl_nodes_add(call->r, &call->pass->outputs, node);
  nlua_check_record(call);
  nl_tensor *value = &nlua_push_blank(call->L)->value;
  nl_error err;
  nlua_check(call->L, nl_pass_finish(call->pass, false, &err), &err);
  *value = nl_tensor_share(&node->value);
  return value;
}

static int push_handle(nlua_call *call, nl_node *node) {
  nlua_check_record(call);
  nlua_push_handle(call->L, call->pass_index, node);
  return 1;
}

static bool is_an_arguments_storage(const nl_record *r, const nl_storage *storage) {
  for (const nl_node *node = r->newest; node; node = node->previous)
    if (node->given && node->value.storage == storage) return true;
  return false;
}

int nlua_push_result(nlua_call *call, nl_node *result) {
  if (call->recorded) return push_handle(call, nl_expose(call->r, result));
  nl_tensor *value = push_value(call, result);
  nl_error err;
  if (is_an_arguments_storage(call->r, value->storage) || !nl_tensor_has_layout(value, NL_CONTIGUOUS))
    nlua_check(call->L, nl_make_copy(value, NL_CONTIGUOUS, &err), &err);
  nlua_charge(call->L, value->storage->bytes);
  return 1;
}

int nlua_push_alias(nlua_call *call, nl_node *view) {
  if (call->recorded) return push_handle(call, view);
  const nl_storage *storage = push_value(call, view)->storage;
  if (!is_an_arguments_storage(call->r, storage)) nlua_charge(call->L, storage->bytes);
  return 1;
}

int nlua_push_number(nlua_call *call, nl_node *single) {
  if (nlua_context_of(call->L)->recording) return nlua_push_result(call, nl_reshape(call->r, single, (nl_shape){0}));
  nlua_push_scalar(call->L, nl_tensor_first(push_value(call, single)));
  return 1;
}

/* The record's own node for the tensor at `index`, which is about to be written. */
static nl_node *recorded_target(nlua_call *call, int index) {
  if (nlua_is_tracked(call->L, index)) return nlua_node(call, index);
  const nl_tensor *target = nlua_check_tensor(call->L, index);
  return target->read_only ? nl_reject(call->r, "the tensor is read-only") : nl_pass_overlay(call->pass, target);
}

static void record_write(nlua_call *call, int index, nl_node *value) {
  nl_node *target = recorded_target(call, index);
  if (nl_pass_is_parameter(call->pass, nl_viewed(target)))
    nl_reject(call->r, "a parameter cannot be changed in place inside forward; use a copy, or detach() to mean it");
  nl_overwrite(call->r, target, value);
  nlua_check_record(call);
}

static void write_now(nlua_call *call, int index, nl_node *value) {
  const nl_tensor *target = nlua_check_tensor(call->L, index);
  nl_nodes_add(call->r, &call->pass->effects, nl_assign(call->r, target, value));
  nlua_check_record(call);
  nlua_preserve(call->L, target);
  nl_error err;
  nlua_check(call->L, nl_pass_finish(call->pass, false, &err), &err);
}

int nlua_store(nlua_call *call, int index, nl_node *value) {
  if (call->recorded)
    record_write(call, index, value);
  else
    write_now(call, index, value);
  lua_pushvalue(call->L, index);
  return 1;
}
