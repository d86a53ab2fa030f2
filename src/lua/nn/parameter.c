#include "lua/nn/parts.h"

static int make_parameter(lua_State *L) {
  const nl_tensor *value = nlua_check_tensor(L, 1);
  if (!nl_dtype_is_float(value->dtype))
    nlua_raise(L, "a parameter must be floating-point, not %s", nl_dtype_name(value->dtype));
  nlua_tensor *tensor = nlua_check_userdata(L, 1);
  if (tensor->node) nlua_raise(L, "a recorded value cannot become a parameter; detach it");
  if (!tensor->parameter) tensor->parameter = nl_parameter_new();
  if (!tensor->parameter) nlua_raise(L, "out of memory");
  lua_settop(L, 1);
  return 1;
}

static int is_parameter(lua_State *L) {
  const nlua_tensor *tensor = nlua_test_userdata(L, 1);
  lua_pushboolean(L, tensor && tensor->parameter);
  return 1;
}

static int storage_identity(lua_State *L) {
  lua_pushlightuserdata(L, nlua_check_tensor(L, 1)->storage);
  return 1;
}

static int version(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)nlua_check_tensor(L, 1)->storage->version);
  return 1;
}

/* retire(tensor, message): closes it, and any use of it raises the message. */
static int retire(lua_State *L) {
  nlua_refuse_in_finalizer(L, "close a tensor");
  luaL_checktype(L, 2, LUA_TSTRING);
  nlua_clear_tensor(nlua_check_userdata(L, 1));
  lua_settop(L, 2);
  lua_setiuservalue(L, 1, 1);
  return 0;
}

static int identity(lua_State *L) {
  lua_pushlightuserdata(L, nlua_check_parameter(L, 1)->parameter);
  return 1;
}

static int gradient(lua_State *L) {
  nlua_tensor *tensor = nlua_check_parameter(L, 1);
  nl_tensor *view = &nlua_push_blank(L)->value;
  nl_error err;
  nlua_check(L, nl_parameter_fit_gradient(tensor->parameter, tensor->value.dtype, tensor->value.shape, &err), &err);
  *view = nl_tensor_share(&tensor->parameter->gradient);
  return 1;
}

static int set_gradient(lua_State *L) {
  nlua_refuse_in_finalizer(L, "set a gradient");
  const nl_tensor *value = nlua_check_writable(L, 2);
  nl_parameter_set_gradient(nlua_check_parameter(L, 1)->parameter, value);
  return 0;
}

static int zero_gradient(lua_State *L) {
  nl_error err;
  nlua_check(L, nl_parameter_clear_gradient(nlua_check_parameter(L, 1)->parameter, &err), &err);
  return 0;
}

static int set_frozen(lua_State *L) {
  nlua_check_parameter(L, 1)->parameter->frozen = lua_toboolean(L, 2);
  return 0;
}

static int is_frozen(lua_State *L) {
  lua_pushboolean(L, nlua_check_parameter(L, 1)->parameter->frozen);
  return 1;
}

static int needs_update(lua_State *L) {
  lua_pushboolean(L, nl_parameter_needs_update(nlua_check_parameter(L, 1)->parameter));
  return 1;
}

const luaL_Reg nlua_parameter_functions[] = {{"makeParameter", make_parameter},
                                             {"isParameter", is_parameter},
                                             {"identity", identity},
                                             {"storageIdentity", storage_identity},
                                             {"version", version},
                                             {"retire", retire},
                                             {"gradient", gradient},
                                             {"setGradient", set_gradient},
                                             {"zeroGradient", zero_gradient},
                                             {"setFrozen", set_frozen},
                                             {"isFrozen", is_frozen},
                                             {"needsUpdate", needs_update},
                                             {NULL, NULL}};
