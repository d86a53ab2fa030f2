/* generators.h: the two sources of randomness that a transform can use, torch's generator and math.random. */
#ifndef NLUA_GENERATORS_H
#define NLUA_GENERATORS_H
#include <lua.h>
#include <stdint.h>

void nlua_seed_generators(lua_State *L, uint64_t key);

/* Pushes a value that puts both back as they are now when the running C function returns or raises. */
void nlua_protect_generators(lua_State *L);

#endif
