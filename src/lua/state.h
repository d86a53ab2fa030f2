/* state.h: Lua states with nnlua's libraries, for the program, its loader workers and embedders. */
#ifndef NLUA_STATE_H
#define NLUA_STATE_H
#include <lua.h>

/* Lets `require` find nnlua's libraries and models in a state that has Lua's own. Raises on failure. The C half of a
 * library NAME is the module "NAME.core". A second call does nothing. */
void nlua_open(lua_State *L);

/* Makes the libraries globals, each loaded when it is first read. */
void nlua_provide_globals(lua_State *L);

/* The folder that holds lua/, models/ and recipes/. */
const char *nlua_home(void);

#endif
