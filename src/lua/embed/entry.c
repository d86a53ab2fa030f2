#include "lua/embed/entry.h"

#include "lua/context.h"
#include "lua/data/support.h"
#include <locale.h>
#include <stdio.h>
#include <string.h>

static char exit_with_success;

bool nlua_report(nnlua_error *err, const char *format, ...) {
  if (!err) return false;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(err->text, sizeof err->text, format, arguments);
  va_end(arguments);
  return false;
}

int nlua_leave(lua_State *L) {
  lua_Integer status = lua_isboolean(L, 1) ? !lua_toboolean(L, 1) : luaL_optinteger(L, 1, 0);
  if (status != 0) return luaL_error(L, "the script exited with status %I", status);
  lua_pushlightuserdata(L, &exit_with_success);
  return lua_error(L);
}

static int describe_error(lua_State *L) {
  if (lua_touserdata(L, 1) == &exit_with_success) return 1;
  bool is_mistake = nlua_is_mistake(L, 1);
  const char *text = luaL_tolstring(L, 1, NULL);
  if (!is_mistake) luaL_traceback(L, L, text, 1);
  return 1;
}

bool nlua_enter(lua_State *L, lua_CFunction body, void *context, bool may_exit, nnlua_error *err) {
  if (!L) return nlua_report(err, "the state is NULL");
  /* The host's locale could put commas in numbers and change the order of classes. */
  locale_t plain = lua_checkstack(L, 3) ? newlocale(LC_ALL_MASK, "C", NULL) : NULL;
  if (!plain) return nlua_report(err, "not enough memory");
  locale_t hosts = uselocale(plain);
  int top = lua_gettop(L);
  lua_pushcfunction(L, describe_error);
  lua_pushcfunction(L, body);
  lua_pushlightuserdata(L, context);
  nlua_detach_thread();
  bool succeeded = lua_pcall(L, 1, 0, top + 1) == LUA_OK;
  nlua_detach_thread();

  if (!succeeded && lua_touserdata(L, -1) == &exit_with_success)
    succeeded = may_exit || nlua_report(err, "the script called os.exit");
  else if (!succeeded)
    nlua_report(err, "%s", lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "unknown error");
  lua_settop(L, top);
  uselocale(hosts);
  freelocale(plain);
  return succeeded;
}

char *nlua_copy_string(lua_State *L, int index) {
  size_t bytes;
  const char *text = lua_tolstring(L, index, &bytes);
  return memcpy(nlua_calloc(L, bytes + 1), text, bytes);
}

void nlua_push_words(lua_State *L, const char *const *words) {
  lua_newtable(L);
  for (int i = 0; words && words[i]; i++) {
    lua_pushstring(L, words[i]);
    lua_rawseti(L, -2, i + 1);
  }
}
