#include "lua/data/entries.h"

#include "base/arith.h"
#include "lua/data/support.h"
#include <dirent.h>
#include <errno.h>
#include <lauxlib.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define LISTING "data.Listing"

typedef struct {
  DIR *folder;
  char *text;    /* for each entry: a byte with its type, the name, and a 0 */
  char **sorted; /* the names in `text` */
  size_t count, next;
} listing;

/* Most file systems give the type with the name, which saves a system call for each file. Only a link that
 * leads nowhere has the type of a link. */
static int type_of(DIR *parent, const struct dirent *entry) {
  if (entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN) return entry->d_type;
  struct stat status;
  bool is_known = fstatat(dirfd(parent), entry->d_name, &status, 0) == 0;
  return is_known ? (int)IFTODT(status.st_mode) : DT_LNK;
}

/* What macOS, Windows, Synology's servers and ext4 keep among their users' files. Some of it holds images. */
static bool is_hidden(const char *name) {
  static const char *const clutter[] = {
      "__MACOSX", "Thumbs.db", "desktop.ini", "$RECYCLE.BIN", "System Volume Information", "@eaDir", "lost+found"};
  for (int i = 0; i < NL_COUNT_OF(clutter); i++)
    if (strcmp(name, clutter[i]) == 0) return true;
  return name[0] == '.';
}

/* False, with errno set, on failure. */
static bool read_names(lua_State *L, listing *self) {
  size_t used = 0, capacity = 0;
  for (;;) {
    errno = 0;
    const struct dirent *entry = readdir(self->folder);
    if (!entry) return errno == 0;
    if (is_hidden(entry->d_name)) continue;
    int type = type_of(self->folder, entry);
    if (type != DT_REG && type != DT_DIR && type != DT_LNK) continue; /* opening a pipe could wait for ever */
    size_t bytes = strlen(entry->d_name) + 1;
    self->text = nlua_reserve(L, self->text, &capacity, used + 1 + bytes);
    self->text[used] = (char)type;
    memcpy(self->text + used + 1, entry->d_name, bytes);
    used += 1 + bytes;
    self->count++;
  }
}

static int compare_names(const void *a, const void *b) { return strcmp(*(char *const *)a, *(char *const *)b); }

static void sort_names(lua_State *L, listing *self) {
  self->sorted = (char **)nlua_calloc(L, self->count * sizeof *self->sorted);
  for (size_t i = 0, start = 1; i < self->count; i++) {
    self->sorted[i] = self->text + start;
    start += strlen(self->sorted[i]) + 2;
  }
  qsort((void *)self->sorted, self->count, sizeof *self->sorted, compare_names);
}

static int next_entry(lua_State *L) {
  listing *self = luaL_checkudata(L, 1, LISTING);
  if (!self->sorted || self->next == self->count) return 0;
  const char *name = self->sorted[self->next++];
  lua_pushstring(L, name);
  lua_pushboolean(L, name[-1] == DT_DIR);
  lua_pushboolean(L, name[-1] == DT_LNK);
  return 3;
}

static int close_listing(lua_State *L) {
  listing *self = luaL_checkudata(L, 1, LISTING);
  if (self->folder) closedir(self->folder);
  free(self->text);
  free((void *)self->sorted);
  *self = (listing){0};
  return 0;
}

/* (path) -> the four values of a `for` over each name that is not hidden, whether it is a folder, and
 * whether it is a broken link */
static int entries(lua_State *L) {
  const char *path = luaL_checkstring(L, 1);
  lua_pushcfunction(L, next_entry);
  listing *self = lua_newuserdatauv(L, sizeof *self, 0);
  *self = (listing){0};
  luaL_setmetatable(L, LISTING);
  self->folder = opendir(path);
  if (!self->folder || !read_names(L, self)) {
    lua_pushfstring(L, "cannot list the folder %s: %s", path, strerror(errno));
    return nlua_raise_mistake(L);
  }
  sort_names(L, self);
  lua_pushnil(L);
  lua_pushvalue(L, -2);
  return 4;
}

void nlua_open_entries(lua_State *L) {
  luaL_newmetatable(L, LISTING);
  luaL_setfuncs(L, (luaL_Reg[]){{"__close", close_listing}, {"__gc", close_listing}, {NULL, NULL}}, 0);
  lua_pop(L, 1);
  lua_pushcfunction(L, entries);
  lua_setfield(L, -2, "entries");
}
