/* A module with a hand-written backward, as one node of the record. */
#include "graph/run.h"
#include "lua/nn/parts.h"

#define FOREIGN "nn.Foreign"

/* User values: the Lua function for backward, and the memory of base.outputs. */
typedef struct {
  nl_foreign base;
  nlua_pass *pass;
  const nl_tensor *values; /* during backward */
  nl_tensor input_gradients[];
} foreign_call;

static int release_gradients(lua_State *L) {
  foreign_call *call = luaL_checkudata(L, 1, FOREIGN);
  for (int i = 0; i < call->base.input_count; i++) nl_tensor_release(&call->input_gradients[i]);
  return 0;
}

static void push_array(lua_State *L, const nl_tensor *tensors, int count) {
  lua_createtable(L, count, 0);
  for (int i = 0; i < count; i++) {
    nlua_push_view(L, &tensors[i]);
    lua_rawseti(L, -2, i + 1);
  }
}

/* Runs protected. Arguments: the pass, and the address of the call. */
static int call_lua_backward(lua_State *L) {
  foreign_call *call = lua_touserdata(L, 2);
  lua_getiuservalue(L, 1, 1);
  lua_rawgetp(L, -1, call);
  lua_getiuservalue(L, -1, 1);
  push_array(L, call->values, call->base.input_count);
  push_array(L, call->values + call->base.input_count, call->base.output_count);
  lua_call(L, 2, 1);
  luaL_checktype(L, -1, LUA_TTABLE);
  for (int i = 0; i < call->base.input_count; i++, lua_pop(L, 1)) {
    if (lua_rawgeti(L, -1, i + 1) != LUA_TUSERDATA) continue;
    /* A copy, because the module will reuse its gradInput if it is called again. */
    call->input_gradients[i] = nl_tensor_share(nlua_check_tensor(L, -1));
    nl_error err;
    nlua_check(L, nl_make_copy(&call->input_gradients[i], NL_CONTIGUOUS, &err), &err);
  }
  return 0;
}

static nl_status run_backward(nl_foreign *base, const nl_tensor *values, nl_error *err) {
  foreign_call *call = (foreign_call *)base;
  lua_State *L = call->pass->backward_caller;
  call->values = values;
  lua_pushcfunction(L, call_lua_backward);
  lua_pushvalue(L, 1);
  lua_pushlightuserdata(L, call);
  return nlua_call_from_core(L, 2, "a hand-written backward failed: ", err);
}

enum { INPUTS = 1, FORWARD, BACKWARD };

/* Pushes a call that the recording pass keeps alive. */
static foreign_call *push_call(nlua_call *c, int inputs, int outputs) {
  lua_State *L = c->L;
  foreign_call *call = lua_newuserdatauv(L, sizeof *call + inputs * sizeof(nl_tensor), 2);
  *call = (foreign_call){
      {inputs, outputs, run_backward, call->input_gradients, NULL}, lua_touserdata(L, c->pass_index), NULL};
  for (int i = 0; i < inputs; i++) call->input_gradients[i] = (nl_tensor){0};
  nlua_push_metatable(L, FOREIGN, (luaL_Reg[]){{"__gc", release_gradients}, {NULL, NULL}});
  lua_setmetatable(L, -2);
  lua_pushvalue(L, BACKWARD);
  lua_setiuservalue(L, -2, 1);
  call->base.outputs = lua_newuserdatauv(L, outputs * sizeof(nl_node *), 0);
  lua_setiuservalue(L, -2, 2);

  if (lua_getiuservalue(L, c->pass_index, 1) == LUA_TNIL) {
    lua_newtable(L);
    lua_copy(L, -1, -2);
    lua_setiuservalue(L, c->pass_index, 1);
  }
  lua_pushvalue(L, -2);
  lua_rawsetp(L, -2, call);
  lua_pop(L, 1);
  return call;
}

static void call_unrecorded(lua_State *L, int function) {
  nlua_context *context = nlua_context_of(L);
  nlua_pass *recording = context->recording;
  lua_pushvalue(L, function);
  context->recording = NULL;
  int status = lua_pcall(L, 0, 1, 0);
  context->recording = recording;
  if (status != LUA_OK) lua_error(L);
}

/* foreign(inputs, forward, backward) -> handles. With recording suspended, `forward()` gives an array of tensors that
 * nothing else holds. `backward(inputs, gradients)` gives an array of the inputs' gradients. */
static int foreign(lua_State *L) {
  luaL_checktype(L, INPUTS, LUA_TTABLE);
  nlua_call c = nlua_begin_recorded(L, "a hand-written module");
  int inputs = (int)lua_rawlen(L, INPUTS);
  nl_node **nodes = lua_newuserdatauv(L, inputs * sizeof(nl_node *), 0);
  for (int i = 0; i < inputs; i++, lua_pop(L, 1)) nodes[i] = nlua_node(&c, nlua_push_listed_tensor(L, INPUTS, i + 1));

  call_unrecorded(L, FORWARD);
  luaL_checktype(L, -1, LUA_TTABLE);
  int results = lua_gettop(L), outputs = (int)lua_rawlen(L, results);
  nl_tensor *values = nlua_push_views(L, outputs);
  for (int i = 0; i < outputs; i++, lua_pop(L, 1))
    values[i] = *nlua_check_tensor(L, nlua_push_listed_tensor(L, results, i + 1));

  foreign_call *call = push_call(&c, inputs, outputs);
  nl_pass_foreign_call(c.pass, &call->base, nodes, values);
  lua_createtable(L, outputs, 0);
  for (int i = 0; i < outputs; i++) {
    nlua_push_alias(&c, call->base.outputs[i]);
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

const luaL_Reg nlua_foreign_functions[] = {{"foreign", foreign}, {NULL, NULL}};
