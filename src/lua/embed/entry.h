/* entry.h: how the public functions enter Lua, so that no error leaves it. */
#ifndef NLUA_ENTRY_H
#define NLUA_ENTRY_H
#include "embed/nnlua.h"
#include <lauxlib.h>

/* Writes the message, unless `err` is NULL, and returns false. */
bool nlua_report(nnlua_error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Calls `body` with `context` as its one argument, a light userdata, and drops its results. A script that calls os.exit
 * with success ends it early, which is a failure unless it `may_exit`. */
bool nlua_enter(lua_State *L, lua_CFunction body, void *context, bool may_exit, nnlua_error *err);

/* Takes the place of os.exit. */
int nlua_leave(lua_State *L);

/* A copy of the string at `index`, to be freed with free. */
char *nlua_copy_string(lua_State *L, int index);

/* Pushes a list of the words, which are NULL or end with NULL. */
void nlua_push_words(lua_State *L, const char *const *words);

#endif
