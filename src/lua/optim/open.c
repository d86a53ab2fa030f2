/* The optimizer userdata: a slot for each parameter. optim/optimizer.lua holds the parameters and their settings. */
#include "lua/object.h"
#include "lua/tensor.h"
#include "optim/optimizer.h"
#include <math.h>

static const char OPTIMIZER[] = "optim.Optimizer";

typedef struct {
  int64_t count;
  nl_slot slots[];
} optimizer;

/* (class, count) */
static int new_optimizer(lua_State *L) {
  lua_Integer count = luaL_checkinteger(L, 2);
  luaL_argcheck(L, count >= 0 && count < INT32_MAX, 2, "out of range");
  optimizer *self = nlua_push_object(L, 1, OPTIMIZER, sizeof *self + count * sizeof(nl_slot));
  self->count = count;
  return 1;
}

static int fields(lua_State *L) {
  nlua_push_fields(L, 1, OPTIMIZER);
  return 1;
}

static int release(lua_State *L) {
  optimizer *self = nlua_check_object(L, 1, OPTIMIZER);
  for (int64_t i = 0; i < self->count; i++) nl_slot_clear(&self->slots[i]);
  return 0;
}

static int clear(lua_State *L) {
  nlua_refuse_in_finalizer(L, "clear an optimizer");
  return release(L);
}

/* The functions below take (optimizer, slot number, ...). */
static nl_slot *check_slot(lua_State *L) {
  optimizer *self = nlua_check_object(L, 1, OPTIMIZER);
  lua_Integer number = luaL_checkinteger(L, 2);
  luaL_argcheck(L, number >= 1 && number <= self->count, 2, "no such slot");
  return &self->slots[number - 1];
}

/* (..., new count?) -> the count of updates */
static int steps(lua_State *L) {
  nl_slot *slot = check_slot(L);
  lua_Integer count = luaL_optinteger(L, 3, slot->steps);
  luaL_argcheck(L, count >= 0 && count < INT64_MAX / 2, 3, "out of range");
  lua_pushinteger(L, slot->steps = count);
  return 1;
}

/* (..., index, parameter?) -> the slot's tensor, which is made if the parameter is given; otherwise it may be nil */
static int tensor(lua_State *L) {
  nl_slot *slot = check_slot(L);
  lua_Integer index = luaL_checkinteger(L, 3);
  luaL_argcheck(L, index >= 1 && index <= NL_SLOT_TENSORS, 3, "no such tensor");
  index--;
  nl_error err;
  if (!lua_isnoneornil(L, 4)) nlua_check(L, nl_slot_fit(slot, (int)index, nlua_check_tensor(L, 4), &err), &err);
  nl_tensor *view = &nlua_push_blank(L)->value;
  *view = nl_tensor_share(&slot->tensors[index]);
  return view->storage != NULL;
}

static nl_clip opt_clip(lua_State *L, int first) {
  return (nl_clip){luaL_optnumber(L, first, 1), luaL_optnumber(L, first + 1, INFINITY)};
}

/* (..., parameter, lr, weight decay, momentum, dampening, nesterov, gradient's factor?, its bound?) */
static int sgd(lua_State *L) {
  nl_sgd_step settings = {.lr = luaL_checknumber(L, 4),
                          .weight_decay = luaL_checknumber(L, 5),
                          .momentum = luaL_checknumber(L, 6),
                          .dampening = luaL_checknumber(L, 7),
                          .nesterov = lua_toboolean(L, 8),
                          .clip = opt_clip(L, 9)};
  const nl_tensor *value = nlua_check_writable(L, 3);
  nl_error err;
  nlua_check(L, nl_sgd_update(value, nlua_check_parameter(L, 3)->parameter, check_slot(L), settings, &err), &err);
  return 0;
}

/* (..., parameter, lr, weight decay, beta1, beta2, eps, decoupled, gradient's factor?, its bound?) */
static int adam(lua_State *L) {
  nl_adam_step settings = {.lr = luaL_checknumber(L, 4),
                           .weight_decay = luaL_checknumber(L, 5),
                           .beta1 = luaL_checknumber(L, 6),
                           .beta2 = luaL_checknumber(L, 7),
                           .eps = luaL_checknumber(L, 8),
                           .decoupled = lua_toboolean(L, 9),
                           .clip = opt_clip(L, 10)};
  const nl_tensor *value = nlua_check_writable(L, 3);
  nl_error err;
  nlua_check(L, nl_adam_update(value, nlua_check_parameter(L, 3)->parameter, check_slot(L), settings, &err), &err);
  return 0;
}

/* (tensor) -> its Euclidean norm */
static int norm(lua_State *L) {
  double result;
  nl_error err;
  nlua_check(L, nl_gradient_norm(&result, nlua_check_tensor(L, 1), &err), &err);
  lua_pushnumber(L, result);
  return 1;
}

int luaopen_optim_core(lua_State *L) {
  static const luaL_Reg functions[] = {{"newOptimizer", new_optimizer},
                                       {"fields", fields},
                                       {"clear", clear},
                                       {"__gc", release},
                                       {"steps", steps},
                                       {"tensor", tensor},
                                       {"sgd", sgd},
                                       {"adam", adam},
                                       {"norm", norm},
                                       {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
