#include "lua/data/generators.h"

#include "lua/binding.h"
#include <lualib.h>
#include <string.h>

typedef struct {
  nl_rng torch;
  void *math; /* math.random's state, which the userdata's user value keeps alive */
  size_t math_bytes;
  char math_copy[];
} saved;

static void push_randomseed(lua_State *L) {
  luaL_requiref(L, LUA_MATHLIBNAME, luaopen_math, false);
  lua_getfield(L, -1, "randomseed");
  lua_remove(L, -2);
}

void nlua_seed_generators(lua_State *L, uint64_t key) {
  *nlua_rng(L) = (nl_rng){.key = key};
  push_randomseed(L);
  lua_pushinteger(L, (lua_Integer)nl_rng_derive(key, 0, 0));
  lua_call(L, 1, 0);
}

static int restore(lua_State *L) {
  const saved *state = lua_touserdata(L, 1);
  *nlua_rng(L) = state->torch;
  if (state->math) memcpy(state->math, state->math_copy, state->math_bytes);
  return 0;
}

/* Lua has no call that reads math.random's state. It is the userdata that math.randomseed has as its upvalue. */
void nlua_protect_generators(lua_State *L) {
  push_randomseed(L);
  if (!lua_iscfunction(L, -1) || !lua_getupvalue(L, -1, 1)) lua_pushnil(L);
  void *math = lua_touserdata(L, -1);
  size_t bytes = math ? lua_rawlen(L, -1) : 0;
  saved *state = lua_newuserdatauv(L, sizeof *state + bytes, 1);
  *state = (saved){*nlua_rng(L), math, bytes};
  if (math) memcpy(state->math_copy, math, bytes);
  lua_rotate(L, -3, 1);
  lua_setiuservalue(L, -3, 1);
  lua_pop(L, 1);

  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, restore);
  lua_setfield(L, -2, "__close");
  lua_setmetatable(L, -2);
  lua_toclose(L, -1);
}
