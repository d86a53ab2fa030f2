/* Pose targets and decoding in "vision.core". */
#include "image/image.h"
#include "lua/tensor.h"
#include "lua/vision/parts.h"
#include "vision/grouping.h"
#include "vision/pose_targets.h"
#include <math.h>

_Static_assert(sizeof(nl_joint) == 3 * sizeof(double), "joints are the rows of a tensor");

enum { MOST_STRIDE = 1024, MOST_SIGMA = 1000, MOST_POINTS = 10000 };

static int64_t limb_end(lua_State *L, const char *name, int64_t limb, int64_t joints) {
  lua_getfield(L, -1, name);
  lua_Integer joint = lua_tointeger(L, -1);
  if (joint < 1 || joint > joints) luaL_error(L, "`%s` of limb %I is no joint", name, (lua_Integer)limb + 1);
  lua_pop(L, 1);
  return joint - 1;
}

static int64_t push_array(lua_State *L, int index, const char *name) {
  if (lua_getfield(L, index, name) != LUA_TTABLE) luaL_argerror(L, index, lua_pushfstring(L, "it has no `%s`", name));
  return (int64_t)lua_rawlen(L, -1);
}

/* The limbs live on the stack. */
static nl_skeleton check_skeleton(lua_State *L, int index) {
  luaL_checktype(L, index, LUA_TTABLE);
  int64_t joints = push_array(L, index, "joints"), count = push_array(L, index, "limbs");
  luaL_argcheck(L, joints > 0 && joints <= INT16_MAX && count <= INT16_MAX, index, "no joints, or far too many");
  nl_limb *limbs = lua_newuserdatauv(L, count * sizeof *limbs, 0);
  for (int64_t l = 0; l < count; l++) {
    luaL_argcheck(L, lua_rawgeti(L, -2, l + 1) == LUA_TTABLE, index, "a limb is not a table");
    limbs[l] = (nl_limb){limb_end(L, "from", l, joints), limb_end(L, "to", l, joints), false};
    lua_getfield(L, -1, "starts");
    limbs[l].starts = lua_toboolean(L, -1);
    lua_pop(L, 2);
  }
  return (nl_skeleton){joints, count, limbs};
}

/* The input's width and height, from `index` on. */
static void check_size(lua_State *L, int index, int64_t *width, int64_t *height) {
  *width = luaL_checkinteger(L, index);
  *height = luaL_checkinteger(L, index + 1);
  luaL_argcheck(L, *width > 0 && *height > 0 && *width <= NL_MAX_PIXELS / *height, index, "empty or too large");
}

static nl_grid check_grid(lua_State *L, int stride_index, int64_t width, int64_t height) {
  lua_Integer stride = luaL_checkinteger(L, stride_index);
  luaL_argcheck(L, stride > 0 && stride <= MOST_STRIDE, stride_index, "out of range");
  return (nl_grid){nl_ceil_div(height, stride), nl_ceil_div(width, stride), stride};
}

static nl_people check_people(lua_State *L, int index, nl_skeleton skeleton) {
  if (lua_isnil(L, index)) return (nl_people){skeleton, 0, NULL};
  const nl_tensor *given = nlua_check_dense(L, index, NL_F64);
  if (nl_tensor_count(given) == 0) return (nl_people){skeleton, 0, NULL};
  if (given->shape.rank != 3 || !nl_shape_equal(given->shape, NL_SHAPE(given->shape.size[0], skeleton.joint_count, 3)))
    luaL_argerror(L, index,
                  lua_pushfstring(L, "expected people x %d joints x 3, got size %s", (int)skeleton.joint_count,
                                  nl_shape_text(given->shape).text));
  nl_people people = {skeleton, given->shape.size[0], nl_tensor_data(given)};
  for (const nl_joint *j = people.joints; j < people.joints + people.count * skeleton.joint_count; j++)
    luaL_argcheck(L, !(j->visibility > 0) || isfinite(j->x + j->y), index, "a joint's position is not finite");
  return people;
}

static float *push_maps(lua_State *L, int64_t channels, nl_grid grid) {
  return nl_tensor_data(nlua_push_tensor(L, NL_F32, NL_SHAPE(channels, grid.rows, grid.columns)));
}

static int pose_targets(lua_State *L) {
  enum { SKELETON = 1, JOINTS, WIDTH, HEIGHT, STRIDE, SIGMA, REACH };
  int64_t width = 0, height = 0;
  check_size(L, WIDTH, &width, &height);
  nl_grid grid = check_grid(L, STRIDE, width, height);
  double sigma = luaL_checknumber(L, SIGMA), reach = luaL_checknumber(L, REACH);
  luaL_argcheck(L, sigma > 0, SIGMA, "not positive");
  nl_people people = check_people(L, JOINTS, check_skeleton(L, SKELETON));
  nl_error err;
  nlua_check(L, nl_pose_affinities(push_maps(L, 2 * people.skeleton.limb_count, grid), grid, people, reach, &err),
             &err);
  nlua_check(L, nl_pose_heatmaps(push_maps(L, people.skeleton.joint_count + 1, grid), grid, people, sigma, &err), &err);
  return 2;
}

static int pose_weights(lua_State *L) {
  const nl_tensor *ignored = nlua_check_dense(L, 1, NL_U8);
  luaL_argcheck(L, ignored->shape.rank == 2 && nl_tensor_count(ignored) > 0, 1, "expected HxW");
  int64_t height = ignored->shape.size[0], width = ignored->shape.size[1];
  nl_grid grid = check_grid(L, 2, width, height);
  nl_pose_weights(push_maps(L, 1, grid), grid, nl_tensor_data(ignored), height, width);
  return 1;
}

static double number_field(lua_State *L, int index, const char *name, double least, double most) {
  double value = lua_getfield(L, index, name) == LUA_TNUMBER ? lua_tonumber(L, -1) : NAN;
  if (!(value >= least && value <= most)) luaL_error(L, "`%s` must be a number from %f to %f", name, least, most);
  lua_pop(L, 1);
  return value;
}

static nl_grouping_options check_options(lua_State *L, int index) {
  luaL_checktype(L, index, LUA_TTABLE);
  return (nl_grouping_options){
      .sigma = number_field(L, index, "gaussian_sigma", 0, MOST_SIGMA),
      .peak_threshold = number_field(L, index, "heatmap_peak_thresh", -INFINITY, INFINITY),
      .points = (int64_t)number_field(L, index, "n_integ_points", 2, MOST_POINTS),
      .aligned_points = number_field(L, index, "n_integ_points_thresh", -INFINITY, INFINITY),
      .alignment = number_field(L, index, "inner_product_thresh", -INFINITY, INFINITY),
      .length_ratio = number_field(L, index, "limb_length_ratio", -INFINITY, INFINITY),
      .length_penalty = number_field(L, index, "length_penalty_value", -INFINITY, INFINITY),
      .least_joints = number_field(L, index, "n_subset_limbs_thresh", -INFINITY, INFINITY),
      .least_score = number_field(L, index, "subset_score_thresh", -INFINITY, INFINITY),
  };
}

/* Affinities and heatmaps, from `index` on. */
static nl_pose_output check_output(lua_State *L, int index, nl_skeleton skeleton) {
  const nl_tensor *affinities = nlua_check_dense(L, index, NL_F32), *heatmaps = nlua_check_dense(L, index + 1, NL_F32);
  const int64_t *size = heatmaps->shape.size;
  if (heatmaps->shape.rank != 3 || nl_tensor_count(heatmaps) == 0 || size[0] != skeleton.joint_count + 1 ||
      !nl_shape_equal(affinities->shape, NL_SHAPE(2 * skeleton.limb_count, size[1], size[2])))
    luaL_error(L, "this skeleton needs %dxHxW affinities and %dxHxW heatmaps, not %s and %s",
               (int)(2 * skeleton.limb_count), (int)skeleton.joint_count + 1, nl_shape_text(affinities->shape).text,
               nl_shape_text(heatmaps->shape).text);
  return (nl_pose_output){nl_tensor_data(affinities), nl_tensor_data(heatmaps), size[1], size[2]};
}

static int find_people(lua_State *L) {
  enum { SKELETON = 1, OPTIONS, WIDTH, HEIGHT, MAPS };
  nl_pose_frame frame = {.scale_count = (lua_gettop(L) - HEIGHT) / 2};
  luaL_argcheck(L, frame.scale_count > 0 && lua_gettop(L) % 2 == 0, MAPS, "expected pairs of affinities and heatmaps");
  check_size(L, WIDTH, &frame.width, &frame.height);
  nl_grouping_options options = check_options(L, OPTIONS);
  nl_skeleton skeleton = check_skeleton(L, SKELETON);
  nl_pose_output *scales = lua_newuserdatauv(L, frame.scale_count * sizeof *scales, 0);
  for (int s = 0; s < frame.scale_count; s++) scales[s] = check_output(L, MAPS + 2 * s, skeleton);
  frame.scales = scales;
  nl_error err;
  nlua_check(L, nl_find_people(&nlua_push_blank(L)->value, &frame, skeleton, &options, &err), &err);
  return 1;
}

const luaL_Reg nlua_vision_pose_maps[] = {
    {"poseTargets", pose_targets},
    {"poseWeights", pose_weights},
    {"findPeople", find_people},
    {NULL, NULL},
};
