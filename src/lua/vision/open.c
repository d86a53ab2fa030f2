/* The module "vision.core", which lua/vision/core.d.lua describes. */
#include "base/arith.h"
#include "lua/vision/parts.h"
#include "vision/ranking.h"

static const int64_t *check_column(lua_State *L, int index, int64_t rows) {
  const nl_tensor *column = nlua_check_dense(L, index, NL_I64);
  luaL_argcheck(L, nl_shape_equal(column->shape, NL_SHAPE(rows)), index, "expected one element for each feature");
  return nl_tensor_data(column);
}

/* Features, ids and cameras, from `index` on. */
static nl_ranked_images check_images(lua_State *L, int index) {
  const nl_tensor *features = nlua_check_dense(L, index, NL_F32);
  luaL_argcheck(L, features->shape.rank == 2 && nl_tensor_count(features) > 0, index, "expected a matrix of features");
  int64_t rows = features->shape.size[0];
  luaL_argcheck(L, rows <= INT32_MAX / 2, index, "too many features");
  const int64_t *ids = check_column(L, index + 1, rows);
  return (nl_ranked_images){features, ids, check_column(L, index + 2, rows)};
}

static int score_ranking(lua_State *L) {
  nl_ranked_images query = check_images(L, 1), gallery = check_images(L, 4);
  luaL_argcheck(L, query.features->shape.size[1] == gallery.features->shape.size[1], 4, "not as wide as the queries");
  nl_ranking_options options = {.normalize = lua_toboolean(L, 7), .rerank = lua_toboolean(L, 8)};
  int ranks = (int)nl_min(NL_CMC_RANKS, gallery.features->shape.size[0]);

  nl_ranking_scores scores;
  nl_error err;
  nl_status status = nl_score_ranking(&scores, query, gallery, options, &err);
  if (status != NL_OK) return nlua_push_failure(L, status, &err);
  lua_pushnumber(L, scores.mean_average_precision);
  lua_createtable(L, ranks, 0);
  for (int k = 0; k < ranks; k++) {
    lua_pushnumber(L, scores.cmc[k]);
    lua_rawseti(L, -2, k + 1);
  }
  return 2;
}

int luaopen_vision_core(lua_State *L) {
  static const luaL_Reg functions[] = {{"scoreRanking", score_ranking}, {NULL, NULL}};
  luaL_newlib(L, functions);
  luaL_setfuncs(L, nlua_vision_edges, 0);
  luaL_setfuncs(L, nlua_vision_regions, 0);
  luaL_setfuncs(L, nlua_vision_pose_maps, 0);
  return 1;
}
