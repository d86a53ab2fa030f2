-- Skeletons: the joints and limbs that a network predicts, and how they relate to an annotation file's keypoints.
-- A skeleton is plain data, so it can be a worker's upvalue and be saved with weights. All indices start at 1.
local mistake = require "nnlua.mistake"

local skeleton = {}

---@class pose.Limb
---@field from integer a joint
---@field to integer
---@field starts boolean whether grouping may start a person from it
---@field drawn boolean

---@class pose.Skeleton
---@field joints string[] names, in the order of the heatmaps
---@field limbs pose.Limb[] in the order of the affinity fields, which is also the order of grouping
---@field mirror integer[] the joint that each joint becomes in a mirror
---@field keypoints string[] names, in the order of the annotation and results files
---@field jointOf integer[] the joint of each keypoint
---@field sigmas number[] each keypoint's tolerance in scoring
---@field neck {joint: integer, left: integer, right: integer}? a joint that is no keypoint, midway between two others
---@field category integer its `category_id`

local COCO_KEYPOINTS = {
  "nose", "left_eye", "right_eye", "left_ear", "right_ear", "left_shoulder", "right_shoulder", "left_elbow",
  "right_elbow", "left_wrist", "right_wrist", "left_hip", "right_hip", "left_knee", "right_knee", "left_ankle",
  "right_ankle",
}
local COCO_SIGMAS = {
  0.026, 0.025, 0.025, 0.035, 0.035, 0.079, 0.079, 0.072, 0.072, 0.062, 0.062, 0.107, 0.107, 0.087, 0.087, 0.089, 0.089,
}
local USUAL_SIGMA = 0.067 -- the mean of COCO's

local OPENPOSE_JOINTS = {
  "nose", "neck", "right_shoulder", "right_elbow", "right_wrist", "left_shoulder", "left_elbow", "left_wrist",
  "right_hip", "right_knee", "right_ankle", "left_hip", "left_knee", "left_ankle", "right_eye", "left_eye",
  "right_ear", "left_ear",
}
-- The two from a shoulder to an ear only help to join a head to its body.
local OPENPOSE_LIMBS = {
  { 2, 9 }, { 9, 10 }, { 10, 11 }, { 2, 12 }, { 12, 13 }, { 13, 14 }, { 2, 3 }, { 3, 4 }, { 4, 5 },
  { 3, 17, helper = true }, { 2, 6 }, { 6, 7 }, { 7, 8 }, { 6, 18, helper = true }, { 2, 1 }, { 1, 15 }, { 1, 16 },
  { 15, 17 }, { 16, 18 },
}

---@param names string[]
---@return table<string, integer>
local function places_of(names)
  local places = {}
  for place, name in ipairs(names) do places[name:lower()] = place end
  return places
end

local function copy(array) return table.move(array, 1, #array, 1, {}) end

-- Each captures what stands before and after a name's side.
local SIDES = {
  { "^(.-)left(.*)$", "right" }, { "^(.-[%A])l([%A].*)$", "r" }, { "^()l(.*)$", "r" }, { "^(.*)l(%d*)$", "r" },
}

---Pairs the names that differ only in their side: left_eye, LeftEye, LEye, eye_l, front_l_paw.
---@param names string[]
---@return integer[]
local function mirror_of(names)
  local places, mirror = places_of(names), {}
  for joint = 1, #names do mirror[joint] = joint end
  for _, side in ipairs(SIDES) do
    for joint, name in ipairs(names) do
      local before, after = name:lower():match(side[1])
      local other = before and places[(type(before) == "string" and before or "") .. side[2] .. after]
      if other and mirror[joint] == joint and mirror[other] == other then
        mirror[joint], mirror[other] = other, joint
      end
    end
  end
  return mirror
end

---OpenPose's 18 joints and 19 limbs, for COCO's 17 keypoints.
---@return pose.Skeleton
function skeleton.coco()
  local places, limbs, joint_of = places_of(OPENPOSE_JOINTS), {}, {}
  for i, limb in ipairs(OPENPOSE_LIMBS) do
    limbs[i] = { from = limb[1], to = limb[2], starts = not limb.helper, drawn = not limb.helper }
  end
  for keypoint, name in ipairs(COCO_KEYPOINTS) do joint_of[keypoint] = places[name] end
  return {
    joints = copy(OPENPOSE_JOINTS), limbs = limbs, mirror = mirror_of(OPENPOSE_JOINTS),
    keypoints = copy(COCO_KEYPOINTS), jointOf = joint_of, sigmas = copy(COCO_SIGMAS), category = 1,
    neck = { joint = places.neck, left = places.left_shoulder, right = places.right_shoulder },
  }
end

---Grouping only ever adds a limb's far end to a person, so the limbs spread from the best connected joint, each
---starting at a joint already reached, and those that close a loop come last. A part that no limb reaches is tied to
---that first joint by one that is not drawn.
---@param count integer of joints
---@param links integer[][] pairs of joints
---@return pose.Limb[]
local function spreading_limbs(count, links)
  local neighbours, limbs, reached, placed = {}, {}, {}, {}
  for joint = 1, count do neighbours[joint] = {} end
  for _, link in ipairs(links) do
    table.insert(neighbours[link[1]], link[2])
    table.insert(neighbours[link[2]], link[1])
  end
  local function add(from, to, drawn)
    limbs[#limbs + 1] = { from = from, to = to, starts = true, drawn = drawn }
    placed[from * count + to], placed[to * count + from] = true, true
  end
  local function best_unreached()
    local best
    for joint = 1, count do
      if not reached[joint] and (not best or #neighbours[joint] > #neighbours[best]) then best = joint end
    end
    return best
  end

  local root = best_unreached()
  for start in best_unreached do
    if start ~= root then add(root, start, false) end
    reached[start] = true
    local queue = { start }
    for _, from in ipairs(queue) do
      for _, to in ipairs(neighbours[from]) do
        if not reached[to] then
          reached[to], queue[#queue + 1] = true, to
          add(from, to, true)
        end
      end
    end
  end
  for _, link in ipairs(links) do
    if not placed[link[1] * count + link[2]] then add(link[1], link[2], true) end
  end
  return limbs
end

---@param names any
---@param refuse fun(format: string, ...: any)
local function check_names(names, refuse)
  if type(names) ~= "table" or #names < 2 then refuse("`keypoints` must list at least two names") end
  local seen = {}
  for place, name in ipairs(names) do
    if type(name) ~= "string" then refuse("keypoint %d has no name", place) end
    if seen[name] then refuse("two keypoints are called '%s'", name) end
    seen[name] = true
  end
end

---@param listed any a category's `skeleton`
---@param names string[]
---@param refuse fun(format: string, ...: any)
---@return integer[][]
local function checked_links(listed, names, refuse)
  if type(listed) ~= "table" then refuse("`skeleton` must be a list of limbs") end
  local places, links = places_of(names), {}
  for i, ends in ipairs(listed) do
    if type(ends) ~= "table" or #ends ~= 2 then refuse("limb %d is not a pair of joints", i) end
    links[i] = {}
    for side, given in ipairs(ends) do
      local number = type(given) == "number" and math.tointeger(given)
      links[i][side] = type(given) == "string" and places[given:lower()] or names[number] and number
      if not links[i][side] then
        refuse("limb %d names the joint %s, but the joints are numbered from 1 to %d", i, number or given, #names)
      end
    end
    if links[i][1] == links[i][2] then refuse("limb %d joins %s to itself", i, names[links[i][1]]) end
  end
  return links
end

---@param given any a category's `sigmas`
---@param names string[]
---@param refuse fun(format: string, ...: any)
---@return number[]
local function checked_sigmas(given, names, refuse)
  if given and (type(given) ~= "table" or #given ~= #names) then refuse("`sigmas` must list %d numbers", #names) end
  local in_coco, sigmas = places_of(COCO_KEYPOINTS), {}
  for i, name in ipairs(names) do
    sigmas[i] = (given or { [i] = COCO_SIGMAS[in_coco[name:lower()]] or USUAL_SIGMA })[i]
    if type(sigmas[i]) ~= "number" or sigmas[i] <= 0 then refuse("the sigma of %s is not a positive number", name) end
  end
  return sigmas
end

---The skeleton of an entry in an annotation file's `categories`. COCO's own keypoints give `skeleton.coco()`.
---@param category {id: integer?, keypoints: string[], skeleton: (integer|string)[][]?, sigmas: number[]?}
---@param source string? the file, for messages
---@return pose.Skeleton
function skeleton.fromCategory(category, source)
  local id, names = math.tointeger(category.id) or 1, category.keypoints
  local function refuse(format, ...)
    mistake.raise("%scategory %d: %s", source and source .. ": " or "", id, format:format(...))
  end
  check_names(names, refuse)
  local links = checked_links(category.skeleton or {}, names, refuse)

  local result = skeleton.coco()
  if table.concat(names, "\0"):lower() ~= table.concat(COCO_KEYPOINTS, "\0") then
    result.joints, result.keypoints, result.jointOf, result.neck = copy(names), copy(names), {}, nil
    result.limbs, result.mirror = spreading_limbs(#names, links), mirror_of(names)
    for keypoint = 1, #names do result.jointOf[keypoint] = keypoint end
  end
  result.sigmas, result.category = checked_sigmas(category.sigmas, names, refuse), id
  return result
end

---For the log, so that a pair of names that was not recognised is seen before it spoils the training.
---@param body pose.Skeleton
---@return string
function skeleton.describe(body)
  local swaps = {}
  for joint, other in ipairs(body.mirror) do
    if joint < other then swaps[#swaps + 1] = body.joints[joint] .. " with " .. body.joints[other] end
  end
  local swapped = swaps[1] and table.concat(swaps, ", ") or "none, as no two names differ only in left and right"
  return ("Of the skeleton's %d joints, mirroring swaps %s"):format(#body.joints, swapped)
end

return skeleton
