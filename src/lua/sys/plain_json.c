/* A fast path for the JSON that datasets are made of: short numbers and strings without escapes. lua-cjson spends most
 * of its time on such text in strtod and in growing tables. Whatever else is met, valid or not, is left to it. */
#include "base/arith.h"
#include "lua/sys/sys.h"
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 32, USUAL_MEMBERS = 16 };

/* Each `push_` function returns the place after what it read, or NULL. The text ends in a 0, which stops them all. */
static const char *push_value(lua_State *L, const char *at, int depth);

static const char *skip_spaces(const char *at) {
  while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t') at++;
  return at;
}

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static const char *read_digits(const char *at, uint64_t *digits) {
  for (; is_digit(*at); at++) *digits = *digits * 10 + (uint64_t)(*at - '0');
  return at;
}

/* Up to 15 digits and their power of ten are exact as doubles, so one division rounds as strtod does. */
static const char *push_number(lua_State *L, const char *start) {
  static const double tens[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
  const char *first = start + (*start == '-');
  if (!is_digit(*first) || (*first == '0' && is_digit(first[1]))) return NULL;
  uint64_t digits = 0;
  const char *point = read_digits(first, &digits);
  const char *end = *point == '.' && is_digit(point[1]) ? read_digits(point + 1, &digits) : point;
  if (end - first > NL_COUNT_OF(tens) || *end == 'e' || *end == 'E') {
    char *after;
    lua_pushnumber(L, strtod(start, &after));
    return after;
  }
  double size = end == point ? (double)digits : (double)digits / tens[end - point - 1];
  lua_pushnumber(L, first == start ? size : -size);
  return end;
}

static const char *push_string(lua_State *L, const char *quote) {
  size_t length = strcspn(quote + 1, "\"\\");
  if (quote[length + 1] != '"') return NULL;
  lua_pushlstring(L, quote + 1, length);
  return quote + length + 2;
}

/* The elements wait on the stack, so that their table is made once, at its size. */
static const char *push_array(lua_State *L, const char *at, int depth) {
  enum { BATCH = 64 };
  int count = 0;
  do {
    if (count++ % BATCH == 0 && !lua_checkstack(L, BATCH + LUA_MINSTACK)) return NULL;
    at = push_value(L, at + 1, depth);
  } while (at && *at == ',');
  if (!at || *at != ']') return NULL;
  lua_createtable(L, count, 0);
  int table = lua_gettop(L) - count;
  lua_insert(L, table);
  for (; count > 0; count--) lua_rawseti(L, table, count);
  return at + 1;
}

static const char *push_object(lua_State *L, const char *at, int depth) {
  if (!lua_checkstack(L, LUA_MINSTACK)) return NULL;
  lua_createtable(L, 0, USUAL_MEMBERS);
  do {
    at = push_value(L, at + 1, depth);
    if (!at || *at != ':' || lua_type(L, -1) != LUA_TSTRING) return NULL;
    at = push_value(L, at + 1, depth);
    if (!at) return NULL;
    lua_rawset(L, -3);
  } while (*at == ',');
  return *at == '}' ? at + 1 : NULL;
}

static const char *push_container(lua_State *L, const char *at, int depth) {
  const char *inside = skip_spaces(at + 1);
  if (*inside == (*at == '[' ? ']' : '}')) {
    lua_newtable(L);
    return inside + 1;
  }
  if (depth == MAX_DEPTH) return NULL;
  return *at == '[' ? push_array(L, at, depth + 1) : push_object(L, at, depth + 1);
}

static const char *push_value(lua_State *L, const char *at, int depth) {
  at = skip_spaces(at);
  if (*at == '[' || *at == '{')
    at = push_container(L, at, depth);
  else
    at = *at == '"' ? push_string(L, at) : push_number(L, at);
  return at ? skip_spaces(at) : NULL;
}

int nlua_sys_decode_plain(lua_State *L) {
  size_t length;
  const char *text = luaL_checklstring(L, 1, &length);
  lua_Integer first = luaL_checkinteger(L, 2);
  luaL_argcheck(L, first >= 1 && (size_t)first <= length + 1, 2, "out of range");
  const char *after = push_value(L, text + first - 1, 0);
  if (!after || !lua_istable(L, -1)) return 0; /* a number might go on beyond the text */
  lua_pushinteger(L, after - text + 1);
  return 2;
}
