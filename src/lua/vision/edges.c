/* The boundary benchmark's part of "vision.core". */
#include "lua/fields.h"
#include "lua/vision/parts.h"
#include "vision/measures.h"
#include "vision/suppression.h"
#include "vision/thinning.h"

/* Counts and points are the rows of tensors. */
enum { COLUMNS = 4 };
_Static_assert(sizeof(nl_boundary_counts) == COLUMNS * sizeof(int64_t), "counts have no padding");
_Static_assert(sizeof(nl_boundary_point) == COLUMNS * sizeof(double), "points have no padding");

static const nl_tensor *check_array(lua_State *L, int index, nl_dtype dtype, int rank) {
  const nl_tensor *array = nlua_check_dense(L, index, dtype);
  if (array->shape.rank != rank || nl_tensor_count(array) == 0)
    luaL_argerror(L, index, lua_pushfstring(L, "expected %d dimensions, none of them empty", rank));
  return array;
}

static int suppress(lua_State *L) {
  const nl_tensor *map = check_array(L, 1, NL_F32, 2);
  uint8_t *result = nl_tensor_data(nlua_push_tensor(L, NL_U8, map->shape));
  nl_error err;
  nlua_check(L, nl_suppress(result, nl_tensor_data(map), map->shape.size[0], map->shape.size[1], &err), &err);
  return 1;
}

static int thin(lua_State *L) {
  const nl_tensor *map = check_array(L, 1, NL_U8, 2);
  uint8_t *result = nl_tensor_data(nlua_push_tensor(L, NL_U8, map->shape));
  nl_error err;
  nlua_check(L, nl_thin(result, nl_tensor_data(map), map->shape.size[0], map->shape.size[1], &err), &err);
  return 1;
}

static int count_boundaries(lua_State *L) {
  double white = nlua_check_tensor(L, 1)->dtype == NL_U8 ? 255 : 1;
  const nl_tensor *map = check_array(L, 1, NL_F64, 2), *truth = check_array(L, 2, NL_U8, 3);
  const int64_t *size = truth->shape.size;
  luaL_argcheck(L, nl_shape_equal(map->shape, NL_SHAPE(size[1], size[2])), 2, "not the size of the map");
  lua_Integer thresholds = luaL_checkinteger(L, 3);
  luaL_argcheck(L, thresholds >= 1 && thresholds <= NL_MAX_THRESHOLDS, 3, "out of range");
  double max_distance = luaL_checknumber(L, 4);
  luaL_argcheck(L, max_distance >= 0 && max_distance <= 1, 4, "out of range");

  nl_boundary_counts *counts = nl_tensor_data(nlua_push_tensor(L, NL_I64, NL_SHAPE(thresholds, COLUMNS)));
  nl_boundary_image image = {size[0], size[1], size[2], nl_tensor_data(map), white, nl_tensor_data(truth)};
  nl_error err;
  nl_status status = nl_count_boundaries(counts, thresholds, &image, max_distance, &err);
  return status == NL_OK ? 1 : nlua_push_failure(L, status, &err);
}

static int measure_boundaries(lua_State *L) {
  const nl_tensor *counts = check_array(L, 1, NL_I64, 3);
  luaL_argcheck(L, counts->shape.size[2] == COLUMNS, 1, "expected four counts for each threshold");
  int64_t images = counts->shape.size[0], thresholds = counts->shape.size[1];
  const int64_t *each = nl_tensor_data(counts);
  for (int64_t i = 0; i < images * thresholds * COLUMNS; i++)
    luaL_argcheck(L, each[i] >= 0 && each[i] <= INT64_MAX / images, 1, "a count is negative or absurd");
  nl_boundary_point *curve = nl_tensor_data(nlua_push_tensor(L, NL_F64, NL_SHAPE(thresholds, COLUMNS)));
  nl_boundary_point *best = nl_tensor_data(nlua_push_tensor(L, NL_F64, NL_SHAPE(images, COLUMNS)));
  nl_boundary_scores scores = nl_measure_boundaries(curve, best, nl_tensor_data(counts), images, thresholds);

  lua_newtable(L);
  nlua_set_number(L, "ods", scores.ods.f);
  nlua_set_number(L, "threshold", scores.ods.threshold);
  nlua_set_number(L, "recall", scores.ods.recall);
  nlua_set_number(L, "precision", scores.ods.precision);
  nlua_set_number(L, "ois", scores.ois.f);
  nlua_set_number(L, "oisRecall", scores.ois.recall);
  nlua_set_number(L, "oisPrecision", scores.ois.precision);
  nlua_set_number(L, "ap", scores.ap);
  nlua_set_number(L, "r50", scores.r50);
  lua_insert(L, -3);
  return 3;
}

const luaL_Reg nlua_vision_edges[] = {
    {"suppress", suppress},
    {"thin", thin},
    {"countBoundaries", count_boundaries},
    {"measureBoundaries", measure_boundaries},
    {NULL, NULL},
};
