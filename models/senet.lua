-- Squeeze-and-excitation networks (Hu, Shen and Sun, 2018), with the key names of their published PyTorch weights.
local nn = require "nn"
local resnet = require "models.resnet"
local torch = require "torch"

local senet = {}

---Scales each channel by a gate computed from the means of all.
---@class senet.Excitation: nn.Module
local Excitation = torch.class("senet.Excitation", "nn.Module", senet)

---@param channels integer
function Excitation:__init(channels)
  self.fc1 = nn.SpatialConvolution(channels, channels // 16, { kernel = 1 })
  self.relu = nn.ReLU()
  self.fc2 = nn.SpatialConvolution(channels // 16, channels, { kernel = 1 })
end

---@param input torch.Tensor
function Excitation:updateOutput(input)
  local hidden = self.relu:forward(self.fc1:forward(input:mean { 3, 4 }))
  return torch.cmul(input, torch.sigmoid(self.fc2:forward(hidden)))
end

---@param from integer
---@param planes integer
---@param first resnet.Layer
---@param second resnet.Layer
---@param shortcut_kernel integer
local function excited(from, planes, first, second, shortcut_kernel)
  local block = resnet.Block(from, { first, second, { channels = 4 * planes, kernel = 1 } }, shortcut_kernel)
  block.se_module = Excitation(block.width)
  return block
end

---@type resnet.MakeBlock
function senet.resnetBlock(from, planes, stride)
  return excited(from, planes, { channels = planes, kernel = 1, stride = stride }, { channels = planes, kernel = 3 }, 1)
end

---@type resnet.MakeBlock
function senet.resnextBlock(from, planes, stride)
  local grouped = { channels = 2 * planes, kernel = 3, stride = stride, groups = 32 }
  return excited(from, planes, { channels = 2 * planes, kernel = 1 }, grouped, 1)
end

---@type resnet.MakeBlock
function senet.senet154Block(from, planes, stride, stage)
  local grouped = { channels = 4 * planes, kernel = 3, stride = stride, groups = 64 }
  return excited(from, planes, { channels = 2 * planes, kernel = 1 }, grouped, stage == 1 and 1 or 3)
end

---@param widths integer[] of its convolutions: one of 7x7, or several of 3x3
---@return nn.Sequential
function senet.stem(widths)
  local layer0 = nn.Sequential()
  for i, channels in ipairs(widths) do
    layer0
      :add("conv" .. i, resnet.conv(widths[i - 1] or 3, channels, #widths == 1 and 7 or 3, i == 1 and 2 or 1))
      :add("bn" .. i, nn.SpatialBatchNormalization(channels))
      :add("relu" .. i, nn.ReLU())
  end
  return nn.Sequential():add("layer0", layer0:add("pool", nn.SpatialMaxPooling { kernel = 3, stride = 2, ceil = true }))
end

return senet
