#include "lua/data/list.h"

#include "lua/binding.h"
#include "lua/data/support.h"
#include <stdlib.h>
#include <string.h>

#define LIST "data.List"

typedef struct {
  char *name;
  int64_t *values; /* the integers, or where each string ends in `text` */
  char *text;      /* the strings, end to end; NULL in a column of integers */
  size_t values_capacity, text_capacity;
} column;

struct nlua_list {
  atomic_int references;
  int64_t length;
  size_t width;
  column columns[];
};

nlua_list *nlua_list_share(nlua_list *list) {
  list->references++;
  return list;
}

void nlua_list_release(nlua_list *list) {
  if (!list || --list->references > 0) return;
  for (column *c = list->columns; c < list->columns + list->width; c++) {
    free(c->name);
    free(c->values);
    free(c->text);
  }
  free(list);
}

void nlua_push_list(lua_State *L, nlua_list *list) {
  nlua_list **owner = nlua_push_owner(L, LIST);
  *owner = nlua_list_share(list);
}

nlua_list *nlua_test_list(lua_State *L, int index) {
  nlua_list **owner = luaL_testudata(L, index, LIST);
  return owner ? *owner : NULL;
}

static const nlua_list *check_list(lua_State *L) {
  const nlua_list *list = nlua_test_list(L, 1);
  luaL_argexpected(L, list, 1, LIST);
  return list;
}

/* Adds the value at `index` as the column's next row. The first decides the type. */
static void append(lua_State *L, column *c, int64_t row, int index) {
  bool strings = row == 0 ? lua_type(L, index) == LUA_TSTRING : c->text != NULL;
  int fits = lua_type(L, index) == (strings ? LUA_TSTRING : LUA_TNUMBER);
  int64_t value = fits && !strings ? lua_tointegerx(L, index, &fits) : 0;
  if (!fits)
    luaL_error(L, "column '%s' must hold only strings or only integers, but element %I is %s", c->name,
               (lua_Integer)row + 1, luaL_tolstring(L, index, NULL));
  if (strings) {
    int64_t start = row > 0 ? c->values[row - 1] : 0;
    value = start + (int64_t)lua_rawlen(L, index);
    c->text = nlua_reserve(L, c->text, &c->text_capacity, value);
    memcpy(c->text + start, lua_tostring(L, index), value - start);
  } else if (c->text) { /* left by a first row that failed */
    free(c->text);
    c->text = NULL;
  }
  c->values = nlua_reserve(L, c->values, &c->values_capacity, (row + 1) * sizeof *c->values);
  c->values[row] = value;
}

/* Pushes a list that has room for `width` columns. */
static nlua_list *push_empty_list(lua_State *L, size_t width) {
  luaL_argcheck(L, width > 0, 1, "a list needs a column");
  nlua_list **owner = nlua_push_owner(L, LIST);
  nlua_list *list = *owner = nlua_calloc(L, sizeof *list + width * sizeof(column));
  list->references = 1;
  return list;
}

/* Its name is the string at `index`. */
static column *add_column(lua_State *L, nlua_list *list, int index) {
  column *c = &list->columns[list->width++];
  c->name = nlua_calloc(L, lua_rawlen(L, index) + 1);
  memcpy(c->name, lua_tostring(L, index), lua_rawlen(L, index));
  c->values = nlua_calloc(L, 0);
  return c;
}

static int list_new(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  lua_settop(L, 1);
  size_t width = 0;
  for (lua_pushnil(L); lua_next(L, 1); lua_pop(L, 1), width++)
    luaL_argcheck(L, lua_type(L, -2) == LUA_TSTRING && lua_istable(L, -1), 1, "expected {name = array, ...}");

  nlua_list *list = push_empty_list(L, width);
  for (lua_pushnil(L); list->width < width && lua_next(L, 1); lua_pop(L, 1)) {
    column *c = add_column(L, list, -2);
    int64_t length = (int64_t)lua_rawlen(L, -1);
    if (c == list->columns) list->length = length;
    if (length != list->length)
      luaL_error(L, "column '%s' has %I elements, but column '%s' has %I", c->name, (lua_Integer)length,
                 list->columns[0].name, (lua_Integer)list->length);
    for (int64_t row = 0; row < length; row++, lua_pop(L, 1)) {
      lua_rawgeti(L, -1, row + 1);
      append(L, c, row, -1);
    }
  }
  lua_settop(L, 2);
  return 1;
}

/* (values...), with the list as its upvalue until that is complete */
static int add_row(lua_State *L) {
  nlua_list *list = nlua_test_list(L, lua_upvalueindex(1));
  if (!list) return luaL_error(L, "a " LIST " cannot be changed");
  if ((size_t)lua_gettop(L) != list->width)
    return luaL_error(L, "a row needs %d values, not %d", (int)list->width, lua_gettop(L));
  for (int i = 0; i < (int)list->width; i++) append(L, &list->columns[i], list->length, i + 1);
  list->length++;
  return 0;
}

/* (names, fill): calls fill(add), in which add(values...) appends a row. */
static int list_gather(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  luaL_checktype(L, 2, LUA_TFUNCTION);
  lua_settop(L, 2);
  size_t width = lua_rawlen(L, 1);
  luaL_argcheck(L, width <= UINT8_MAX, 1, "too many columns");
  nlua_list *list = push_empty_list(L, width);
  for (size_t i = 1; i <= width; i++, lua_pop(L, 1)) {
    luaL_argcheck(L, lua_rawgeti(L, 1, (lua_Integer)i) == LUA_TSTRING, 1, "expected an array of names");
    add_column(L, list, -1);
  }
  lua_pushvalue(L, 3);
  lua_pushcclosure(L, add_row, 1);
  lua_pushvalue(L, 2);
  lua_pushvalue(L, 4);
  lua_call(L, 1, 0);
  lua_pushnil(L);
  lua_setupvalue(L, 4, 1);
  lua_settop(L, 3);
  return 1;
}

static void push_cell(lua_State *L, const column *c, int64_t row) {
  if (c->text) {
    int64_t start = row > 0 ? c->values[row - 1] : 0;
    lua_pushlstring(L, c->text + start, c->values[row] - start);
  } else {
    lua_pushinteger(L, c->values[row]);
  }
}

static int list_column(lua_State *L) {
  const nlua_list *list = check_list(L);
  const char *name = luaL_checkstring(L, 2);
  const column *c = list->columns, *end = c + list->width;
  while (c < end && strcmp(c->name, name) != 0) c++;
  if (c == end) return luaL_error(L, "the list has no column '%s'", name);
  if (!c->text) {
    memcpy(nl_tensor_data(nlua_push_tensor(L, NL_I64, NL_SHAPE(list->length))), c->values,
           list->length * sizeof *c->values);
    return 1;
  }
  lua_newtable(L);
  for (int64_t row = 0; row < list->length; row++) {
    push_cell(L, c, row);
    lua_rawseti(L, -2, row + 1);
  }
  return 1;
}

/* Like an array, a list has nil past its ends, so ipairs works. */
static int list_index(lua_State *L) {
  const nlua_list *list = check_list(L);
  if (lua_type(L, 2) == LUA_TSTRING) {
    if (strcmp(lua_tostring(L, 2), "column") != 0) return 0;
    lua_pushcfunction(L, list_column);
    return 1;
  }
  lua_Integer row = lua_tointeger(L, 2);
  if (row < 1 || row > list->length) return 0;
  lua_createtable(L, 0, (int)list->width);
  for (const column *c = list->columns; c < list->columns + list->width; c++) {
    push_cell(L, c, row - 1);
    lua_setfield(L, -2, c->name);
  }
  return 1;
}

static int list_refuse_write(lua_State *L) { return luaL_error(L, "a " LIST " cannot be changed"); }

static int list_length(lua_State *L) {
  lua_pushinteger(L, check_list(L)->length);
  return 1;
}

static int list_text(lua_State *L) {
  lua_pushfstring(L, LIST " of %I samples", (lua_Integer)check_list(L)->length);
  return 1;
}

static int list_collect(lua_State *L) {
  nlua_list **owner = luaL_checkudata(L, 1, LIST);
  nlua_list_release(*owner);
  *owner = NULL;
  return 0;
}

static int is_list(lua_State *L) {
  lua_pushboolean(L, nlua_test_list(L, 1) != NULL);
  return 1;
}

void nlua_open_list(lua_State *L) {
  static const luaL_Reg metamethods[] = {{"__index", list_index}, {"__newindex", list_refuse_write},
                                         {"__len", list_length},  {"__tostring", list_text},
                                         {"__gc", list_collect},  {NULL, NULL}};
  static const luaL_Reg functions[] = {
      {"List", list_new}, {"gatherList", list_gather}, {"isList", is_list}, {NULL, NULL}};
  luaL_newmetatable(L, LIST);
  luaL_setfuncs(L, metamethods, 0);
  lua_pop(L, 1);
  luaL_setfuncs(L, functions, 0);
}
