#include "lua/search.h"

#include <errno.h>
#include <fcntl.h>
#include <lauxlib.h>
#include <limits.h>
#include <lualib.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

/* Puts the module's name in a template that ends at a semicolon. Returns whether the result fits. */
static bool fill_template(char file[PATH_MAX], const char *pattern, const char *name) {
  size_t length = 0, name_length = strlen(name);
  for (; *pattern && *pattern != ';'; pattern++) {
    if (length + (*pattern == '?' ? name_length : 1) >= PATH_MAX) return false;
    if (*pattern != '?')
      file[length++] = *pattern;
    else
      for (const char *letter = name; *letter; letter++) file[length++] = (char)(*letter == '.' ? '/' : *letter);
  }
  file[length] = '\0';
  return true;
}

/* Unlike fopen, this allocates nothing. */
static bool can_open(lua_State *L, const char *file) {
  int descriptor = open(file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (descriptor >= 0) return close(descriptor) == 0;
  if (errno == ENOMEM || errno == EMFILE || errno == ENFILE) luaL_error(L, "cannot open %s: %s", file, strerror(errno));
  return false;
}

const char *nlua_push_module_file(lua_State *L, const char *name, const char *path) {
  for (char file[PATH_MAX];; path++) {
    if (fill_template(file, path, name) && can_open(L, file)) return lua_pushstring(L, file);
    path = strchr(path, ';');
    if (!path) return lua_pushstring(L, NULL);
  }
}

/* Its upvalues are one of Lua's searchers, the table `package`, and the name of the search path in that. */
static int search_and_check(lua_State *L) {
  enum { NAME = 1, LOADER, FOUND, PATH, EXPECTED };
  const char *name = luaL_checkstring(L, NAME);
  lua_settop(L, NAME);
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_pushvalue(L, NAME);
  errno = 0;
  if (lua_pcall(L, 1, 2, 0) != LUA_OK) /* the dynamic loader does not always give a reason */
    return errno == ENOMEM ? luaL_error(L, "cannot load the module '%s': out of memory", name) : lua_error(L);
  lua_getfield(L, lua_upvalueindex(2), lua_tostring(L, lua_upvalueindex(3)));
  const char *expected = nlua_push_module_file(L, name, luaL_checkstring(L, PATH));
  if (expected && !lua_rawequal(L, FOUND, EXPECTED)) return luaL_error(L, "cannot open %s: out of memory", expected);
  lua_settop(L, FOUND);
  return 2;
}

/* With `package` and its searchers on top of the stack. */
static void check_searcher(lua_State *L, int place, const char *path_name) {
  lua_rawgeti(L, -1, place);
  lua_pushvalue(L, -3);
  lua_pushstring(L, path_name);
  lua_pushcclosure(L, search_and_check, 3);
  lua_rawseti(L, -2, place);
}

void nlua_open_standard_libraries(lua_State *L) {
  luaL_openlibs(L);
  lua_getglobal(L, LUA_LOADLIBNAME);
  lua_getfield(L, -1, "searchers");
  check_searcher(L, 2, "path");
  check_searcher(L, 3, "cpath");
  lua_pop(L, 2);
}
