#include "lua/object.h"

#include <string.h>

typedef struct {
  const char *kind;
  int64_t payload[];
} object;

void *nlua_push_object(lua_State *L, int class_index, const char *kind, size_t bytes) {
  luaL_checktype(L, class_index, LUA_TTABLE);
  object *self = lua_newuserdatauv(L, sizeof *self + bytes, 2);
  self->kind = kind;
  memset(self->payload, 0, bytes);
  lua_newtable(L);
  lua_setiuservalue(L, -2, 1);
  lua_pushvalue(L, class_index);
  lua_setmetatable(L, -2);
  return self->payload;
}

void *nlua_test_object(lua_State *L, int index, const char *kind) {
  object *self = lua_touserdata(L, index);
  return self && lua_rawlen(L, index) >= sizeof *self && self->kind == kind ? self->payload : NULL;
}

void *nlua_check_object(lua_State *L, int index, const char *kind) {
  void *payload = nlua_test_object(L, index, kind);
  luaL_argexpected(L, payload, index, kind);
  return payload;
}

void nlua_push_fields(lua_State *L, int index, const char *kind) {
  nlua_check_object(L, index, kind);
  lua_getiuservalue(L, index, 1);
}
