/* The ops behind the built-in modules and criterions. A module passes itself, or a table, for its settings. */
#include "nn/layers.h"
#include "lua/dist/communicator.h"
#include "lua/nn/parts.h"
#include "nn/losses.h"

static int int_field(lua_State *L, int index, const char *name, int otherwise) {
  int is_integer, type = lua_getfield(L, index, name);
  lua_Integer value = lua_tointegerx(L, -1, &is_integer);
  if (type != LUA_TNIL && (!is_integer || value != (int)value))
    nlua_raise(L, "%s must be a whole number, not %s", name, luaL_tolstring(L, -1, NULL));
  lua_pop(L, 1);
  return type == LUA_TNIL ? otherwise : (int)value;
}

static bool flag_field(lua_State *L, int index, const char *name) {
  lua_getfield(L, index, name);
  bool flag = lua_toboolean(L, -1);
  lua_pop(L, 1);
  return flag;
}

/* From Torch7's field names. */
static nl_window window_at(lua_State *L, int i) {
  return (nl_window){.kernel = {int_field(L, i, "kH", 1), int_field(L, i, "kW", 1)},
                     .stride = {int_field(L, i, "dH", 1), int_field(L, i, "dW", 1)},
                     .pad = {int_field(L, i, "padH", 0), int_field(L, i, "padW", 0)},
                     .dilation = {int_field(L, i, "dilationH", 1), int_field(L, i, "dilationW", 1)},
                     .groups = int_field(L, i, "groups", 1),
                     .count_padding = flag_field(L, i, "count_include_pad")};
}

static nl_status sum_over_ranks(void *comm, const nl_tensor *tensor, const char *label, nl_error *err) {
  return nl_comm_sum(comm, tensor, label, err);
}

/* From a dist.Share, or nil. */
static nl_share share_at(lua_State *L, int i) {
  if (!lua_toboolean(L, i)) return (nl_share){0};
  nl_share share = {.first = int_field(L, i, "first", 0),
                    .own = int_field(L, i, "own", 0),
                    .held = int_field(L, i, "held", 0),
                    .total = int_field(L, i, "total", 0)};
  if (share.first < 0 || share.own < 0 || share.held < 1 || share.total < 1 || share.first + share.own > share.total)
    nlua_raise(L, "%d samples after the first %d are no share of %d", (int)share.own, (int)share.first,
               (int)share.total);
  lua_getfield(L, i, "communicator");
  share.exchange =
      (nl_exchange){sum_over_ranks, nlua_check_communicator(L, lua_gettop(L)), (double)share.own / (double)share.total};
  lua_pop(L, 1);
  return share;
}

/* (x, weight, bias, settings) */
static int conv(lua_State *L) {
  nl_window window = window_at(L, 4);
  nlua_call c = nlua_begin(L, "convolution");
  nl_node *x = nlua_node(&c, 1), *weight = nlua_node(&c, 2);
  return nlua_push_result(&c, nl_conv(c.r, x, weight, nlua_optional_node(&c, 3), window));
}

/* (x, weight, bias, settings) */
static int transposed_conv(lua_State *L) {
  nl_window window = window_at(L, 4);
  int extra[2] = {int_field(L, 4, "adjH", 0), int_field(L, 4, "adjW", 0)};
  nlua_call c = nlua_begin(L, "transposed convolution");
  nl_node *x = nlua_node(&c, 1), *weight = nlua_node(&c, 2);
  return nlua_push_result(&c, nl_transposed_conv(c.r, x, weight, nlua_optional_node(&c, 3), window, extra));
}

/* (x, settings) */
static int pool(lua_State *L, nl_node *(*build)(nl_record *, nl_node *, nl_window, bool)) {
  nl_window window = window_at(L, 2);
  bool round_up = flag_field(L, 2, "ceil_mode");
  nlua_call c = nlua_begin(L, "pooling");
  return nlua_push_result(&c, build(c.r, nlua_node(&c, 1), window, round_up));
}

static int max_pool(lua_State *L) { return pool(L, nl_max_pool); }
static int average_pool(lua_State *L) { return pool(L, nl_average_pool); }

/* (x, height, width, align_corners) */
static int resize_bilinear(lua_State *L) {
  lua_Integer height = luaL_checkinteger(L, 2), width = luaL_checkinteger(L, 3);
  nlua_call c = nlua_begin(L, "bilinear resizing");
  return nlua_push_result(&c, nl_resize_bilinear(c.r, nlua_node(&c, 1), height, width, lua_toboolean(L, 4)));
}

/* (x, weight, bias) */
static int linear(lua_State *L) {
  nlua_call c = nlua_begin(L, "linear layer");
  nl_node *x = nlua_node(&c, 1), *weight = nlua_node(&c, 2);
  return nlua_push_result(&c, nl_linear(c.r, x, weight, nlua_optional_node(&c, 3)));
}

/* (x, low, high) */
static int activate(lua_State *L) {
  nlua_call c = nlua_begin(L, "activation");
  return nlua_push_result(&c, nl_activate(c.r, nlua_node(&c, 1), luaL_checknumber(L, 2), luaL_checknumber(L, 3)));
}

/* (x, p) */
static int dropout(lua_State *L) {
  nlua_call c = nlua_begin(L, "dropout");
  return nlua_push_result(&c, nl_dropout(c.r, nlua_node(&c, 1), luaL_checknumber(L, 2), nlua_rng(L)));
}

/* (x, weight, bias, eps, training, momentum, running_mean, running_var, batches, share) */
static int batch_norm(lua_State *L) {
  nlua_call c = nlua_begin(L, "batch normalisation");
  nl_node *x = nlua_node(&c, 1);
  nl_batch_norm_options options = {
      .eps = luaL_checknumber(L, 4), .training = lua_toboolean(L, 5), .momentum = luaL_checknumber(L, 6)};
  options.share = share_at(L, 10);
  options.weight = nlua_optional_node(&c, 2);
  options.bias = nlua_optional_node(&c, 3);
  if (!lua_isnil(L, 7))
    options.running = (nl_running){nlua_check_tensor(L, 7), nlua_check_tensor(L, 8), nlua_check_tensor(L, 9)};
  return nlua_push_result(&c, nl_batch_norm(c.pass, x, &options));
}

/* (x, weight, bias, eps) */
static int instance_norm(lua_State *L) {
  nlua_call c = nlua_begin(L, "instance normalisation");
  nl_node *x = nlua_node(&c, 1), *weight = nlua_optional_node(&c, 2), *bias = nlua_optional_node(&c, 3);
  return nlua_push_result(&c, nl_instance_norm(c.r, x, weight, bias, luaL_checknumber(L, 4)));
}

/* (log_probabilities, labels, weights, smoothing, average) */
static int class_loss(lua_State *L) {
  nlua_call c = nlua_begin(L, "class loss");
  nl_node *x = nlua_node(&c, 1), *labels = nlua_node(&c, 2), *weights = nlua_optional_node(&c, 3);
  return nlua_push_number(&c, nl_class_loss(c.pass, x, labels, weights, luaL_checknumber(L, 4), lua_toboolean(L, 5)));
}

/* (features, labels, margin, share) */
static int triplet_loss(lua_State *L) {
  nlua_call c = nlua_begin(L, "triplet loss");
  nl_node *features = nlua_node(&c, 1), *labels = nlua_node(&c, 2);
  nl_share share = share_at(L, 4);
  return nlua_push_number(&c, nl_triplet_loss(c.r, features, labels, luaL_optnumber(L, 3, 0), lua_isnil(L, 3), &share));
}

/* (features, labels, centers) */
static int center_loss(lua_State *L) {
  nlua_call c = nlua_begin(L, "center loss");
  nl_node *features = nlua_node(&c, 1), *labels = nlua_node(&c, 2);
  return nlua_push_number(&c, nl_center_loss(c.pass, features, labels, nlua_node(&c, 3)));
}

/* (logits, classes, balance, share) */
static int edge_loss(lua_State *L) {
  nlua_call c = nlua_begin(L, "edge loss");
  nl_node *logits = nlua_node(&c, 1), *classes = nlua_node(&c, 2);
  nl_share share = share_at(L, 4);
  return nlua_push_number(&c, nl_balanced_edge_loss(c.r, logits, classes, luaL_checknumber(L, 3), &share));
}

const luaL_Reg nlua_layer_functions[] = {{"conv", conv},
                                         {"transposedConv", transposed_conv},
                                         {"maxPool", max_pool},
                                         {"averagePool", average_pool},
                                         {"resizeBilinear", resize_bilinear},
                                         {"linear", linear},
                                         {"activate", activate},
                                         {"dropout", dropout},
                                         {"batchNorm", batch_norm},
                                         {"instanceNorm", instance_norm},
                                         {"classLoss", class_loss},
                                         {"tripletLoss", triplet_loss},
                                         {"centerLoss", center_loss},
                                         {"edgeLoss", edge_loss},
                                         {NULL, NULL}};
