/* interrupt.h: Ctrl-C as a Lua error. lua/nnlua/core.d.lua describes both functions. */
#ifndef NLUA_INTERRUPT_H
#define NLUA_INTERRUPT_H
#include <lua.h>

int nlua_call_interruptibly(lua_State *L);
int nlua_protect_state(lua_State *L);

#endif
