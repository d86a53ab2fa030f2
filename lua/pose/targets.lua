-- The maps that a pose network learns to give, with one cell for each square of `stride` input pixels.
local core = require "vision.core"
local image = require "image"
local torch = require "torch"

local targets = { stride = 8 }

local MASK_GROWTH = 16

---@param cfg {heatmap_sigma: number, paf_sigma: number}
---@param skeleton pose.Skeleton
---@param joints torch.Tensor? people x joints x 3: x, y and visibility, in the input's pixels
---@param width integer the input's
---@param height integer
---@return torch.Tensor affinities two for each limb
---@return torch.Tensor heatmaps one for each joint, and the background
function targets.maps(cfg, skeleton, joints, width, height)
  return core.poseTargets(skeleton, joints, width, height, targets.stride, cfg.heatmap_sigma, cfg.paf_sigma)
end

---What each cell counts for in the loss: 0 on and around what is ignored, and otherwise 1.
---@param ignored torch.Tensor? bytes of the input's size; any but 0 is ignored
---@param width integer
---@param height integer
---@return torch.Tensor # 1 x h x w
function targets.weight(ignored, width, height)
  if ignored then return core.poseWeights(image.dilate(ignored, MASK_GROWTH), targets.stride) end
  return torch.ones(1, math.ceil(height / targets.stride), math.ceil(width / targets.stride))
end

return targets
