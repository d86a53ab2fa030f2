/* parts.h: the parts of torch.core. Each adds to the `functions` and `methods` tables at these stack indices. */
#ifndef NLUA_TORCH_PARTS_H
#define NLUA_TORCH_PARTS_H
#include "lua/call.h"

#define NLUA_SIZES "torch.LongStorage" /* the metatable of an array of sizes, which Lua fills */

void nlua_add_construct(lua_State *L, int functions, int methods);
void nlua_add_inspect(lua_State *L, int functions, int methods);
void nlua_add_views(lua_State *L, int functions, int methods);
void nlua_add_maths(lua_State *L, int functions, int methods);
void nlua_add_random(lua_State *L, int functions, int methods);
void nlua_add_system(lua_State *L, int functions);
void nlua_add_indexing(lua_State *L, int metatable, int methods);

/* Gives the tensor at `index` this shape, contiguous, in its own storage if that has room. */
void nlua_resize(lua_State *L, int index, nl_shape shape);

static inline void nlua_register(lua_State *L, int table, const luaL_Reg *list) {
  lua_pushvalue(L, table);
  luaL_setfuncs(L, list, 0);
  lua_pop(L, 1);
}

#endif
