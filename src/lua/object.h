/* object.h: userdata whose class is written in Lua, as modules and optimizers are. Their metatables differ, so a tag
 * tells their kind. User value 1 is the table of their fields, and 2 is their kind's own. */
#ifndef NLUA_OBJECT_H
#define NLUA_OBJECT_H
#include "lua/binding.h"

/* `kind` is the address of a static string that names it. The `bytes` that it returns are zeroed. */
void *nlua_push_object(lua_State *L, int class_index, const char *kind, size_t bytes);
void *nlua_test_object(lua_State *L, int index, const char *kind); /* the payload, or NULL */
void *nlua_check_object(lua_State *L, int index, const char *kind);
void nlua_push_fields(lua_State *L, int index, const char *kind);

#endif
