#include "lua/state.h"

#include "base/folders.h"
#include "cores.h"
#include <lauxlib.h>
#include <locale.h>
#include <lualib.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define DECLARE(name) int luaopen_##name##_core(lua_State *L);
#define LIST(name) {#name ".core", luaopen_##name##_core},
NLUA_EACH_CORE(DECLARE)
static const luaL_Reg cores[] = {NLUA_EACH_CORE(LIST){NULL, NULL}};

static const char *const libraries[] = {"torch", "nn",    "optim", "image", "data", "dist",
                                        "train", "paths", "sys",   "xlua",  NULL};

const char *nlua_home(void) { return nl_home_folder(); }

/* A search path has no way to quote these. */
static bool is_searchable(const char *folder) { return folder && *folder == '/' && !strpbrk(folder, ";?"); }

/* Adds the string on top of the stack to the start of a search path in the table `package`, which is beneath it. */
static void prepend(lua_State *L, const char *field) {
  lua_getfield(L, -2, field);
  lua_concat(L, 2);
  lua_setfield(L, -2, field);
}

static void search_lua(lua_State *L, const char *folder, const char *below) {
  lua_pushfstring(L, "%s%s/?.lua;%s%s/?/init.lua;", folder, below, folder, below);
  prepend(L, "path");
}

static void search_c(lua_State *L, const char *folder, const char *below) {
  lua_pushfstring(L, "%s%s/?.so;", folder, below);
  prepend(L, "cpath");
}

/* Each goes before the last, so the order of search is: nnlua's own, the LuaRocks tree at its prefix, the user's tree,
 * and Lua's usual places. */
static void extend_search_paths(lua_State *L) {
  static const char installed[] = "/share/nnlua";
  const char *home = nlua_home(), *user = secure_getenv("HOME");
  if (!*home) luaL_error(L, "the installation is incomplete: %s/nnlua/lua leads nowhere", nl_library_folder());
  if (!is_searchable(home) || !is_searchable(nl_library_folder()))
    luaL_error(L, "Lua cannot load modules from %s or %s; move nnlua to a path without ; or ?", home,
               nl_library_folder());
  if (is_searchable(user)) {
    search_lua(L, user, "/.luarocks/share/lua/5.4");
    search_c(L, user, "/.luarocks/lib/lua/5.4");
  }
  const char *end = home + strlen(home) - strlen(installed);
  if (strlen(home) > strlen(installed) && strcmp(end, installed) == 0 && strcmp(home, "/usr/share/nnlua") != 0) {
    search_lua(L, home, "/../lua/5.4");
    search_c(L, home, "/../../lib/lua/5.4");
  }
  search_lua(L, home, "");
  search_lua(L, home, "/lua");
  search_c(L, nl_library_folder(), "/nnlua");
}

static bool is_plain_locale(const char *name) { return strcmp(name, "C") == 0 || strcmp(name, "POSIX") == 0; }

/* os.setlocale, less what would change how files are read and written: the decimal point, the order of names and what
 * counts as a letter. So "all" sets only the other categories, and these three can be set only to "C". */
static int set_harmless_locale(lua_State *L) {
  static const char *const names[] = {"all", "monetary", "time", "collate", "ctype", "numeric", NULL};
  static const int categories[] = {LC_ALL, LC_MONETARY, LC_TIME, LC_COLLATE, LC_CTYPE, LC_NUMERIC};
  const char *name = luaL_optstring(L, 1, NULL);
  int category = categories[luaL_checkoption(L, 2, "all", names)];
  if (name && category == LC_ALL && !is_plain_locale(name)) category = setlocale(LC_MONETARY, name) ? LC_TIME : LC_ALL;
  bool is_allowed = !name || is_plain_locale(name) || category == LC_MONETARY || category == LC_TIME;
  lua_pushstring(L, is_allowed ? setlocale(category, name) : NULL);
  return 1;
}

static void guard_locale(lua_State *L) {
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  if (lua_getfield(L, -1, LUA_OSLIBNAME) != LUA_TTABLE) return;
  lua_pushcfunction(L, set_harmless_locale);
  lua_setfield(L, -2, "setlocale");
}

void nlua_open(lua_State *L) {
  int top = lua_gettop(L);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  if (lua_getfield(L, top + 1, cores[0].name) == LUA_TNIL) {
    luaL_requiref(L, LUA_LOADLIBNAME, luaopen_package, false);
    extend_search_paths(L);
    lua_pushvalue(L, top + 1);
    luaL_setfuncs(L, cores, 0);
    guard_locale(L);
  }
  lua_settop(L, top);
}

static int load_missing_global(lua_State *L) {
  if (lua_type(L, 2) != LUA_TSTRING) return 0;
  for (const char *const *name = libraries; *name; name++) {
    if (strcmp(*name, lua_tostring(L, 2)) != 0) continue;
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushvalue(L, 2);
    lua_call(L, 1, 1);
    lua_pushvalue(L, -1);
    lua_setglobal(L, *name);
    return 1;
  }
  return 0;
}

void nlua_provide_globals(lua_State *L) {
  lua_pushglobaltable(L);
  lua_createtable(L, 0, 1);
  lua_getglobal(L, "require");
  lua_pushcclosure(L, load_missing_global, 1);
  lua_setfield(L, -2, "__index");
  lua_setmetatable(L, -2);
  lua_pop(L, 1);
}
