-- Finding edges with a trained network, and writing maps of them.
local image = require "image"
local sys = require "sys"
local torch = require "torch"
local transforms = require "edges.transforms"

local detect = {}

local SCALES, ONE_SCALE = { 0.5, 1, 1.5 }, { 1 }

---The probabilities of an edge, at the image's own size, averaged over the scales.
---@param model edges.RCF
---@param cfg table
---@param pixels torch.Tensor RGB bytes
---@return torch.Tensor[] # H x W for each side, and last for their fusion
function detect.maps(model, cfg, pixels)
  local scales, maps = cfg.multi_scale and SCALES or ONE_SCALE, {}
  model:evaluate().size = { pixels:size(2), pixels:size(3) }
  for _, scale in ipairs(scales) do
    for i, logits in ipairs(model:forward(transforms.input(cfg, pixels, scale):unsqueeze(1))) do
      local part = torch.sigmoid(logits[1][1]):div(#scales)
      maps[i] = maps[i] and maps[i]:add(part) or part
    end
  end
  return maps
end

---Writes an image, making its folder. Probabilities are truncated to bytes, as in the original.
---@param path string
---@param map torch.Tensor
function detect.save(path, map)
  sys.makeFolder(sys.parent(path))
  image.save(path, map:dtype() == "byte" and map or (map * 255):byte())
end

return detect
