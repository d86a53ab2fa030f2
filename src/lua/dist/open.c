/* The module "dist.core", described in lua/dist/core.d.lua. */
#include "dist/cores.h"
#include "lua/dist/communicator.h"
#include "lua/dist/message.h"
#include "lua/tensor.h"
#include <limits.h>

#define COMMUNICATOR "dist.Communicator"
#define TRANSFER "dist.Transfer"

static void check_thread(lua_State *L) {
  nl_error err;
  nlua_check(L, nl_comm_check_thread(&err), &err);
}

nl_comm *nlua_check_communicator(lua_State *L, int index) {
  check_thread(L);
  nl_comm **comm = luaL_testudata(L, index, COMMUNICATOR);
  if (!comm) nlua_raise(L, "expected a communicator such as dist.world, got %s", luaL_typename(L, index));
  return *comm;
}

static void push_communicator(lua_State *L, nl_comm *comm) {
  *(nl_comm **)lua_newuserdatauv(L, sizeof(nl_comm *), 0) = comm;
  luaL_setmetatable(L, COMMUNICATOR);
}

static int check_int(lua_State *L, int index, const char *name, int least, int most) {
  int is_integer;
  lua_Integer value = lua_tointegerx(L, index, &is_integer);
  if (!is_integer || value < least || value > most)
    nlua_raise(L, "the %s must be a whole number from %d to %d, not %s", name, least, most,
               luaL_tolstring(L, index, NULL));
  return (int)value;
}

static int check_root(lua_State *L, int index) {
  return check_int(L, index, "root", 0, nl_comm_size(nlua_check_communicator(L, 1)) - 1);
}

static int comm_rank(lua_State *L) {
  lua_pushinteger(L, nl_comm_rank(nlua_check_communicator(L, 1)));
  return 1;
}

static int comm_size(lua_State *L) {
  lua_pushinteger(L, nl_comm_size(nlua_check_communicator(L, 1)));
  return 1;
}

static int comm_split(lua_State *L) {
  nl_comm *comm = nlua_check_communicator(L, 1), *part;
  int color = lua_isnoneornil(L, 2) ? -1 : check_int(L, 2, "color", 0, INT_MAX);
  int key = lua_isnoneornil(L, 3) ? 0 : check_int(L, 3, "key", INT_MIN, INT_MAX);
  nl_error err;
  nlua_check(L, nl_comm_split(comm, color, key, &part, &err), &err);
  if (part)
    push_communicator(L, part);
  else
    lua_pushnil(L);
  return 1;
}

/* The functions that start a transfer take a communicator and a label first, and what to move fourth. */
static int start(lua_State *L, nl_collective collective) {
  nl_comm *comm = nlua_check_communicator(L, 1);
  collective.label = luaL_checkstring(L, 2);
  nl_request **request = lua_newuserdatauv(L, sizeof(nl_request *), 0);
  *request = NULL;
  luaL_setmetatable(L, TRANSFER);
  if (collective.kind != NL_COMM_MEET && !collective.tensor)
    collective.tensor = nlua_check_writable(L, 4); /* last, because allocating can run a finalizer that closes it */
  nl_error err;
  nlua_check(L, nl_request_start(request, comm, collective, &err), &err);
  return 1;
}

static int start_meeting(lua_State *L) { return start(L, (nl_collective){.kind = NL_COMM_MEET}); }

static int start_reduction(lua_State *L) {
  static const char *const names[] = {[NL_COMM_SUM] = "sum", [NL_COMM_MAX] = "max", [NL_COMM_MIN] = "min", NULL};
  return start(L, (nl_collective){NL_COMM_REDUCE, .reduction = luaL_checkoption(L, 3, NULL, names)});
}

static int start_broadcast(lua_State *L) {
  return start(L, (nl_collective){NL_COMM_BROADCAST, .root = check_root(L, 3)});
}

static int start_message(lua_State *L, nl_collective_kind kind, int root) {
  const nl_tensor *packed = nlua_push_packed(L, 4);
  lua_toclose(L, -1);
  return start(L, (nl_collective){kind, .tensor = packed, .root = root});
}

static int start_sending(lua_State *L) { return start_message(L, NL_COMM_SEND, check_root(L, 3)); }

static int start_gathering(lua_State *L) {
  return start_message(L, NL_COMM_GATHER, lua_isnil(L, 3) ? NL_EVERY_RANK : check_root(L, 3));
}

static nl_request *check_transfer(lua_State *L) {
  nl_request *request = *(nl_request **)luaL_checkudata(L, 1, TRANSFER);
  luaL_argcheck(L, request, 1, "the transfer has been closed");
  return request;
}

static int transfer_test(lua_State *L) {
  nl_error err;
  bool done;
  nlua_check(L, nl_request_test(check_transfer(L), &done, &err), &err);
  lua_pushboolean(L, done);
  return 1;
}

static int transfer_wait(lua_State *L) {
  nl_error err;
  nl_tensor *bytes = &nlua_push_blank(L)->value;
  lua_toclose(L, -1);
  nl_request *request = check_transfer(L);
  nlua_check(L, nl_request_wait(request, &err), &err);
  if (!nl_request_received(request)) return 0;
  *bytes = nl_tensor_share(nl_request_received(request));
  nlua_push_unpacked(L, bytes);
  return 1;
}

static int transfer_close(lua_State *L) {
  nl_request **request = luaL_checkudata(L, 1, TRANSFER);
  nl_request_release(*request);
  *request = NULL;
  return 0;
}

static int get_timeout(lua_State *L) {
  check_thread(L);
  lua_pushnumber(L, nl_comm_timeout());
  return 1;
}

static int set_timeout(lua_State *L) {
  check_thread(L);
  if (lua_type(L, 1) != LUA_TNUMBER || !(lua_tonumber(L, 1) > 0))
    nlua_raise(L, "the timeout must be a number of seconds above 0, not %s", luaL_tolstring(L, 1, NULL));
  nl_comm_set_timeout(lua_tonumber(L, 1));
  return 0;
}

static int layout(lua_State *L) {
  check_thread(L);
  nl_job_layout shared = nl_shared_cores();
  lua_pushinteger(L, shared.hosts);
  lua_pushinteger(L, shared.fewest_threads);
  lua_pushinteger(L, shared.most_threads);
  return 3;
}

/* Leaves the table of methods on the stack. The metatable is hidden, so that nothing can close a transfer in use. */
static void define(lua_State *L, const char *name, const luaL_Reg *methods, lua_CFunction close) {
  lua_newtable(L);
  luaL_setfuncs(L, methods, 0);
  luaL_newmetatable(L, name);
  lua_pushvalue(L, -2);
  lua_setfield(L, -2, "__index");
  lua_pushstring(L, name);
  lua_setfield(L, -2, "__metatable");
  if (close) luaL_setfuncs(L, (luaL_Reg[]){{"__gc", close}, {"__close", close}, {NULL, NULL}}, 0);
  lua_pop(L, 1);
}

int luaopen_dist_core(lua_State *L) {
  static const luaL_Reg communicator[] = {
      {"rank", comm_rank}, {"size", comm_size}, {"split", comm_split}, {NULL, NULL}};
  static const luaL_Reg transfer[] = {{"test", transfer_test}, {"wait", transfer_wait}, {NULL, NULL}};
  static const luaL_Reg functions[] = {
      {"meet", start_meeting},     {"reduce", start_reduction}, {"broadcast", start_broadcast},
      {"send", start_sending},     {"gather", start_gathering}, {"timeout", get_timeout},
      {"setTimeout", set_timeout}, {"layout", layout},          {NULL, NULL}};
  define(L, TRANSFER, transfer, transfer_close);
  luaL_newlib(L, functions);
  define(L, COMMUNICATOR, communicator, NULL);
  lua_setfield(L, -2, "Communicator");
  push_communicator(L, nl_world());
  lua_setfield(L, -2, "world");
  return 1;
}
