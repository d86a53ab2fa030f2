/* twin.h: a stand-in for MPI, in which this process is rank 0 of two, and rank 1 does just as it does. */
#ifndef TWIN_H
#define TWIN_H
#include <lua.h>

/* joinTwin() starts such a job, and leaveTwin() makes the world one rank again. */
void add_twin(lua_State *L);

#endif
