/* The module userdata, which owns the pass of its latest outermost forward. Inputs, outputs and gradients arrive here
 * as flat arrays; nn/module.lua knows their nesting. */
#include "graph/alias.h"
#include "graph/describe.h"
#include "graph/recompute.h"
#include "lua/nn/parts.h"
#include "lua/object.h"
#include <string.h>

static const char MODULE[] = "nn.Module";
enum { LATEST_PASS = 2 }; /* the user value */

static int new_module(lua_State *L) {
  nlua_push_object(L, 1, MODULE, 0);
  return 1;
}

static int is_module(lua_State *L) {
  lua_pushboolean(L, nlua_test_object(L, 1, MODULE) != NULL);
  return 1;
}

static int fields(lua_State *L) {
  nlua_push_fields(L, 1, MODULE);
  return 1;
}

/* A field, or what the class has, or else what the function for that key in the upvalue makes of the module. */
static int get(lua_State *L) {
  lua_settop(L, 2);
  nlua_push_fields(L, 1, MODULE);
  lua_pushvalue(L, 2);
  if (lua_rawget(L, -2) != LUA_TNIL || !lua_getmetatable(L, 1)) return 1;
  lua_pushvalue(L, 2);
  if (lua_gettable(L, -2) != LUA_TNIL) return 1;
  lua_pushvalue(L, 2);
  if (lua_rawget(L, lua_upvalueindex(1)) == LUA_TNIL) return 1;
  lua_pushvalue(L, 1);
  lua_call(L, 1, 1);
  return 1;
}

/* getter(computed) -> a module's __index. It is in C because a small forward spends much of its time there. */
static int getter(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  lua_settop(L, 1);
  lua_pushcclosure(L, get, 1);
  return 1;
}

static int is_recording(lua_State *L) {
  lua_pushboolean(L, nlua_context_of(L)->recording != NULL);
  return 1;
}

/* C keeps the next two, because an interrupt can cut any Lua short, even that which tidies up after an error. */
static int is_in_backward(lua_State *L) {
  lua_pushboolean(L, nlua_context_of(L)->backwards > 0);
  return 1;
}

static int is_idle(lua_State *L) {
  const nlua_context *context = nlua_context_of(L);
  lua_pushboolean(L, !context->innermost && context->backwards == 0);
  return 1;
}

static nlua_pass *push_latest_pass(lua_State *L) {
  nlua_check_object(L, 1, MODULE);
  lua_getiuservalue(L, 1, LATEST_PASS);
  nlua_pass *pass = lua_touserdata(L, -1);
  return pass && !pass->freed ? pass : NULL;
}

nl_tensor *nlua_push_views(lua_State *L, int count) {
  return memset(lua_newuserdatauv(L, count * sizeof(nl_tensor), 0), 0, count * sizeof(nl_tensor));
}

nl_status nlua_call_from_core(lua_State *L, int arguments, const char *prefix, nl_error *err) {
  if (lua_pcall(L, arguments, 0, 0) == LUA_OK) return NL_OK;
  nl_error_set(err, "%s%s", prefix, lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : luaL_typename(L, -1));
  lua_pop(L, 1);
  return NL_INVALID;
}

enum { INPUTS = 2, BODY, WANTS_INPUT_GRADIENT, TRAINING, OLD_PASS, PASS }; /* forward's stack */

static void push_input_handles(lua_State *L, nlua_pass *pass) {
  lua_newtable(L);
  for (int i = 1; i <= (int)lua_rawlen(L, INPUTS); i++) {
    const nl_tensor *input = nlua_check_tensor(L, nlua_push_listed_tensor(L, INPUTS, i));
    nl_node *leaf = nl_pass_input(&pass->core, input, lua_toboolean(L, WANTS_INPUT_GRADIENT));
    nl_error err;
    nlua_check(L, nl_record_take_error(&pass->core.record, &err), &err);
    nlua_push_handle(L, PASS, leaf);
    lua_rawseti(L, -3, i);
    lua_pop(L, 1);
  }
}

/* Runs protected while the pass records. Arguments: the body, and the input handles. */
static int record_body(lua_State *L) {
  lua_call(L, 1, 1);
  luaL_checktype(L, 1, LUA_TTABLE);
  nlua_call call = nlua_begin_recorded(L, "forward");
  for (int i = 1; i <= (int)lua_rawlen(L, 1); i++, lua_pop(L, 1)) {
    nl_node *output = nlua_node(&call, nlua_push_listed_tensor(L, 1, i));
    if (nl_viewed(output)->given) output = nl_copy(call.r, output, output->dtype); /* its owner may write to it */
    nl_nodes_add(call.r, &call.pass->outputs, output);
  }
  return 0;
}

/* A protected call, because nothing would close a to-be-closed guard in a coroutine that has died. */
static int record(lua_State *L, nlua_pass *pass) {
  lua_getfield(L, LUA_REGISTRYINDEX, NLUA_RECORDING);
  int outer_index = lua_gettop(L);
  lua_pushcfunction(L, record_body);
  lua_pushvalue(L, BODY);
  push_input_handles(L, pass);
  lua_pushvalue(L, PASS);
  lua_setfield(L, LUA_REGISTRYINDEX, NLUA_RECORDING);

  nlua_context *context = nlua_context_of(L);
  nlua_pass *was_recording = context->recording;
  pass->outer = context->innermost;
  context->recording = context->innermost = pass;
  int status = lua_pcall(L, 2, 0, 0);
  context->recording = was_recording;
  context->innermost = pass->outer;
  pass->core.finished = true;
  pass->core.record.autocast = NL_F32; /* gradients have their values' types */

  lua_pushvalue(L, outer_index);
  lua_setfield(L, LUA_REGISTRYINDEX, NLUA_RECORDING);
  return status;
}

static void push_outputs(lua_State *L, nl_pass *pass) {
  lua_createtable(L, pass->outputs.count, 0);
  for (int i = 0; i < pass->outputs.count; i++) {
    nlua_push_handle(L, PASS, pass->outputs.at[i]);
    nlua_check_tensor(L, -1);
    lua_rawseti(L, -2, i + 1);
  }
}

/* forward(module, inputs, body, wants_input_gradient, training) -> outputs, or nil and what `body` raised */
static int forward(lua_State *L) {
  luaL_checktype(L, INPUTS, LUA_TTABLE);
  lua_settop(L, TRAINING);
  nlua_pass *old = push_latest_pass(L);
  if (old) nl_record_forget(&old->core.record);
  lua_pushnil(L);
  lua_setiuservalue(L, 1, LATEST_PASS);

  nlua_pass *pass = nlua_push_pass(L);
  if (record(L, pass) != LUA_OK) {
    lua_pushnil(L);
    lua_insert(L, -2);
    return 2;
  }
  nl_error err;
  nlua_check(L, nl_pass_finish(&pass->core, lua_toboolean(L, TRAINING), &err), &err);
  push_outputs(L, &pass->core);
  lua_pushvalue(L, PASS);
  lua_setiuservalue(L, 1, LATEST_PASS);
  nlua_charge(L, pass->core.record.count * sizeof(nl_node));
  return 1;
}

static int node_count(lua_State *L) {
  const nlua_pass *pass = nlua_context_of(L)->recording;
  lua_pushinteger(L, pass ? pass->core.record.count : 0);
  return 1;
}

/* multiplyAdds(count): of the convolutions and matrix products recorded since nodeCount gave `count`. */
static int multiply_adds(lua_State *L) {
  lua_Integer first = luaL_checkinteger(L, 1);
  const nlua_pass *pass = nlua_context_of(L)->recording;
  double total = 0;
  for (const nl_node *node = pass ? pass->core.record.newest : NULL; node && node->index >= first;
       node = node->previous)
    total += nl_multiply_adds(node);
  lua_pushnumber(L, total);
  return 1;
}

/* recompute(count, results): backward computes again what has been recorded since nodeCount gave `count`. With an array
 * of results, that is one block, and those are stored. Without one, the record chooses the blocks. */
static int recompute(lua_State *L) {
  lua_Integer first = luaL_checkinteger(L, 1);
  bool is_block = lua_istable(L, 2);
  nlua_call call = nlua_begin_recorded(L, "recomputation");
  nl_recompute_from(call.r, first, is_block ? NL_RECOMPUTE : NL_RECOMPUTE_IN_SEGMENTS);
  for (int i = 1; is_block && i <= (int)lua_rawlen(L, 2); i++, lua_pop(L, 1)) {
    int result = nlua_push_listed_tensor(L, 2, i);
    if (nlua_is_tracked(L, result)) nlua_node(&call, result)->storing = NL_STORE;
  }
  return 0;
}

/* autocast(dtype) -> the one before. It holds for what is recorded from now on; "float" turns it off. */
static int autocast(lua_State *L) {
  nl_dtype dtype = nlua_check_dtype(L, 1);
  nl_record *r = nlua_begin_recorded(L, "autocast").r;
  lua_pushstring(L, nl_dtype_name(nl_autocasts(r) ? r->autocast : NL_F32));
  r->autocast = dtype;
  return 1;
}

/* Whether there is a latest pass, none of whose inputs or parameters has been written since. */
static int is_current(lua_State *L) {
  const nlua_pass *pass = push_latest_pass(L);
  bool current = pass != NULL;
  for (const nl_node *node = pass ? pass->core.record.newest : NULL; node && current; node = node->previous)
    current = !node->given || nl_node_has_value(node);
  lua_pushboolean(L, current);
  return 1;
}

enum { WHEN_READY = 5 }; /* backward's stack */

static nl_status tell_lua(void *state, void *parameter, nl_error *err) {
  lua_pushvalue(state, WHEN_READY);
  lua_pushlightuserdata(state, parameter);
  return nlua_call_from_core(state, 1, "", err);
}

/* backward(module, gradients, wants_input_gradient, scale, when_ready) -> the inputs' gradients. A gradient may be
 * false. Without a scale the parameters' gradients are left alone. `when_ready` gets a parameter's `identity`. */
static int backward(lua_State *L) {
  luaL_checktype(L, 2, LUA_TTABLE);
  nl_backward request = {.accumulate = !lua_isnoneornil(L, 4), .scale = luaL_optnumber(L, 4, 1)};
  bool wants_input_gradient = lua_toboolean(L, 3);
  lua_settop(L, WHEN_READY);
  if (!lua_isnil(L, WHEN_READY)) request.when_ready = (nl_notice){.call = tell_lua, .context = L};
  nlua_pass *pass = push_latest_pass(L);
  if (!pass) nlua_raise(L, "backward needs a forward first");
  if (nlua_context_of(L)->recording) nlua_raise(L, "backward cannot be called inside forward");
  lua_replace(L, 1);

  int outputs = pass->core.outputs.count, inputs = wants_input_gradient ? pass->core.inputs.count : 0;
  nl_tensor *gradients = nlua_push_views(L, outputs + inputs);
  for (int i = 0; i < outputs; i++, lua_pop(L, 1))
    if (lua_rawgeti(L, 2, i + 1) == LUA_TUSERDATA) gradients[i] = *nlua_check_tensor(L, -1);
  request.output_gradients = gradients;
  request.input_gradients = wants_input_gradient ? gradients + outputs : NULL;
  lua_createtable(L, inputs, 0);
  for (int i = 1; i <= inputs; i++) { /* the owners exist before what they will own */
    nlua_push_blank(L);
    lua_rawseti(L, -2, i);
  }

  nl_error err;
  if (!pass->core.record.running) pass->backward_caller = L;
  nlua_context *context = nlua_context_of(L);
  context->backwards++;
  nl_status status = nl_pass_backward(&pass->core, &request, &err);
  context->backwards--;
  nlua_check(L, status, &err);
  for (int i = 0; i < inputs; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, -1, i + 1);
    ((nlua_tensor *)lua_touserdata(L, -1))->value = request.input_gradients[i];
  }
  for (int i = 0; i < inputs; i++) nlua_charge(L, request.input_gradients[i].storage->bytes);
  return 1;
}

const luaL_Reg nlua_module_functions[] = {{"newModule", new_module},
                                          {"isModule", is_module},
                                          {"fields", fields},
                                          {"getter", getter},
                                          {"nodeCount", node_count},
                                          {"multiplyAdds", multiply_adds},
                                          {"recompute", recompute},
                                          {"autocast", autocast},
                                          {"isRecording", is_recording},
                                          {"isInBackward", is_in_backward},
                                          {"isIdle", is_idle},
                                          {"forward", forward},
                                          {"isCurrent", is_current},
                                          {"backward", backward},
                                          {NULL, NULL}};
