/* The system calls that Lua and LuaFileSystem lack. Failures are returned as Lua's io library returns them. */
#include "lua/sys/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

static int push_clock(lua_State *L, clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  lua_pushnumber(L, (double)now.tv_sec + (double)now.tv_nsec * 1e-9);
  return 1;
}

static int sys_clock(lua_State *L) { return push_clock(L, CLOCK_MONOTONIC); }

static int sys_time(lua_State *L) { return push_clock(L, CLOCK_REALTIME); }

static int sys_sleep(lua_State *L) {
  double seconds = luaL_checknumber(L, 1);
  luaL_argcheck(L, seconds >= 0 && seconds < 1e9, 1, "expected a number of seconds");
  time_t whole = (time_t)seconds;
  nanosleep(&(struct timespec){whole, (long)((seconds - (double)whole) * 1e9)}, NULL);
  return 0;
}

static int sys_pid(lua_State *L) {
  lua_pushinteger(L, getpid());
  return 1;
}

static int sys_isatty(lua_State *L) {
  lua_pushboolean(L, isatty(fileno(nlua_check_file(L, 1))));
  return 1;
}

static int sys_window_size(lua_State *L) {
  struct winsize size;
  if (ioctl(fileno(nlua_check_file(L, 1)), TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0) return 0;
  lua_pushinteger(L, size.ws_col);
  lua_pushinteger(L, size.ws_row);
  return 2;
}

static int sys_max_resident(lua_State *L) {
  struct rusage usage = {0};
  getrusage(RUSAGE_SELF, &usage);
  lua_pushinteger(L, (lua_Integer)usage.ru_maxrss * 1024);
  return 1;
}

static int sys_release_memory(lua_State *L) {
  lua_gc(L, LUA_GCCOLLECT);
#ifdef __GLIBC__
  malloc_trim(0);
#endif
  return 0;
}

/* Some file systems cannot sync at all, or not a folder. Runs must work there. */
static bool sync_if_possible(int descriptor) { return fsync(descriptor) == 0 || errno == EINVAL || errno == ENOTSUP; }

static int sys_sync(lua_State *L) {
  FILE *file = nlua_check_file(L, 1);
  if (fflush(file) != 0 || !sync_if_possible(fileno(file))) return luaL_fileresult(L, 0, NULL);
  errno = EIO; /* for a write that failed earlier, unnoticed */
  return luaL_fileresult(L, !ferror(file), NULL);
}

static int sys_sync_folder(lua_State *L) {
  int folder = open(luaL_checkstring(L, 1), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return luaL_fileresult(L, errno == EACCES, NULL); /* one may write where one may not read */
  int failure = sync_if_possible(folder) ? 0 : errno;
  close(folder);
  errno = failure;
  return luaL_fileresult(L, failure == 0, NULL);
}

/* Cluster file systems are often mounted without locks. Runs must work there, so only a rival makes this false. */
static int sys_try_lock(lua_State *L) {
  int descriptor = fileno(nlua_check_file(L, 1));
  fcntl(descriptor, F_SETFD, FD_CLOEXEC); /* or a child would keep the lock alive */
  bool locked = flock(descriptor, lua_toboolean(L, 2) ? LOCK_EX : LOCK_EX | LOCK_NB) == 0;
  /* NFS and SMB make it a lock on bytes, which may be refused with either code. */
  lua_pushboolean(L, locked || (errno != EWOULDBLOCK && errno != EACCES));
  return 1;
}

static const luaL_Reg functions[] = {
    {"clock", sys_clock},
    {"time", sys_time},
    {"sleep", sys_sleep},
    {"pid", sys_pid},
    {"isatty", sys_isatty},
    {"windowSize", sys_window_size},
    {"maxResident", sys_max_resident},
    {"releaseMemory", sys_release_memory},
    {"decodeJson", nlua_sys_decode_json},
    {"toUtf8", nlua_sys_to_utf8},
    {"sync", sys_sync},
    {"syncFolder", sys_sync_folder},
    {"tryLock", sys_try_lock},
    {NULL, NULL},
};

int luaopen_sys_core(lua_State *L) {
  luaL_newlib(L, functions);
  luaL_setfuncs(L, nlua_sys_bytes, 0);
  return 1;
}
