-- IBN-Net, variant a (Pan, Luo, Shi and Tang, 2018): early blocks normalise half their channels by instance.
local nn = require "nn"
local resnet = require "models.resnet"
local torch = require "torch"

local ibn = {}

---@class ibn.Norm: nn.Module
local Norm = torch.class("ibn.Norm", "nn.Module", ibn)

---@param channels integer
function Norm:__init(channels)
  self.half = channels // 2
  self.IN = nn.SpatialInstanceNormalization(self.half, { affine = true })
  self.BN = nn.SpatialBatchNormalization(channels - self.half)
end

---@param input torch.Tensor
function Norm:updateOutput(input)
  local first, rest = input[{ {}, { 1, self.half } }], input[{ {}, { self.half + 1, -1 } }]
  return torch.cat({ self.IN:forward(first), self.BN:forward(rest) }, 2)
end

---@type resnet.MakeBlock
function ibn.block(from, planes, stride, stage)
  return resnet.bottleneckWith(from, planes, stride, stage < 4 and Norm --[[@as function]] or nil)
end

return ibn
