/* Random numbers: from the state's generator, from a torch.Generator, and into tensors. */
#include "lua/torch/parts.h"

#define GENERATOR "torch.Generator"

/* Takes a leading generator off the arguments, as Torch7's functions allow. */
static nl_rng *take_generator(lua_State *L, int index) {
  nl_rng *rng = luaL_testudata(L, index, GENERATOR);
  if (!rng) return nlua_rng(L);
  lua_pushvalue(L, index);
  lua_setfield(L, LUA_REGISTRYINDEX, GENERATOR " in use"); /* keeps it alive */
  lua_remove(L, index);
  return rng;
}

static int uniform(lua_State *L) {
  nl_rng *rng = take_generator(L, 1);
  double low = luaL_optnumber(L, 1, 0), high = luaL_optnumber(L, 2, 1);
  lua_pushnumber(L, low + (high - low) * nl_rng_uniform(rng));
  return 1;
}

static int normal(lua_State *L) {
  nl_rng *rng = take_generator(L, 1);
  double mean = luaL_optnumber(L, 1, 0), deviation = luaL_optnumber(L, 2, 1);
  lua_pushnumber(L, mean + deviation * nl_rng_normal(rng));
  return 1;
}

/* (), (high) or (low, high), from `first`. */
static void check_range(lua_State *L, int first, lua_Integer *low, lua_Integer *high) {
  bool both = !lua_isnoneornil(L, first + 1);
  *low = both ? luaL_checkinteger(L, first) : 1;
  *high = luaL_optinteger(L, first + both, UINT32_MAX);
  if (*low > *high || (lua_Unsigned)*high - (lua_Unsigned)*low >= (lua_Unsigned)1 << 53)
    nlua_raise(L, "random: the range %I to %I is empty or too wide", *low, *high);
}

static int random_integer(lua_State *L) {
  nl_rng *rng = take_generator(L, 1);
  lua_Integer low, high;
  check_range(L, 1, &low, &high);
  lua_pushinteger(L, low + (lua_Integer)nl_rng_below(rng, high - low + 1));
  return 1;
}

static int shuffle(lua_State *L) {
  nl_rng *rng = take_generator(L, 1);
  luaL_checktype(L, 1, LUA_TTABLE);
  lua_settop(L, 1);
  for (lua_Integer i = (lua_Integer)lua_rawlen(L, 1); i > 1; i--) {
    lua_Integer other = 1 + (lua_Integer)nl_rng_below(rng, i);
    lua_rawgeti(L, 1, i);
    lua_rawgeti(L, 1, other);
    lua_rawseti(L, 1, i);
    lua_rawseti(L, 1, other);
  }
  return 1;
}

static int manual_seed(lua_State *L) {
  nl_rng *rng = take_generator(L, 1);
  *rng = (nl_rng){.key = luaL_checkinteger(L, 1)};
  return 0;
}

static int get_state(lua_State *L) {
  const nl_rng *rng = take_generator(L, 1);
  lua_createtable(L, 2, 0);
  lua_pushinteger(L, (lua_Integer)rng->key);
  lua_rawseti(L, -2, 1);
  lua_pushinteger(L, (lua_Integer)rng->counter);
  lua_rawseti(L, -2, 2);
  return 1;
}

static int set_state(lua_State *L) {
  nl_rng *rng = take_generator(L, 1);
  luaL_checktype(L, 1, LUA_TTABLE);
  lua_rawgeti(L, 1, 1);
  lua_rawgeti(L, 1, 2);
  luaL_argcheck(L, lua_isinteger(L, -2) && lua_isinteger(L, -1), 1, "expected what getRNGState returns");
  *rng = (nl_rng){lua_tointeger(L, -2), lua_tointeger(L, -1)};
  return 0;
}

static const luaL_Reg drawing[] = {
    {"uniform", uniform},        {"normal", normal},         {"random", random_integer}, {"shuffle", shuffle},
    {"manualSeed", manual_seed}, {"getRNGState", get_state}, {"setRNGState", set_state}, {NULL, NULL}};

/* torch.Generator(seed, a, b): a stream of its own for each three integers. Without a seed, it draws one. */
static int new_generator(lua_State *L) {
  uint64_t seed = lua_isnoneornil(L, 1) ? nl_rng_bits(nlua_rng(L)) : (uint64_t)luaL_checkinteger(L, 1);
  nl_rng rng = {.key = nl_rng_derive(seed, luaL_optinteger(L, 2, 0), luaL_optinteger(L, 3, 0))};
  *(nl_rng *)lua_newuserdatauv(L, sizeof rng, 0) = rng;
  luaL_setmetatable(L, GENERATOR);
  return 1;
}

static int fill_from(lua_State *L, nl_rng *rng, nl_distribution distribution) {
  nl_shape shape = nlua_shape_at(L, 1);
  distribution.rng = nl_rng_take(rng, nl_shape_count(shape));
  nlua_call c = nlua_begin(L, "a random fill");
  return nlua_store(&c, 1, nl_random(c.r, nlua_dtype_at(L, 1), shape, distribution));
}

static int fill_uniform(lua_State *L) {
  nl_rng *rng = take_generator(L, 2);
  return fill_from(L, rng,
                   (nl_distribution){.kind = NL_UNIFORM, .a = luaL_optnumber(L, 2, 0), .b = luaL_optnumber(L, 3, 1)});
}

static int fill_normal(lua_State *L) {
  nl_rng *rng = take_generator(L, 2);
  return fill_from(L, rng,
                   (nl_distribution){.kind = NL_NORMAL, .a = luaL_optnumber(L, 2, 0), .b = luaL_optnumber(L, 3, 1)});
}

static int fill_bernoulli(lua_State *L) {
  nl_rng *rng = take_generator(L, 2);
  double chance = luaL_optnumber(L, 2, 0.5);
  luaL_argcheck(L, chance >= 0 && chance <= 1, 2, "a chance is between 0 and 1");
  return fill_from(L, rng, (nl_distribution){.kind = NL_BERNOULLI, .a = chance});
}

static int fill_integers(lua_State *L) {
  nl_rng *rng = take_generator(L, 2);
  lua_Integer low, high;
  check_range(L, 2, &low, &high);
  return fill_from(L, rng, (nl_distribution){.kind = NL_INTEGERS, .a = (double)low, .b = (double)high});
}

void nlua_add_random(lua_State *L, int functions, int methods) {
  static const luaL_Reg fills[] = {{"uniform", fill_uniform},
                                   {"normal", fill_normal},
                                   {"bernoulli", fill_bernoulli},
                                   {"random", fill_integers},
                                   {NULL, NULL}};
  nlua_register(L, methods, fills);
  nlua_register(L, functions, drawing);
  nlua_register(L, functions, (luaL_Reg[]){{"Generator", new_generator}, {NULL, NULL}});
  luaL_newmetatable(L, GENERATOR);
  luaL_newlib(L, drawing);
  lua_setfield(L, -2, "__index");
  lua_pop(L, 1);
}
