/* communicator.h: the communicator userdata, such as dist.world. */
#ifndef NLUA_COMMUNICATOR_H
#define NLUA_COMMUNICATOR_H
#include "dist/comm.h"
#include "lua/binding.h"

/* The result outlives the userdata. Raises in a loader worker. */
nl_comm *nlua_check_communicator(lua_State *L, int index);

#endif
