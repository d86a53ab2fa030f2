/* parts.h: the parts of the Lua module "vision.core". */
#ifndef NLUA_VISION_PARTS_H
#define NLUA_VISION_PARTS_H
#include "lua/binding.h"

extern const luaL_Reg nlua_vision_edges[];
extern const luaL_Reg nlua_vision_regions[];
extern const luaL_Reg nlua_vision_pose_maps[];

#endif
