#include "lua/sys/sys.h"
#include <errno.h>
#include <iconv.h>
#include <stdint.h>
#include <string.h>

enum { GROWTH = 2 }; /* no character of UTF-16 or UTF-32 takes twice its bytes in UTF-8 */

/* (text, encoding) -> the UTF-8 of as much as is valid, and whether that is all */
int nlua_sys_to_utf8(lua_State *L) {
  size_t left;
  char *from = (char *)luaL_checklstring(L, 1, &left);
  const char *encoding = luaL_checkstring(L, 2);
  luaL_Buffer buffer;
  size_t size = GROWTH * left, room = size;
  char *to = luaL_buffinitsize(L, &buffer, size); /* first, as it may raise */

  iconv_t converter = iconv_open("UTF-8", encoding);
  if ((intptr_t)converter == -1) return luaL_error(L, "cannot convert from %s: %s", encoding, strerror(errno));
  iconv(converter, &from, &left, &to, &room);
  iconv_close(converter);
  luaL_pushresultsize(&buffer, size - room);
  lua_pushboolean(L, left == 0);
  return 2;
}
