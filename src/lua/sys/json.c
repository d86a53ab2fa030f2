/* Reads JSON. lua-cjson would end the process when memory runs out, and cannot say where a value ends within a longer
 * text. Every Lua state has C's decimal point, which strtod relies on. */
#include "base/arith.h"
#include "lua/stack.h"
#include "lua/sys/sys.h"
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 1000, MOST_WAITING = 512 };

typedef struct {
  lua_State *L;
  const char *end; /* where a 0 stops every loop */
  int depth;
  const char *problem, *problem_at;
} parser;

/* Each `push_` function returns the place after what it read, or else what this does. */
static const char *fail(parser *p, const char *at, const char *problem) {
  p->problem = at == p->end ? "it ends too early" : problem;
  p->problem_at = at;
  return NULL;
}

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
static const char *push_number(parser *p, const char *start) {
  static const double tens[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
  const char *first = start + (*start == '-');
  if (!is_digit(*first)) return fail(p, first, "expected a value");
  if (*first == '0' && is_digit(first[1])) return fail(p, first, "a number cannot start with 0");
  uint64_t digits = 0, unused = 0;
  const char *point = read_digits(first, &digits);
  const char *end = *point == '.' ? read_digits(point + 1, &digits) : point;
  bool is_short = end - first <= NL_COUNT_OF(tens);
  if (is_digit(end[-1]) && (*end == 'e' || *end == 'E')) {
    end = read_digits(end + 1 + (end[1] == '+' || end[1] == '-'), &unused);
    is_short = false;
  }
  if (!is_digit(end[-1])) return fail(p, end, "expected a digit");
  double size = is_short ? (double)digits / tens[end == point ? 0 : end - point - 1] : strtod(first, NULL);
  lua_pushnumber(p->L, first == start ? size : -size);
  return end;
}

/* The 16 bits of a \uXXXX, or -1. */
static long read_unit(const char *at) {
  char digits[5] = "";
  if (at[0] != '\\' || at[1] != 'u') return -1;
  for (int i = 0; i < 4; i++) {
    if (!at[2 + i] || !strchr("0123456789abcdefABCDEF", at[2 + i])) return -1;
    digits[i] = at[2 + i];
  }
  return strtol(digits, NULL, 16);
}

/* A lone surrogate from DC80 to DCFF is a byte of a name that is not UTF-8, as Python and json.encode write it. */
static const char *add_escaped(parser *p, luaL_Buffer *text, const char *at) {
  enum { HIGH = 0xD800, LOW = 0xDC00, AFTER = 0xE000, LENGTH = 6 };
  static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
  const char *letter = at[1] ? strchr(letters, at[1]) : NULL;
  long code = letter ? meanings[letter - letters] : read_unit(at);
  if (code < 0) return fail(p, at + 1, "expected an escape; a path's backslashes must be doubled");
  if (letter || (code >= LOW + 0x80 && code <= LOW + 0xFF)) {
    luaL_addchar(text, (char)(code & 0xFF));
    return at + (letter ? 2 : LENGTH);
  }
  if (code >= HIGH && code < AFTER) {
    long second = read_unit(at + LENGTH);
    if (code >= LOW || second < LOW || second >= AFTER) return fail(p, at, "half of a surrogate pair is missing");
    code = 0x10000 + ((code - HIGH) << 10) + (second - LOW);
    at += LENGTH;
  }
  lua_pushfstring(p->L, "%U", code);
  luaL_addvalue(text);
  return at + LENGTH;
}

/* Out of line, so that its buffer does not lie on the stack at every depth. */
__attribute__((noinline)) static const char *push_escaped_string(parser *p, const char *at) {
  luaL_Buffer text;
  luaL_buffinit(p->L, &text);
  while (at && *at != '"') {
    size_t length = strcspn(at, "\"\\");
    luaL_addlstring(&text, at, length);
    at += length;
    if (*at != '"') at = *at ? add_escaped(p, &text, at) : fail(p, at, "a string cannot hold a zero byte");
  }
  luaL_pushresult(&text);
  return at ? at + 1 : NULL;
}

static const char *push_string(parser *p, const char *quote) {
  size_t length = strcspn(quote + 1, "\"\\");
  if (quote[length + 1] != '"') return push_escaped_string(p, quote + 1);
  lua_pushlstring(p->L, quote + 1, length);
  return quote + length + 2;
}

static const char *push_word(parser *p, const char *at) {
  const char *word = *at == 't' ? "true" : *at == 'f' ? "false" : "null";
  if (strncmp(at, word, strlen(word)) != 0) return fail(p, at, "expected a value");
  if (*at == 'n')
    lua_pushlightuserdata(p->L, NULL);
  else
    lua_pushboolean(p->L, *at == 't');
  return at + strlen(word);
}

static const char *push_value(parser *p, const char *at);

/* Pushes a key and its value. */
static const char *push_member(parser *p, const char *at) {
  at = skip_spaces(at);
  at = *at == '"' ? push_value(p, at) : fail(p, at, "expected a name in double quotes");
  if (!at) return NULL;
  return *at == ':' ? push_value(p, at + 1) : fail(p, at, "expected ':'");
}

/* Items wait on the stack above `table`, so that a short one is made once, at its size. This moves them into it. */
static void store_waiting(lua_State *L, int table, bool is_array, lua_Integer count) {
  int waiting = lua_gettop(L) - table;
  if (lua_isnil(L, table)) {
    lua_createtable(L, is_array ? waiting : 0, is_array ? 0 : waiting / 2);
    lua_replace(L, table);
  }
  for (int i = 0; is_array && i < waiting; i++) lua_rawseti(L, table, count - i);
  for (int key = table + 1; !is_array && key < table + waiting; key += 2) {
    lua_pushvalue(L, key);
    lua_pushvalue(L, key + 1);
    lua_rawset(L, table);
  }
  lua_settop(L, table);
}

static const char *push_container(parser *p, const char *at) {
  bool is_array = *at == '[';
  char closing = is_array ? ']' : '}';
  if (++p->depth > MAX_DEPTH) return fail(p, at, "it is nested too deeply: the limit is 1000 levels");
  nlua_check_stack(p->L, MOST_WAITING + LUA_MINSTACK, NULL);
  lua_pushnil(p->L);
  int table = lua_gettop(p->L);
  lua_Integer count = 0;
  if (*skip_spaces(at + 1) == closing) at = skip_spaces(at + 1);
  while (*at != closing) {
    at = is_array ? push_value(p, at + 1) : push_member(p, at + 1);
    if (!at) return NULL;
    if (*at != ',' && *at != closing) return fail(p, at, is_array ? "expected ',' or ']'" : "expected ',' or '}'");
    if (++count % (MOST_WAITING / 2) == 0) store_waiting(p->L, table, is_array, count);
  }
  store_waiting(p->L, table, is_array, count);
  p->depth--;
  return at + 1;
}

static const char *push_value(parser *p, const char *at) {
  at = skip_spaces(at);
  switch (*at) {
  case '[':
  case '{': at = push_container(p, at); break;
  case '"': at = push_string(p, at); break;
  case 't':
  case 'f':
  case 'n': at = push_word(p, at); break;
  default: at = push_number(p, at);
  }
  return at ? skip_spaces(at) : NULL;
}

/* (text, first) -> the value and the next byte that is not a space, or nil, the byte at fault and the reason */
int nlua_sys_decode_json(lua_State *L) {
  size_t length;
  const char *text = luaL_checklstring(L, 1, &length);
  lua_Integer first = luaL_checkinteger(L, 2);
  luaL_argcheck(L, first >= 1 && (size_t)first <= length + 1, 2, "out of range");
  parser p = {.L = L, .end = text + length};
  const char *after = push_value(&p, text + first - 1);
  if (!after) {
    lua_settop(L, 1);
    luaL_pushfail(L);
  }
  lua_pushinteger(L, (after ? after : p.problem_at) - text + 1);
  lua_pushstring(L, p.problem);
  return 3;
}
