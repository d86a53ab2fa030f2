/* The loadable Lua module "matfile.matio", described in lua/matfile/matio.d.lua. Any thread may use it: apart from
 * HDF5, which level-5 files never reach, all that matio shares between threads is its logger. */
#include "lua/stack.h"
#include <errno.h>
#include <lauxlib.h>
#include <limits.h>
#include <matio.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

static _Thread_local char complaint[256];

static void keep_complaint(int level, const char *message) {
  (void)level;
  if (!*complaint) snprintf(complaint, sizeof complaint, "%s", message);
}

/* The cast fits all versions of matio, of which only the newer make the message const. */
__attribute__((constructor)) static void stop_printing(void) { Mat_LogInitFunc("nnlua", (void *)keep_complaint); }

/* Pushes `bytes` of zeroed userdata, which `release` is given when the calling function returns or raises. */
static void *push_owner(lua_State *L, size_t bytes, const char *kind, lua_CFunction release) {
  void *owner = memset(lua_newuserdatauv(L, bytes, 0), 0, bytes);
  luaL_newmetatable(L, kind); /* filled each time, in case memory ran out the first time */
  luaL_setfuncs(L, (luaL_Reg[]){{"__close", release}, {"__gc", release}, {NULL, NULL}}, 0);
  lua_setmetatable(L, -2);
  lua_toclose(L, -1);
  return owner;
}

static int fail(lua_State *L, const char *reason) {
  luaL_pushfail(L);
  lua_pushstring(L, reason);
  return 2;
}

static int release_stream(lua_State *L) {
  inflateEnd(luaL_checkudata(L, 1, "matfile.Inflation"));
  return 0;
}

static int inflate_up_to(lua_State *L) {
  enum { CHUNK = 1 << 18 };
  size_t length;
  const char *packed = luaL_checklstring(L, 1, &length);
  size_t limit = (size_t)luaL_checkinteger(L, 2);
  luaL_argcheck(L, length <= UINT_MAX, 1, "too long");
  z_stream *stream = push_owner(L, sizeof *stream, "matfile.Inflation", release_stream);
  stream->next_in = (Bytef *)packed;
  stream->avail_in = (uInt)length;

  luaL_Buffer plain;
  luaL_buffinit(L, &plain);
  int status = inflateInit(stream);
  while (status == Z_OK && luaL_bufflen(&plain) < limit) {
    uInt room = limit - luaL_bufflen(&plain) < CHUNK ? (uInt)(limit - luaL_bufflen(&plain)) : CHUNK;
    stream->next_out = (Bytef *)luaL_prepbuffsize(&plain, room);
    stream->avail_out = room;
    status = inflate(stream, Z_NO_FLUSH);
    luaL_addsize(&plain, room - stream->avail_out);
  }
  luaL_pushresult(&plain);
  if (status == Z_OK || status == Z_STREAM_END) return 1;
  if (status == Z_MEM_ERROR) return luaL_error(L, "out of memory");
  return fail(L, stream->msg ? stream->msg : status == Z_BUF_ERROR ? "early end" : zError(status));
}

static const char *const encodings[] = {
    [MAT_C_DOUBLE] = "F64", [MAT_C_SINGLE] = "F32", [MAT_C_INT8] = "I8",    [MAT_C_UINT8] = "U8", [MAT_C_INT16] = "I16",
    [MAT_C_UINT16] = "U16", [MAT_C_INT32] = "I32",  [MAT_C_UINT32] = "U32", [MAT_C_INT64] = "I64"};

static bool push_array(lua_State *L, matvar_t *array);

static bool set_entries(lua_State *L, matvar_t *cell, size_t count) {
  lua_newtable(L);
  for (size_t i = 0; i < count; i++) {
    if (!cell->data || !push_array(L, Mat_VarGetCell(cell, (int)i))) return false;
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  lua_setfield(L, -2, "entries");
  return true;
}

static bool set_fields(lua_State *L, matvar_t *structure) {
  char *const *names = Mat_VarGetStructFieldnames(structure);
  lua_newtable(L);
  for (unsigned i = 0; i < Mat_VarGetNumberOfFields(structure); i++) {
    if (!names || !names[i] || !structure->data) return false;
    if (!push_array(L, Mat_VarGetStructFieldByIndex(structure, i, 0))) return false;
    lua_setfield(L, -2, names[i]);
  }
  lua_setfield(L, -2, "fields");
  return true;
}

static bool set_numbers(lua_State *L, const matvar_t *array, size_t count) {
  size_t class = array->class_type;
  if (array->isComplex || class >= sizeof encodings / sizeof *encodings || !encodings[class]) return true;
  if (count > 0 && (!array->data || array->nbytes != count * Mat_SizeOfClass((int)class))) return false;
  lua_pushstring(L, encodings[class]);
  lua_setfield(L, -2, "encoding");
  lua_pushlstring(L, array->data, count > 0 ? array->nbytes : 0);
  lua_setfield(L, -2, "bytes");
  return true;
}

/* False if matio left a part unread. */
static bool push_array(lua_State *L, matvar_t *array) {
  if (!array || (array->rank > 0 && !array->dims)) return false;
  nlua_check_stack(L, 4, "arrays nested too deeply");
  lua_newtable(L);
  lua_newtable(L);
  size_t count = array->rank > 0;
  for (int d = 0; d < array->rank; d++) {
    count *= array->dims[d];
    lua_pushinteger(L, (lua_Integer)array->dims[d]);
    lua_rawseti(L, -2, d + 1);
  }
  lua_setfield(L, -2, "sizes");
  if (array->class_type == MAT_C_CELL) return set_entries(L, array, count);
  if (array->class_type == MAT_C_STRUCT) return count != 1 || set_fields(L, array);
  return set_numbers(L, array, count);
}

static int release_variable(lua_State *L) {
  matvar_t **variable = luaL_checkudata(L, 1, "matfile.Variable");
  Mat_VarFree(*variable);
  *variable = NULL;
  return 0;
}

/* matio reads only from a path, so the bytes become a file in memory. */
static matvar_t *read_first(const char *bytes, size_t length) {
  int file = memfd_create("matfile", MFD_CLOEXEC);
  char path[32];
  snprintf(path, sizeof path, "/proc/self/fd/%d", file);
  mat_t *mat = file >= 0 && write(file, bytes, length) == (ssize_t)length ? Mat_Open(path, MAT_ACC_RDONLY) : NULL;
  if (!mat) keep_complaint(0, strerror(errno));
  matvar_t *variable = mat ? Mat_VarReadNext(mat) : NULL;
  if (mat) Mat_Close(mat);
  if (file >= 0) close(file);
  return variable;
}

static int decode(lua_State *L) {
  size_t length;
  const char *bytes = luaL_checklstring(L, 1, &length);
  matvar_t **variable = push_owner(L, sizeof(matvar_t *), "matfile.Variable", release_variable);
  *complaint = '\0';
  errno = 0;
  *variable = read_first(bytes, length);
  const char *lack = errno == ENOMEM ? "out of memory" : NULL; /* which matio may report as damage */
  if (*complaint) return fail(L, lack ? lack : complaint);
  /* If matio cannot allocate the name, it says nothing, and takes the name's bytes for the start of the numbers. */
  if (*variable && !(*variable)->name) return fail(L, "out of memory");
  return push_array(L, *variable) ? 1 : fail(L, lack ? lack : "a part of it cannot be decoded");
}

int luaopen_matfile_matio(lua_State *L) {
  static const luaL_Reg functions[] = {{"inflate", inflate_up_to}, {"decode", decode}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
