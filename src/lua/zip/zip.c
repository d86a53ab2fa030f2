/* The loadable Lua module "sys.zip", described in lua/sys/zip.d.lua. An entry opens as an ordinary Lua file, so that
 * whatever reads files reads it too, a piece at a time. */
#include <errno.h>
#include <lauxlib.h>
#include <stdbool.h>
#include <stdio.h>
#include <zip.h>

#define ARCHIVE "sys.zip.Archive"

enum { BUFFER_BYTES = 1 << 16 };

typedef struct {
  zip_t *zip;
  bool lacked_memory; /* in a read, which to its caller is only a short one */
} archive_owner;

typedef struct {
  luaL_Stream stream; /* first, as the io library expects */
  zip_file_t *entry;
  archive_owner *owner;
  char buffer[BUFFER_BYTES];
} entry_file;

/* It raises for want of memory, which libzip may report as damage. The caller has cleared errno. */
static int push_failure(lua_State *L, const char *reason) {
  if (errno == ENOMEM) return luaL_error(L, "out of memory");
  luaL_pushfail(L);
  lua_pushstring(L, reason);
  return 2;
}

static zip_t *check_archive(lua_State *L) {
  archive_owner *owner = luaL_checkudata(L, 1, ARCHIVE);
  luaL_argcheck(L, owner->zip, 1, "the archive is closed");
  return owner->zip;
}

static void set_integer(lua_State *L, const char *name, zip_uint64_t value) {
  lua_pushinteger(L, value > LUA_MAXINTEGER ? LUA_MAXINTEGER : (lua_Integer)value);
  lua_setfield(L, -2, name);
}

static int archive_entries(lua_State *L) {
  zip_int64_t count = zip_get_num_entries(check_archive(L), 0);
  lua_newtable(L);
  for (zip_int64_t i = 0; i < count; i++) {
    lua_createtable(L, 0, 5);
    zip_stat_t facts;
    zip_t *archive = check_archive(L); /* again, because allocating can run a finalizer that closes it */
    errno = 0;
    if (zip_stat_index(archive, (zip_uint64_t)i, ZIP_FL_ENC_RAW, &facts) != 0)
      return push_failure(L, zip_strerror(archive));
    lua_pushstring(L, facts.name);
    lua_setfield(L, -2, "name");
    set_integer(L, "index", facts.index);
    set_integer(L, "size", facts.size);
    set_integer(L, "packed", facts.comp_size);
    set_integer(L, "crc", facts.crc);
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

static ssize_t read_entry(void *cookie, char *to, size_t bytes) {
  entry_file *file = cookie;
  errno = 0;
  zip_int64_t count = zip_fread(file->entry, to, bytes);
  if (errno == ENOMEM) file->owner->lacked_memory = true;
  if (count < 0) errno = EIO;
  return count;
}

static int close_entry(void *cookie) {
  zip_fclose(((entry_file *)cookie)->entry);
  return 0;
}

static int close_stream(lua_State *L) {
  luaL_Stream *stream = luaL_checkudata(L, 1, LUA_FILEHANDLE);
  return luaL_fileresult(L, fclose(stream->f) == 0, NULL);
}

static int archive_open(lua_State *L) {
  zip_uint64_t index = (zip_uint64_t)luaL_checkinteger(L, 2);
  entry_file *file = lua_newuserdatauv(L, sizeof *file, 1);
  file->stream = (luaL_Stream){0};
  luaL_setmetatable(L, LUA_FILEHANDLE);
  lua_pushvalue(L, 1);
  lua_setiuservalue(L, -2, 1); /* keeps the archive from the collector */

  zip_t *archive = check_archive(L);
  errno = 0;
  zip_file_t *entry = zip_fopen_index(archive, index, 0);
  if (!entry) return push_failure(L, zip_strerror(archive));
  file->entry = entry;
  file->owner = lua_touserdata(L, 1);
  file->stream.f = fopencookie(file, "r", (cookie_io_functions_t){.read = read_entry, .close = close_entry});
  if (!file->stream.f) {
    zip_fclose(entry);
    return luaL_error(L, "out of memory");
  }
  file->stream.closef = close_stream;
  setvbuf(file->stream.f, file->buffer, _IOFBF, sizeof file->buffer);
  return 1;
}

static int archive_lacked_memory(lua_State *L) {
  const archive_owner *owner = luaL_checkudata(L, 1, ARCHIVE);
  lua_pushboolean(L, owner->lacked_memory);
  return 1;
}

/* libzip makes entries that are still open fail from then on. */
static int archive_close(lua_State *L) {
  archive_owner *owner = luaL_checkudata(L, 1, ARCHIVE);
  if (owner->zip) zip_discard(owner->zip);
  owner->zip = NULL;
  return 0;
}

static int open_archive(lua_State *L) {
  const char *path = luaL_checkstring(L, 1);
  archive_owner *owner = lua_newuserdatauv(L, sizeof *owner, 0);
  *owner = (archive_owner){0};
  luaL_setmetatable(L, ARCHIVE);
  int code;
  errno = 0;
  owner->zip = zip_open(path, ZIP_RDONLY, &code);
  if (owner->zip) return 1;

  char reason[256];
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  snprintf(reason, sizeof reason, "%s", zip_error_strerror(&error));
  zip_error_fini(&error);
  return push_failure(L, reason);
}

int luaopen_sys_zip(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"entries", archive_entries}, {"open", archive_open}, {"lackedMemory", archive_lacked_memory}, {NULL, NULL}};
  static const luaL_Reg metamethods[] = {{"__gc", archive_close}, {"__close", archive_close}, {NULL, NULL}};
  luaL_newmetatable(L, ARCHIVE);
  luaL_setfuncs(L, metamethods, 0);
  luaL_newlib(L, methods);
  lua_setfield(L, -2, "__index");
  lua_pushcfunction(L, open_archive);
  return 1;
}
