/* stack.h: room on Lua's stack. It is all in the header, for the loadable modules. */
#ifndef NLUA_STACK_H
#define NLUA_STACK_H
#include <errno.h>
#include <lauxlib.h>

/* luaL_checkstack, which would call a lack of memory a stack overflow. */
static inline void nlua_check_stack(lua_State *L, int slots, const char *cause) {
  if (lua_checkstack(L, slots)) return;
  errno = 0;
  if (!lua_checkstack(L, slots) && errno == ENOMEM) luaL_error(L, "out of memory");
  luaL_checkstack(L, slots, cause);
}

#endif
