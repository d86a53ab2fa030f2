#include "lua/data/batch.h"

#include "backend/kernels.h"
#include "lua/data/generators.h"
#include "lua/data/support.h"
#include "lua/stack.h"
#include <stdlib.h>
#include <string.h>

#define BATCH "data.Batch"

void nlua_batch_release(nlua_batch *batch) {
  if (--batch->references > 0) return;
  for (int f = 0; f < NLUA_MAX_FIELDS; f++) nl_tensor_release(&batch->fields[f]);
  free(batch);
}

nlua_batch *nlua_check_batch(lua_State *L, int index) {
  nlua_batch **owner = luaL_checkudata(L, index, BATCH);
  luaL_argcheck(L, *owner, index, "the batch is closed");
  return *owner;
}

nlua_batch *nlua_start_batch(lua_State *L, int index) {
  nlua_batch *batch = nlua_check_batch(L, index);
  luaL_argcheck(L, !batch->started, index, "the batch has been started already");
  batch->started = true;
  return batch;
}

int nlua_batch_produce(lua_State *L, int produce, const nlua_batch *batch, int64_t slot) {
  nlua_seed_generators(L, nl_rng_derive(batch->seed, batch->epoch, batch->first_place + slot));
  int top = lua_gettop(L);
  lua_pushvalue(L, produce);
  lua_pushinteger(L, batch->samples[slot]);
  lua_call(L, 1, LUA_MULTRET);
  nlua_check_stack(L, LUA_MINSTACK, NULL);
  return lua_gettop(L) - top;
}

/* A tensor, or a number as the type and shape that it is stored with. */
static nl_tensor check_value(lua_State *L, int index, int field, int64_t sample) {
  if (lua_type(L, index) == LUA_TNUMBER) return (nl_tensor){.dtype = lua_isinteger(L, index) ? NL_I64 : NL_F32};
  if (!nlua_is_tensor(L, index) || nlua_check_tensor(L, index)->shape.rank == NL_MAX_RANK) {
    lua_pushfstring(L, "sample %I: value %d must be a number or a tensor of under %d dimensions, but is a %s",
                    (lua_Integer)sample, field + 1, NL_MAX_RANK, luaL_typename(L, index));
    nlua_raise_mistake(L);
  }
  return *nlua_check_tensor(L, index);
}

static void allocate_field(lua_State *L, nl_tensor *field, const nl_tensor *first, int64_t size) {
  nl_shape shape = {first->shape.rank + 1, {size}};
  memcpy(shape.size + 1, first->shape.size, first->shape.rank * sizeof *shape.size);
  nl_error err;
  nlua_check(L, nl_tensor_new(field, first->dtype, shape, NL_CONTIGUOUS, &err), &err);
}

static const char *describe(lua_State *L, const nl_tensor *x) {
  if (x->shape.rank == 0) return lua_pushfstring(L, "one %s", nl_dtype_name(x->dtype));
  return lua_pushfstring(L, "a %s tensor of size %s", nl_dtype_name(x->dtype), nl_shape_text(x->shape).text);
}

static void store_value(lua_State *L, int index, nlua_batch *batch, int field, int64_t slot) {
  nl_tensor value = check_value(L, index, field, batch->samples[slot]);
  if (slot == 0) allocate_field(L, &batch->fields[field], &value, batch->size);
  nl_tensor place = nl_tensor_select(&batch->fields[field], 0, slot);
  if (value.dtype != place.dtype || !nl_shape_equal(value.shape, place.shape)) {
    lua_pushfstring(L, "samples of one batch differ: value %d of sample %I is %s, but that of sample %I is %s",
                    field + 1, (lua_Integer)batch->samples[slot], describe(L, &value), (lua_Integer)batch->samples[0],
                    describe(L, &place));
    nlua_raise_mistake(L);
  }
  if (!value.storage)
    nl_tensor_set_first(&place,
                        value.dtype == NL_I64 ? nl_integer(lua_tointeger(L, index)) : nl_real(lua_tonumber(L, index)));
  else if (nl_kernels_for(&place)->copy(&place, &value) != NL_OK)
    luaL_error(L, "out of memory");
}

void nlua_batch_store(lua_State *L, int count, nlua_batch *batch, int64_t slot) {
  lua_Integer sample = batch->samples[slot];
  if (count < 1 || count > NLUA_MAX_FIELDS) {
    lua_pushfstring(L, "sample %I: expected 1 to %d values from the transform, got %d", sample, NLUA_MAX_FIELDS, count);
    nlua_raise_mistake(L);
  }
  if (slot == 0) batch->field_count = count;
  if (count != batch->field_count) {
    lua_pushfstring(L, "samples of one batch differ: sample %I has %d values, but sample %I has %d", sample, count,
                    (lua_Integer)batch->samples[0], batch->field_count);
    nlua_raise_mistake(L);
  }
  int first = lua_gettop(L) - count + 1;
  for (int field = 0; field < count; field++) store_value(L, first + field, batch, field, slot);
  lua_pop(L, count);
}

int nlua_batch_push_fields(lua_State *L, nlua_batch *batch) {
  nlua_check_stack(L, NLUA_MAX_FIELDS + LUA_MINSTACK, NULL);
  for (int f = 0; f < batch->field_count; f++) nlua_push_view(L, &batch->fields[f]);
  return batch->field_count;
}

nlua_batch *nlua_consume_batch(lua_State *L, int index) {
  nlua_batch **owner = nlua_push_owner(L, BATCH);
  lua_toclose(L, -1);
  *owner = nlua_check_batch(L, index);
  *(nlua_batch **)lua_touserdata(L, index) = NULL;
  return *owner;
}

static int batch_new(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  uint64_t seed = luaL_checkinteger(L, 2), epoch = luaL_checkinteger(L, 3), first_place = luaL_checkinteger(L, 4);
  lua_Unsigned size = lua_rawlen(L, 1);
  luaL_argcheck(L, size > 0 && size <= INT32_MAX, 1, "expected an array of sample numbers");
  nlua_batch **owner = nlua_push_owner(L, BATCH);
  nlua_batch *batch = *owner = nlua_calloc(L, sizeof *batch + size * sizeof *batch->samples);
  *batch = (nlua_batch){.references = 1, .seed = seed, .epoch = epoch, .first_place = first_place, .size = (int)size};
  for (int64_t slot = 0; slot < batch->size; slot++, lua_pop(L, 1)) {
    lua_rawgeti(L, 1, slot + 1);
    luaL_argcheck(L, lua_isinteger(L, -1), 1, "expected an array of sample numbers");
    batch->samples[slot] = lua_tointeger(L, -1);
  }
  return 1;
}

static int batch_fill(lua_State *L) {
  luaL_checktype(L, 2, LUA_TFUNCTION);
  nlua_start_batch(L, 1);
  nlua_batch *batch = nlua_consume_batch(L, 1);
  nlua_protect_generators(L);
  for (int64_t slot = 0; slot < batch->size; slot++)
    nlua_batch_store(L, nlua_batch_produce(L, 2, batch, slot), batch, slot);
  return nlua_batch_push_fields(L, batch);
}

static int batch_close(lua_State *L) {
  nlua_batch **owner = luaL_checkudata(L, 1, BATCH);
  if (!*owner) return 0;
  (*owner)->abandoned = true;
  nlua_batch_release(*owner);
  *owner = NULL;
  return 0;
}

void nlua_open_batch(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"fill", batch_fill}, {"close", batch_close}, {"__close", batch_close}, {"__gc", batch_close}, {NULL, NULL}};
  luaL_newmetatable(L, BATCH);
  luaL_setfuncs(L, methods, 0);
  lua_pushvalue(L, -1);
  lua_setfield(L, -2, "__index");
  lua_pop(L, 1);
  lua_pushcfunction(L, batch_new);
  lua_setfield(L, -2, "Batch");
}
