/* Threads, memory and what the build runs on. */
#include "backend/blas.h"
#include "base/memory.h"
#include "base/pool.h"
#include "lua/fields.h"
#include "lua/torch/parts.h"

static int info(lua_State *L) {
  lua_newtable(L);
  nlua_set_text(L, "version", NNLUA_VERSION);
  nlua_set_text(L, "kernels", nl_kernels_for(&(nl_tensor){.dtype = NL_F32})->name);
  nlua_set_text(L, "blas", nl_blas_description());
  nlua_set_integer(L, "threads", nl_pool_threads());
  return 1;
}

/* torch.memory(reset): bytes of tensors and scratch. `reset` starts the peak afresh. */
static int memory(lua_State *L) {
  nl_memory_usage usage = nl_memory_used();
  if (lua_toboolean(L, 1)) nl_memory_reset_peak();
  lua_newtable(L);
  nlua_set_integer(L, "used", (lua_Integer)usage.in_use);
  nlua_set_integer(L, "peak", (lua_Integer)usage.peak);
  nlua_set_integer(L, "mapped", (lua_Integer)usage.mapped);
  nlua_set_integer(L, "limit", (lua_Integer)nl_memory_limit());
  return 1;
}

static int get_threads(lua_State *L) {
  lua_pushinteger(L, nl_pool_threads());
  return 1;
}

static int set_threads(lua_State *L) {
  lua_Integer count = luaL_checkinteger(L, 1);
  if (count < 1 || count > NL_MAX_THREADS)
    nlua_raise(L, "a thread count of %I is outside 1 to %d", count, NL_MAX_THREADS);
  nlua_refuse_in_finalizer(L, "change the thread count");
  nl_pool_set_threads((int)count);
  return 0;
}

/* torch.fail(message) or torch.fail(format, ...): an error at the user's line, for the libraries' Lua halves. */
static int fail(lua_State *L) {
  luaL_checktype(L, 1, LUA_TSTRING);
  if (lua_gettop(L) > 1) {
    lua_getfield(L, 1, "format");
    lua_insert(L, 1);
    lua_call(L, lua_gettop(L) - 1, 1);
  }
  nlua_raise(L, "%s", luaL_checkstring(L, 1));
}

void nlua_add_system(lua_State *L, int functions) {
  static const luaL_Reg list[] = {
      {"info", info}, {"memory", memory}, {"getnumthreads", get_threads}, {"setnumthreads", set_threads},
      {"fail", fail}, {NULL, NULL}};
  nlua_register(L, functions, list);
}
