/* sys.h: what the parts of the Lua module "sys.core" share. It is described in lua/sys/core.d.lua. */
#ifndef NLUA_SYS_H
#define NLUA_SYS_H
#include <lauxlib.h>
#include <stdio.h>

/* The stream of the Lua file at `index`, which must be open. */
static inline FILE *nlua_check_file(lua_State *L, int index) {
  luaL_Stream *stream = luaL_checkudata(L, index, LUA_FILEHANDLE);
  luaL_argcheck(L, stream->closef, index, "the file is closed");
  return stream->f;
}

extern const luaL_Reg nlua_sys_bytes[];
int nlua_sys_decode_json(lua_State *L);
int nlua_sys_to_utf8(lua_State *L);

#endif
