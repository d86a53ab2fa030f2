-- ShuffleNetV2 (Ma, Zhang, Zheng and Sun, 2018), with torchvision's key names.
local nn = require "nn"
local parts = require "models.parts"
local torch = require "torch"

local COUNTS = { 4, 8, 4 }

---Two halves whose channels are then interleaved. At stride 1, the first half of the input passes unchanged.
---@class shufflenet.Block: nn.Module
local Block = torch.class("shufflenet.Block", "nn.Module", {})

---@param from integer the channels that a branch reads
---@param half integer and those that it gives
---@param stride integer
function Block:__init(from, half, stride)
  if stride > 1 then
    self.branch1 = parts.addUnit(parts.unit(parts.depthwise(from, 3, stride)), parts.conv(from, half, 1), nn.ReLU())
  end
  self.branch2 = parts.unit(parts.conv(from, half, 1), nn.ReLU())
  parts.addUnit(self.branch2, parts.depthwise(half, 3, stride))
  parts.addUnit(self.branch2, parts.conv(half, half, 1), nn.ReLU())
end

---@param input torch.Tensor
function Block:updateOutput(input)
  local halves = self.branch1 and { self.branch1(input), input } or input:chunk(2, 2)
  halves[2] = self.branch2(halves[2])
  local size = halves[2]:size()
  return torch.stack(halves, 3):reshape(size[1], 2 * size[2], size[3], size[4])
end

---@param given models.Options? also `channels`, of the first stage, which the others double, and of the `last` layer
---@return nn.Sequential
return function(given)
  local opts, scale = parts.options("ShuffleNetV2", given, { channels = 116, last = 1024 })
  local channels = scale(24)
  local model = nn.Sequential()
    :add("conv1", parts.unit(parts.conv(3, channels, 3, 2), nn.ReLU()))
    :add("maxpool", nn.SpatialMaxPooling { kernel = 3, stride = 2, pad = 1 })
  for stage, count in ipairs(COUNTS) do
    local half = scale(opts.channels // 2 << (stage - 1))
    local blocks = nn.Sequential():add(Block(channels, half, 2))
    for _ = 2, count do
      blocks:add(Block(half, half, 1))
    end
    model:add("stage" .. stage + 1, blocks)
    channels = 2 * half
  end
  return model
    :add("conv5", parts.unit(parts.conv(channels, scale(opts.last), 1), nn.ReLU()))
    :add(nn.GlobalAveragePooling())
    :add("fc", nn.Linear(scale(opts.last), opts.classes))
end
