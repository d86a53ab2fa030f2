/* editor.h: line editing and history for the REPL, on libedit. */
#ifndef NLUA_EDITOR_H
#define NLUA_EDITOR_H
#include <lua.h>

/* editor(history_path?, completer?) -> an nnlua.Editor, which lua/nnlua/core.d.lua describes. */
int nlua_new_editor(lua_State *L);

#endif
