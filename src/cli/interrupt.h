/* interrupt.h: signals as a Lua error. lua/nnlua/core.d.lua describes the functions. */
#ifndef NLUA_INTERRUPT_H
#define NLUA_INTERRUPT_H
#include <lauxlib.h>

/* Call it once, on the main thread, as the program starts. */
void nlua_prepare_interrupts(void);

extern const luaL_Reg nlua_interrupt_functions[];

#endif
