/* host.h: what a program that embeds nnlua does, as functions for the scenarios to call. */
#ifndef HOST_H
#define HOST_H
#include <lua.h>

void add_host(lua_State *L);

#endif
