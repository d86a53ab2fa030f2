/* list.h: data.List, an immutable table of samples that any number of Lua states share. */
#ifndef NLUA_LIST_H
#define NLUA_LIST_H
#include <lua.h>

typedef struct nlua_list nlua_list;

/* Adds `List`, `gatherList` and `isList` to the table on top of the stack. */
void nlua_open_list(lua_State *L);

nlua_list *nlua_test_list(lua_State *L, int index); /* NULL for any other value */
void nlua_push_list(lua_State *L, nlua_list *list); /* in a state that has opened lists */

nlua_list *nlua_list_share(nlua_list *list);
void nlua_list_release(nlua_list *list); /* accepts NULL */

#endif
