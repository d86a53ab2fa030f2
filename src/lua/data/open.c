/* The module "data.core": lists, batches, and the userdata that owns a crew of workers. */
#include "base/pool.h"
#include "lua/binding.h"
#include "lua/data/crew.h"
#include "lua/data/entries.h"
#include "lua/data/support.h"
#include <string.h>

#define CREW "data.Crew"

/* A wait returns to Lua this often, which is where an interrupt takes effect. */
enum { MILLISECONDS_PER_WAIT = 50 };

static char *copy_string(lua_State *L, int index) {
  size_t length;
  const char *text = luaL_checklstring(L, index, &length);
  return memcpy(nlua_calloc(L, length + 1), text, length);
}

static void share_values(lua_State *L, int index, nlua_orders *orders) {
  int64_t count = (int64_t)lua_rawlen(L, index);
  orders->shared = nlua_calloc(L, count * sizeof *orders->shared);
  for (; orders->shared_count < count; orders->shared_count++, lua_pop(L, 1)) {
    nlua_shared *value = &orders->shared[orders->shared_count];
    lua_rawgeti(L, index, orders->shared_count + 1);
    nlua_list *list = nlua_test_list(L, -1);
    if (list) {
      value->list = nlua_list_share(list);
    } else {
      value->tensor = nl_tensor_share(nlua_check_tensor(L, lua_gettop(L)));
      value->tensor.read_only = true;
    }
  }
}

static int crew_new(lua_State *L) {
  lua_Integer threads = luaL_checkinteger(L, 1);
  luaL_argcheck(L, threads >= 1 && threads <= NL_MAX_THREADS, 1, "out of range");
  luaL_checktype(L, 3, LUA_TTABLE);
  lua_settop(L, 5);
  nlua_crew **owner = nlua_push_owner(L, CREW);
  *owner = nlua_crew_new();
  if (!*owner) return luaL_error(L, "out of memory");

  nlua_orders *orders = nlua_crew_orders(*owner);
  orders->parcel = copy_string(L, 2);
  orders->parcel_bytes = lua_rawlen(L, 2);
  share_values(L, 3, orders);
  orders->path = copy_string(L, 4);
  orders->cpath = copy_string(L, 5);
  nl_error err;
  nlua_check(L, nlua_crew_start(*owner, (int)threads, &err), &err);
  return 1;
}

static nlua_crew *check_crew(lua_State *L) {
  nlua_crew **owner = luaL_checkudata(L, 1, CREW);
  luaL_argcheck(L, *owner, 1, "the workers have been stopped");
  return *owner;
}

static int crew_submit(lua_State *L) {
  nlua_crew *crew = check_crew(L);
  nlua_crew_submit(crew, nlua_start_batch(L, 2));
  return 0;
}

static int raise_failure(lua_State *L, nlua_failure failure, const nlua_batch *batch) {
  if (failure.is_mistake) {
    lua_pushstring(L, failure.text);
    return nlua_raise_mistake(L);
  }
  if (failure.slot < 0)
    lua_pushfstring(L, "a loader worker could not start: %s", failure.text);
  else
    lua_pushfstring(L, "in a loader worker, on sample %I: %s", (lua_Integer)batch->samples[failure.slot], failure.text);
  return lua_error(L);
}

static int crew_take(lua_State *L) {
  nlua_crew *crew = check_crew(L);
  const nlua_batch *batch = nlua_check_batch(L, 2);
  const nlua_failure *outcome = nlua_crew_wait(crew, batch, MILLISECONDS_PER_WAIT);
  if (!outcome) return 0;
  if (outcome->happened) return raise_failure(L, *outcome, batch);
  return nlua_batch_push_fields(L, nlua_consume_batch(L, 2));
}

static int crew_close(lua_State *L) {
  nlua_crew **owner = luaL_checkudata(L, 1, CREW);
  nlua_crew_free(*owner);
  *owner = NULL;
  return 0;
}

/* (first, count) -> that part of the order in its upvalue, as an array */
static int part_of_order(lua_State *L) {
  const uint32_t *order = lua_touserdata(L, lua_upvalueindex(1));
  lua_Integer length = (lua_Integer)(lua_rawlen(L, lua_upvalueindex(1)) / sizeof *order);
  lua_Integer first = luaL_checkinteger(L, 1), count = luaL_checkinteger(L, 2);
  luaL_argcheck(L, first >= 1 && count >= 0 && count <= length - (first - 1), 1, "outside the order");
  lua_createtable(L, (int)count, 0);
  for (lua_Integer i = 0; i < count; i++) {
    lua_pushinteger(L, order[first - 1 + i]);
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

/* (count, generator) -> part_of_order, for the order that the generator's `shuffle` gives an array of 1 to count */
static int permutation(lua_State *L) {
  lua_Integer count = luaL_checkinteger(L, 1);
  luaL_argcheck(L, count >= 0 && count <= INT32_MAX, 1, "too many samples to shuffle");
  nl_rng *rng = luaL_checkudata(L, 2, "torch.Generator");
  uint32_t *order = lua_newuserdatauv(L, count * sizeof *order, 0);
  for (uint32_t i = 0; i < count; i++) order[i] = i + 1;
  for (lua_Integer i = count - 1; i > 0; i--) {
    uint32_t other = (uint32_t)nl_rng_below(rng, i + 1), held = order[i];
    order[i] = order[other];
    order[other] = held;
  }
  lua_pushcclosure(L, part_of_order, 1);
  return 1;
}

int luaopen_data_core(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"submit", crew_submit}, {"take", crew_take}, {"close", crew_close}, {"__gc", crew_close}, {NULL, NULL}};
  luaL_newmetatable(L, CREW);
  luaL_setfuncs(L, methods, 0);
  lua_pushvalue(L, -1);
  lua_setfield(L, -2, "__index");

  lua_newtable(L);
  luaL_setfuncs(L, (luaL_Reg[]){{"Crew", crew_new}, {"permutation", permutation}, {NULL, NULL}}, 0);
  nlua_open_list(L);
  nlua_open_batch(L);
  nlua_open_entries(L);
  return 1;
}
