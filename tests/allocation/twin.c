#include "twin.h"

#include "dist/cores.h"
#include "dist/queue.h"
#include "lua/binding.h"
#include <string.h>

// NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter): the transport sets these signatures
#pragma GCC diagnostic ignored "-Wunused-parameter"
static int rank_in(nl_group group) { return 0; }
static int size_of(nl_group group) { return 2; }
static nl_group split(nl_group group, int color, int key) { return 0; }
static nl_ticket broadcast(nl_group group, void *data, int bytes, int root) { return 0; }
static bool test(nl_ticket *ticket) { return true; }
static int receive(nl_group group, void *data, int most_bytes) { return -1; }

/* Sums of floats and doubles are all that the scenarios' answers depend on. */
static nl_ticket reduce(nl_group group, void *data, int count, nl_dtype dtype, nl_reduction reduction) {
  for (int i = 0; i < count && reduction == NL_COMM_SUM; i++) {
    if (dtype == NL_F32) ((float *)data)[i] *= 2;
    if (dtype == NL_F64) ((double *)data)[i] *= 2;
  }
  return 0;
}

static nl_ticket exchange(nl_group group, const void *mine, void *all, int bytes) {
  memcpy(all, mine, bytes);
  memcpy((char *)all + bytes, mine, bytes);
  return 0;
}

static nl_ticket gather(nl_group group, const void *mine, void *all, const int64_t *bytes, const int64_t *offsets,
                        int root) {
  return all ? exchange(group, mine, all, (int)bytes[0]) : 0;
}
// NOLINTEND(misc-unused-parameters,readability-non-const-parameter)

static int join(lua_State *L) {
  static const nl_transport twin = {.rank = rank_in,
                                    .size = size_of,
                                    .split = split,
                                    .reduce = reduce,
                                    .broadcast = broadcast,
                                    .exchange = exchange,
                                    .gather = gather,
                                    .test = test,
                                    .receive = receive};
  nl_error err;
  nl_mpi = &twin;
  nl_world_start(0);
  nlua_check(L, nl_share_cores(1, &err), &err);
  return 0;
}

static int leave(lua_State *L) {
  (void)L;
  nl_mpi = NULL;
  nl_world()->size = 1;
  return 0;
}

void add_twin(lua_State *L) {
  luaL_setfuncs(L, (luaL_Reg[]){{"joinTwin", join}, {"leaveTwin", leave}, {NULL, NULL}}, 0);
}
