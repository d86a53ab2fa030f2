-- Richer Convolutional Features (Liu, Cheng, Hu, Wang and Bai, 2017) on a ResNet, with the key names of
-- mayorx/rcf-edge-detection. The stem and each stage score edges at their own stride, and a last layer fuses them.
local nn = require "nn"
local options = require "torch.options"
local parts = require "models.parts"
local resnet = require "models.resnet"
local torch = require "torch"

local REDUCED = 21 -- channels that a side is reduced to before it is scored
local BY_FAN_OUT = { conv = parts.heOut, keep_bias = true } -- a layer of one output gets a deviation of 1.4

local BACKBONES = {
  resnet18 = { block = resnet.basic, counts = resnet.counts[18] },
  resnet34 = { block = resnet.basic, counts = resnet.counts[34] },
  resnet50 = { block = resnet.bottleneck, counts = resnet.counts[50] },
  resnet101 = { block = resnet.bottleneck, counts = resnet.counts[101] },
  resnet152 = { block = resnet.bottleneck, counts = resnet.counts[152] },
  tiny = { block = resnet.basic, counts = { 1, 1, 1, 1 }, planes = 8 },
}

---@param from integer
---@param to integer
local function pointwise(from, to) return nn.SpatialConvolution(from, to, { kernel = 1 }) end

---@class edges.RCF: nn.Module
---@field size integer[]|false the maps' height and width, which may be changed between calls; false for the input's
local RCF = torch.class("edges.RCF", "nn.Module", {})

---@param opts table
function RCF:__init(opts)
  local design = BACKBONES[opts.backbone]
  local planes = design.planes or 64
  local stages = { block = design.block, counts = design.counts, from = planes, planes = planes, last_stride = 2 }
  local body, widths = resnet.addStages(resnet.stem(planes, true), stages), { planes }
  self.conv1, self.bn1, self.relu, self.maxpool = body.conv1, body.bn1, body.relu, body.maxpool
  for stage = 1, opts.stages do
    local blocks = body["layer" .. stage]
    self["layer" .. stage], widths[stage + 1] = blocks, blocks:get(1).width
  end
  for side, width in ipairs(widths) do self[("C%d_down_channel"):format(side)] = pointwise(width, REDUCED) end
  for side = 1, #widths do self["score_dsn" .. side] = pointwise(REDUCED, 1) end
  self.score_final = pointwise(#widths, 1)

  self.size, self.stages, self.share_dsn4 = opts.size, opts.stages, opts.share_dsn4
  self.align_corners, self.c1_before_pool = opts.align_corners, opts.c1_before_pool
  if opts.share_dsn4 and self.score_dsn5 then self.score_dsn5:freeze() end
  parts.initialise(opts.init == "original" and self or body, BY_FAN_OUT)
  if opts.init == "original" then return end
  self.score_final.weight:fill(1 / #widths)
  self.score_final.bias:zero()
end

---The layers that come from the ResNet, under its names: for pretrained weights, or a rate of their own.
function RCF:backbone()
  local body = nn.Sequential():add("conv1", self.conv1):add("bn1", self.bn1)
  body:add("relu", self.relu):add("maxpool", self.maxpool)
  for stage = 1, self.stages do body:add("layer" .. stage, self["layer" .. stage]) end
  return body
end

---@param images torch.Tensor
function RCF:updateOutput(images)
  local stem = self.relu:forward(self.bn1:forward(self.conv1:forward(images)))
  local size, maps = self.size or { images:size(3), images:size(4) }, {}
  local function score(side, features)
    local reduced = self.relu:forward(self[("C%d_down_channel"):format(side)]:forward(features))
    local logits = self["score_dsn" .. (self.share_dsn4 and math.min(side, 4) or side)]:forward(reduced)
    maps[side] = nn.resizeBilinear(logits, size[1], size[2], { alignCorners = self.align_corners })
  end

  local x = self.maxpool:forward(stem)
  score(1, self.c1_before_pool and stem or x)
  for stage = 1, self.stages do
    x = self["layer" .. stage]:forward(x)
    score(stage + 1, x)
  end
  maps[#maps + 1] = self.score_final:forward(torch.cat(maps, 2))
  return maps
end

---@class edges.ModelOptions
---@field size integer[]? {height, width} of the maps; without it, each input's own
---@field backbone string?
---@field stages integer? how many of the ResNet's four are used; each one fewer gives one map fewer
---@field share_dsn4 boolean? score the fifth side with the fourth's layer, as the original's weights need
---@field align_corners boolean? the convention of the upsampling
---@field c1_before_pool boolean? take the first side at stride 2, and not 4
---@field init ("original"|"calm")? calm starts the sides as PyTorch starts any layer, and the fusion as their mean

local DEFAULTS = {
  size = false, backbone = "resnet101", stages = 4, share_dsn4 = false, align_corners = true, c1_before_pool = false,
  init = "original",
}

---Images N x 3 x H x W to six maps of logits, each N x 1 x height x width: the five sides, then their fusion.
---@param opts edges.ModelOptions?
---@return edges.RCF
return function(opts)
  opts = options("models.rcf", opts, DEFAULTS)
  if not BACKBONES[opts.backbone] then
    torch.fail("no backbone is named '%s'; there are resnet18, 34, 50, 101 and 152, and tiny", opts.backbone)
  end
  if opts.size and (type(opts.size) ~= "table" or #opts.size ~= 2) then torch.fail "size is {height, width}" end
  if math.type(opts.stages) ~= "integer" or opts.stages < 1 or opts.stages > 4 then
    torch.fail("stages is 1, 2, 3 or 4, not %s", opts.stages)
  end
  if opts.init ~= "original" and opts.init ~= "calm" then
    torch.fail("init is 'original' or 'calm', not '%s'", opts.init)
  end
  return RCF(opts)
end
