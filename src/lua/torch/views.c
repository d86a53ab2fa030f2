/* Views, copies and joins. */
#include "lua/torch/parts.h"

/* From 1, or from -1 for the last, to from 0. The builders refuse what is out of range. */
static int64_t check_place(lua_State *L, int index, int64_t size) {
  lua_Integer place = luaL_checkinteger(L, index);
  return place < 0 ? place + size : place - 1;
}

static int narrow(lua_State *L) {
  nlua_call c = nlua_begin(L, "narrow");
  nl_node *x = nlua_node(&c, 1);
  int dim = nlua_check_dim(L, 2, x->shape.rank);
  return nlua_push_alias(&c, nl_narrow(c.r, x, dim, check_place(L, 3, x->shape.size[dim]), luaL_checkinteger(L, 4)));
}

static int select_slice(lua_State *L) {
  nlua_call c = nlua_begin(L, "select");
  nl_node *x = nlua_node(&c, 1);
  int dim = nlua_check_dim(L, 2, x->shape.rank);
  return nlua_push_alias(&c, nl_select(c.r, x, dim, check_place(L, 3, x->shape.size[dim])));
}

static int transpose(lua_State *L) {
  nlua_call c = nlua_begin(L, "transpose");
  nl_node *x = nlua_node(&c, 1);
  return nlua_push_alias(
      &c, nl_transpose(c.r, x, nlua_check_dim(L, 2, x->shape.rank), nlua_check_dim(L, 3, x->shape.rank)));
}

static int permute(lua_State *L) {
  nlua_call c = nlua_begin(L, "permute");
  nl_node *x = nlua_node(&c, 1);
  int order[NL_MAX_RANK], rank = x->shape.rank;
  unsigned seen = 0;
  for (int d = 0; d < rank; d++) seen |= NL_DIM(order[d] = nlua_check_dim(L, d + 2, rank));
  if (c.count != rank + 1 || seen != NL_DIM(rank) - 1)
    nlua_raise(L, "permute: name each of the %d dimensions once", rank);
  return nlua_push_alias(&c, nl_permute(c.r, x, order));
}

/* A size of -1 keeps that dimension's. */
static int expand(lua_State *L) {
  nlua_call c = nlua_begin(L, "expand");
  nl_node *x = nlua_node(&c, 1);
  nl_shape shape = nlua_check_sizes(L, 2, c.count);
  for (int d = 0, source = x->shape.rank - shape.rank; d < shape.rank; d++, source++)
    if (shape.size[d] == -1 && source >= 0) shape.size[d] = x->shape.size[source];
  return nlua_push_alias(&c, nl_expand(c.r, x, shape));
}

/* One size of -1 takes what is left. */
static nl_node *reshaped(nlua_call *c) {
  nl_node *x = nlua_node(c, 1);
  nl_shape shape = nlua_check_sizes(c->L, 2, c->count);
  for (int d = 0; d < shape.rank; d++) {
    nl_shape rest = shape;
    rest.size[d] = 1;
    int64_t others = shape.size[d] == -1 && nl_shape_is_valid(rest) ? nl_shape_count(rest) : 0;
    if (others > 0 && nl_shape_count(x->shape) % others == 0) shape.size[d] = nl_shape_count(x->shape) / others;
  }
  return nl_reshape(c->r, x, shape);
}

static int view(lua_State *L) {
  nlua_call c = nlua_begin(L, "view");
  nl_node *result = reshaped(&c);
  nlua_check_record(&c);
  if (!c.recorded && !nl_tensor_reshape(&(nl_tensor){0}, nlua_check_tensor(L, 1), result->shape))
    nlua_raise(L, "view: these strides allow no view of size %s; use contiguous() or reshape",
               nl_shape_text(result->shape).text);
  return nlua_push_alias(&c, result);
}

static int reshape(lua_State *L) {
  nlua_call c = nlua_begin(L, "reshape");
  return nlua_push_result(&c, reshaped(&c));
}

static int squeeze(lua_State *L) {
  nlua_call c = nlua_begin(L, "squeeze");
  nl_node *x = nlua_node(&c, 1);
  int only = lua_isnil(L, 2) ? -1 : nlua_check_dim(L, 2, x->shape.rank);
  nl_shape shape = {0};
  for (int d = 0; d < x->shape.rank; d++)
    if (x->shape.size[d] != 1 || (only >= 0 && d != only)) shape.size[shape.rank++] = x->shape.size[d];
  if (shape.rank == 0 && x->shape.rank > 0) shape = NL_SHAPE(1); /* Torch7 keeps one dimension */
  return nlua_push_alias(&c, nl_reshape(c.r, x, shape));
}

static int unsqueeze(lua_State *L) {
  nlua_call c = nlua_begin(L, "unsqueeze");
  nl_node *x = nlua_node(&c, 1);
  return nlua_push_alias(&c, nl_unsqueeze(c.r, x, nlua_check_dim(L, 2, x->shape.rank + 1)));
}

static int clone(lua_State *L) {
  nlua_call c = nlua_begin(L, "clone");
  return nlua_push_result(&c, nlua_node(&c, 1));
}

/* x:to(dtype) is x itself if it has that type. */
static int convert(lua_State *L) {
  nl_dtype dtype = nlua_check_dtype(L, 2);
  lua_settop(L, 1);
  if (nlua_dtype_at(L, 1) == dtype) return 1;
  nlua_call c = nlua_begin(L, "type conversion");
  return nlua_push_result(&c, nl_cast(c.r, nlua_node(&c, 1), dtype));
}

/* As in Torch7, any two shapes with equal counts go together; others broadcast. */
static int copy(lua_State *L) {
  nlua_call c = nlua_begin(L, "copy");
  nl_shape shape = nlua_shape_at(L, 1);
  nl_node *source = nlua_node(&c, 2);
  return nlua_store(&c, 1,
                    nl_shape_count(source->shape) == nl_shape_count(shape) ? nl_reshape(c.r, source, shape) : source);
}

static int fill(lua_State *L) {
  nlua_call c = nlua_begin(L, "fill");
  nl_dtype dtype = nlua_dtype_at(L, 1);
  return nlua_store(&c, 1, nlua_is_tensor(L, 2) ? nlua_node(&c, 2) : nl_constant(c.r, dtype, nlua_check_scalar(L, 2)));
}

/* torch.cat(list, dim), along the last dimension unless told. As in Torch7, a torch.Tensor() adds nothing. */
static int cat(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  nlua_call c = nlua_begin(L, "cat");
  int listed = (int)lua_rawlen(L, 1), count = 0;
  luaL_argcheck(L, listed > 0, 1, "no tensors to join");
  nl_node **parts = lua_newuserdatauv(L, listed * sizeof(nl_node *), 0);
  for (int i = 1; i <= listed; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, 1, i);
    if (!nlua_is_tensor(L, -1)) nlua_raise(L, "cat: item %d is a %s, not a tensor", i, luaL_typename(L, -1));
    parts[count] = nlua_node(&c, lua_gettop(L));
    if (!nl_shape_equal(parts[count]->shape, NL_SHAPE(0)) || (i == listed && count == 0)) count++;
  }
  if (lua_isnil(L, 2)) {
    lua_pushinteger(L, -1);
    lua_replace(L, 2);
  }
  return nlua_push_result(&c, nl_cat(c.r, parts, count, nlua_check_dim(L, 2, parts[0]->shape.rank)));
}

void nlua_add_views(lua_State *L, int functions, int methods) {
  static const luaL_Reg list[] = {{"narrow", narrow},       {"select", select_slice},
                                  {"transpose", transpose}, {"permute", permute},
                                  {"expand", expand},       {"view", view},
                                  {"reshape", reshape},     {"squeeze", squeeze},
                                  {"unsqueeze", unsqueeze}, {"clone", clone},
                                  {"to", convert},          {"copy", copy},
                                  {"fill", fill},           {NULL, NULL}};
  nlua_register(L, methods, list);
  nlua_register(L, functions, (luaL_Reg[]){{"cat", cat}, {NULL, NULL}});
}
