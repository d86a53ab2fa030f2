/* entries.h: a folder's names in order, for folders too large to sort as Lua strings. */
#ifndef NLUA_ENTRIES_H
#define NLUA_ENTRIES_H
#include <lua.h>

/* Adds `entries` to the table on top of the stack. */
void nlua_open_entries(lua_State *L);

#endif
