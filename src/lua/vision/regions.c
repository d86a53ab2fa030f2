/* The part of "vision.core" for COCO's annotations. A packed region is a string of its corners or its runs. */
#include "vision/regions.h"
#include "lua/vision/parts.h"
#include <math.h>

static int refuse(lua_State *L, const char *reason) {
  luaL_pushfail(L);
  lua_pushstring(L, reason);
  return 2;
}

/* An element of the first argument, or NaN if it is not a number. */
static double number_at(lua_State *L, size_t place) {
  double number = lua_rawgeti(L, 1, (lua_Integer)place + 1) == LUA_TNUMBER ? lua_tonumber(L, -1) : NAN;
  lua_pop(L, 1);
  return number;
}

static bool is_in_reach(double x, double y) { return fabs(x) <= NL_MAX_COORDINATE && fabs(y) <= NL_MAX_COORDINATE; }

static int pack_polygon(lua_State *L) {
  if (!lua_istable(L, 1) || lua_rawlen(L, 1) % 2 != 0) return refuse(L, "is not a list of x, y pairs");
  size_t count = lua_rawlen(L, 1) / 2;
  nl_corner *corners = lua_newuserdatauv(L, count * sizeof *corners, 0);
  for (size_t i = 0; i < count; i++) {
    double x = number_at(L, 2 * i), y = number_at(L, 2 * i + 1);
    if (!is_in_reach(x, y))
      return refuse(L, lua_pushfstring(L, "has no place in an image as its corner %I", (lua_Integer)i + 1));
    corners[i] = nl_corner_at(x, y);
  }
  lua_pushlstring(L, (const char *)corners, count * sizeof *corners);
  return 1;
}

static int pack_runs(lua_State *L) {
  bool listed = lua_istable(L, 1);
  if (!listed && lua_type(L, 1) != LUA_TSTRING) return refuse(L, "is neither a list nor a string");
  size_t count = lua_rawlen(L, 1);
  uint32_t *runs = lua_newuserdatauv(L, count * sizeof *runs, 0);
  nl_error err;
  if (!listed && nl_parse_runs(runs, &count, lua_tostring(L, 1), count, &err) != NL_OK) return refuse(L, err.text);
  for (size_t i = 0; listed && i < count; i++) {
    double run = number_at(L, i);
    if (!(run >= 0 && run <= UINT32_MAX && run == floor(run)))
      return refuse(L, lua_pushfstring(L, "has no length as its run %I", (lua_Integer)i + 1));
    runs[i] = (uint32_t)run;
  }
  lua_Integer pixels = 0;
  for (size_t i = 0; i < count; i++) pixels += runs[i];
  lua_pushlstring(L, (const char *)runs, count * sizeof *runs);
  lua_pushinteger(L, pixels);
  return 2;
}

static int pack_points(lua_State *L) {
  if (!lua_istable(L, 1) || lua_rawlen(L, 1) % 3 != 0) return refuse(L, "`keypoints` is not a list of x, y, v triples");
  size_t count = lua_rawlen(L, 1) / 3;
  luaL_Buffer points;
  luaL_buffinit(L, &points);
  for (size_t i = 0; i < count; i++) {
    double visibility = number_at(L, 3 * i + 2);
    if (visibility <= 0) continue; /* some tools leave an unlabelled keypoint's place null */
    double place[] = {number_at(L, 3 * i), number_at(L, 3 * i + 1)};
    if (!isfinite(place[0]) || !isfinite(place[1]) || !isfinite(visibility))
      return refuse(L, lua_pushfstring(L, "keypoint %I is not three numbers", (lua_Integer)i + 1));
    if (!is_in_reach(place[0], place[1]))
      return refuse(L, lua_pushfstring(L, "keypoint %I has no place in an image", (lua_Integer)i + 1));
    uint32_t keypoint = (uint32_t)i + 1;
    luaL_addlstring(&points, (const char *)&keypoint, sizeof keypoint);
    luaL_addlstring(&points, (const char *)place, sizeof place);
  }
  luaL_pushresult(&points);
  return 1;
}

static nl_mask check_mask(lua_State *L) {
  const nl_tensor *mask = nlua_check_writable(L, 1);
  luaL_argcheck(L, mask->dtype == NL_U8 && mask->shape.rank == 2 && nl_tensor_has_layout(mask, NL_CONTIGUOUS), 1,
                "expected a contiguous matrix of bytes");
  return (nl_mask){nl_tensor_data(mask), mask->shape.size[0], mask->shape.size[1]};
}

static int paint_polygon(lua_State *L) {
  size_t bytes;
  const void *corners = luaL_checklstring(L, 2, &bytes);
  nl_paint_polygon(check_mask(L), corners, bytes / sizeof(nl_corner), lua_toboolean(L, 3));
  return 0;
}

static int paint_runs(lua_State *L) {
  size_t bytes;
  const void *runs = luaL_checklstring(L, 2, &bytes);
  nl_paint_runs(check_mask(L), runs, bytes / sizeof(uint32_t), lua_toboolean(L, 3));
  return 0;
}

const luaL_Reg nlua_vision_regions[] = {
    {"packPoints", pack_points},     {"packPolygon", pack_polygon}, {"packRuns", pack_runs},
    {"paintPolygon", paint_polygon}, {"paintRuns", paint_runs},     {NULL, NULL},
};
