-- The ResNet family, with torchvision's key names: its blocks, a body that gives a map of `width` channels, and the
-- classifier.
local nn = require "nn"
local parts = require "models.parts"
local torch = require "torch"

local resnet = { conv = parts.conv }

---The blocks in each stage, by depth.
resnet.counts = {
  [18] = { 2, 2, 2, 2 }, [34] = { 3, 4, 6, 3 }, [50] = { 3, 4, 6, 3 },
  [101] = { 3, 4, 23, 3 }, [152] = { 3, 8, 36, 3 },
}

---@class resnet.Layer
---@field channels integer
---@field kernel integer
---@field stride integer?
---@field groups integer?
---@field norm (fun(channels: integer): nn.Module)? batch norm unless given

---conv1, bn1, ReLU, conv2, bn2 and so on, with the shortcut added before the last ReLU.
---@class resnet.Block: nn.Module
local Block = torch.class("resnet.Block", "nn.Module", resnet)

---@param from integer
---@param layers resnet.Layer[]
---@param shortcut_kernel integer
function Block:__init(from, layers, shortcut_kernel)
  local channels, stride = from, 1
  for i, layer in ipairs(layers) do
    self["conv" .. i] = resnet.conv(channels, layer.channels, layer.kernel, layer.stride, layer.groups)
    self["bn" .. i] = (layer.norm or nn.SpatialBatchNormalization)(layer.channels)
    channels, stride = layer.channels, stride * (layer.stride or 1)
  end
  self.depth, self.width, self.relu = #layers, channels, nn.ReLU()
  if stride ~= 1 or from ~= channels then
    self.downsample = nn.Sequential()
      :add(resnet.conv(from, channels, shortcut_kernel, stride))
      :add(nn.SpatialBatchNormalization(channels))
  end
end

---@param input torch.Tensor
function Block:updateOutput(input)
  local x = input
  for i = 1, self.depth do
    x = self["bn" .. i]:forward(self["conv" .. i]:forward(x))
    if i < self.depth then x = self.relu:forward(x) end
  end
  if self.se_module then x = self.se_module:forward(x) end
  return self.relu:forward(x + (self.downsample and self.downsample:forward(input) or input))
end

---@alias resnet.MakeBlock fun(from: integer, planes: integer, stride: integer, stage: integer): resnet.Block

---@type resnet.MakeBlock
function resnet.basic(from, planes, stride)
  return Block(from, { { channels = planes, kernel = 3, stride = stride }, { channels = planes, kernel = 3 } }, 1)
end

---@param from integer
---@param planes integer
---@param stride integer
---@param first_norm (fun(channels: integer): nn.Module)?
---@return resnet.Block
function resnet.bottleneckWith(from, planes, stride, first_norm)
  return Block(from, {
    { channels = planes, kernel = 1, norm = first_norm },
    { channels = planes, kernel = 3, stride = stride },
    { channels = 4 * planes, kernel = 1 },
  }, 1)
end

---@type resnet.MakeBlock
function resnet.bottleneck(from, planes, stride) return resnet.bottleneckWith(from, planes, stride) end

---@param channels integer
---@param relu boolean
---@return nn.Sequential
function resnet.stem(channels, relu)
  local stem = nn.Sequential()
    :add("conv1", resnet.conv(3, channels, 7, 2))
    :add("bn1", nn.SpatialBatchNormalization(channels))
  if relu then stem:add("relu", nn.ReLU()) end
  return stem:add("maxpool", nn.SpatialMaxPooling { kernel = 3, stride = 2, pad = 1 })
end

---@class resnet.Stages
---@field block resnet.MakeBlock
---@field counts integer[] blocks in each stage
---@field from integer the stem's channels
---@field planes integer the first stage's, which each later stage doubles
---@field last_stride integer

---Adds layer1, layer2 and so on to a stem.
---@param body nn.Sequential
---@param stages resnet.Stages
---@return nn.Sequential
function resnet.addStages(body, stages)
  body.width = stages.from
  for stage, count in ipairs(stages.counts) do
    local stride = stage == 1 and 1 or stage == #stages.counts and stages.last_stride or 2
    local blocks = nn.Sequential()
    for i = 1, count do
      local block = stages.block(body.width, stages.planes << (stage - 1), i == 1 and stride or 1, stage)
      blocks:add(block)
      body.width = block.width
    end
    body:add("layer" .. stage, blocks)
  end
  return body
end

---Bottlenecks whose 3x3 convolution has `groups`, and `widening` times the usual channels: ResNeXt and wide ResNet.
---@param widening integer
---@param groups integer
---@return resnet.MakeBlock
function resnet.widened(widening, groups)
  return function(from, planes, stride)
    local inner = math.ceil(widening * planes / groups) * groups
    return Block(from, {
      { channels = inner, kernel = 1 },
      { channels = inner, kernel = 3, stride = stride, groups = groups },
      { channels = 4 * planes, kernel = 1 },
    }, 1)
  end
end

---@param given models.Options? also `block` and `counts`, as in resnet.Stages
---@return nn.Sequential
function resnet.classifier(given)
  local opts, scale = parts.options("ResNet", given, { block = resnet.bottleneck, counts = resnet.counts[50] })
  local planes = scale(64)
  local stages = { block = opts.block, counts = opts.counts, from = planes, planes = planes, last_stride = 2 }
  local model = parts.initialise(resnet.addStages(resnet.stem(planes, true), stages), { conv = parts.heOut })
  model:add(nn.GlobalAveragePooling()):add("fc", nn.Linear(model.width, opts.classes))
  return model
end

return resnet
