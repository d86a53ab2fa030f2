-- From a picture, through a pose network's maps, to people.
local core = require "vision.core"
local framing = require "pose.framing"
local map_settings = require "pose.map_settings"
local round = require "data.round"
local targets = require "pose.targets"

local decode = {}

---@class pose.FoundPerson
---@field score number the sum over its joints and limbs
---@field joints integer[][] x, y and 2 in the picture's pixels, or three zeros, for each joint of the skeleton

---@param cfg pose.MapSettings
---@param skeleton pose.Skeleton
---@param width integer the picture's
---@param height integer
---@param maps_of fun(frame: pose.Frame): torch.Tensor, torch.Tensor
---@return pose.FoundPerson[]
local function find_people(cfg, skeleton, width, height, maps_of)
  local frame, maps, people = framing.inference(cfg, width, height), {}, {}
  for i, factor in ipairs(cfg.multi_scale and cfg.inference_scales or { 1 }) do
    maps[2 * i - 1], maps[2 * i] = maps_of(framing.zoomed(frame, factor))
  end
  cfg.n_subset_limbs_thresh = math.min(cfg.n_subset_limbs_thresh, #skeleton.joints) -- a skeleton may have only two
  for i, row in ipairs(core.findPeople(skeleton, cfg, frame.width, frame.height, table.unpack(maps)):totable()) do
    local joints = {}
    for j = 1, #skeleton.joints do
      local x, y, visibility = table.unpack(row, 3 * j - 1, 3 * j + 1)
      joints[j] = { round(x * width / frame.pictureWidth), round(y * height / frame.pictureHeight), round(visibility) }
    end
    people[i] = { score = row[1], joints = joints }
  end
  return people
end

---The people that a network finds in a picture. With `multi_scale`, its maps are averaged over `inference_scales`.
---@param given table any of the settings of pose.map_settings
---@param skeleton pose.Skeleton
---@param pixels torch.Tensor RGB bytes
---@param forward fun(input: torch.Tensor): torch.Tensor, torch.Tensor a batch of one to its affinities and heatmaps
---@return pose.FoundPerson[]
function decode.people(given, skeleton, pixels, forward)
  local cfg = map_settings.from(given)
  return find_people(cfg, skeleton, pixels:size(3), pixels:size(2), function(frame)
    local affinities, heatmaps = forward(framing.input(cfg, framing.pixels(frame, pixels)):unsqueeze(1))
    return affinities:select(1, 1):clone(), heatmaps:select(1, 1):clone() -- the next scale may reuse them
  end)
end

---What `people` would find if the network gave exactly its targets.
---@param given table
---@param skeleton pose.Skeleton
---@param width integer the picture's
---@param height integer
---@param joints torch.Tensor? people x joints x 3
---@return pose.FoundPerson[]
function decode.ideal(given, skeleton, width, height, joints)
  local cfg = map_settings.from(given)
  return find_people(cfg, skeleton, width, height, function(frame)
    return targets.maps(cfg, skeleton, framing.joints(frame, joints, width, height), frame.width, frame.height)
  end)
end

return decode
