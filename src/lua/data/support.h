/* support.h: what the files of this binding share. Each function may raise. */
#ifndef NLUA_SUPPORT_H
#define NLUA_SUPPORT_H
#include <lua.h>
#include <stdbool.h>

void *nlua_calloc(lua_State *L, size_t bytes); /* never NULL; free it with free */
/* Returns `block`, grown if need be to hold `bytes`. On failure it is still the caller's. */
void *nlua_reserve(lua_State *L, void *block, size_t *capacity, size_t bytes);

/* Pushes a userdata of that type holding a null pointer, for the caller to set. */
void *nlua_push_owner(lua_State *L, const char *type);

void nlua_require(lua_State *L, const char *name); /* pushes the module */

bool nlua_is_mistake(lua_State *L, int index);
/* Raises the string on top of the stack as a user's mistake. */
int nlua_raise_mistake(lua_State *L);

#endif
