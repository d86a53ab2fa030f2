#include "lua/data/support.h"

#include <lauxlib.h>
#include <stdlib.h>
#include <string.h>

void *nlua_calloc(lua_State *L, size_t bytes) {
  void *block = calloc(1, bytes > 0 ? bytes : 1);
  if (!block) luaL_error(L, "out of memory");
  return block;
}

void *nlua_reserve(lua_State *L, void *block, size_t *capacity, size_t bytes) {
  if (block && bytes <= *capacity) return block;
  size_t wanted = 2 * bytes + 1; /* pages that are never written cost no memory */
  void *grown = realloc(block, wanted);
  if (!grown) luaL_error(L, "out of memory");
  *capacity = wanted;
  return grown;
}

void *nlua_push_owner(lua_State *L, const char *type) {
  void *owner = memset(lua_newuserdatauv(L, sizeof(void *), 0), 0, sizeof(void *));
  luaL_setmetatable(L, type);
  return owner;
}

void nlua_require(lua_State *L, const char *name) {
  lua_getglobal(L, "require");
  lua_pushstring(L, name);
  lua_call(L, 1, 1);
}

bool nlua_is_mistake(lua_State *L, int index) {
  index = lua_absindex(L, index);
  nlua_require(L, "nnlua.mistake");
  lua_getfield(L, -1, "is");
  lua_pushvalue(L, index);
  lua_call(L, 1, 1);
  bool is_mistake = lua_toboolean(L, -1);
  lua_pop(L, 2);
  return is_mistake;
}

int nlua_raise_mistake(lua_State *L) {
  int message = lua_gettop(L);
  nlua_require(L, "nnlua.mistake");
  lua_getfield(L, -1, "raise");
  lua_pushliteral(L, "%s");
  lua_pushvalue(L, message);
  lua_call(L, 2, 0);
  return lua_error(L);
}
