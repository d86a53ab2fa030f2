/* search.h: finding modules when memory is short. Lua's own search takes a file that it has no memory to open for one
 * that is not there, and then says so or loads a later file of that name. */
#ifndef NLUA_SEARCH_H
#define NLUA_SEARCH_H
#include <lua.h>

/* Pushes and returns the file that package.searchpath should find, or else nil and NULL. */
const char *nlua_push_module_file(lua_State *L, const char *name, const char *path);

/* luaL_openlibs, with a `require` that says when it could not look. */
void nlua_open_standard_libraries(lua_State *L);

#endif
