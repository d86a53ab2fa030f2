-- DenseNet-BC (Huang, Liu, van der Maaten and Weinberger, 2017), with torchvision's key names.
local nn = require "nn"
local parts = require "models.parts"
local torch = require "torch"

---Each child reads the input and the outputs of all children before it.
---@class densenet.Block: nn.Container
local Block = torch.class("densenet.Block", "nn.Container", {})

---@param input torch.Tensor
function Block:updateOutput(input)
  for _, layer in ipairs(self.modules) do
    input = torch.cat({ input, layer:forward(input) }, 2)
  end
  return input
end

---Appends norm, ReLU and conv, each with `suffix` after its name.
---@param layers nn.Container
---@param suffix string
---@param conv nn.Module
---@return nn.Container
local function add_preactivated(layers, suffix, conv)
  return layers
    :add("norm" .. suffix, nn.SpatialBatchNormalization(conv.nInputPlane))
    :add("relu" .. suffix, nn.ReLU())
    :add("conv" .. suffix, conv)
end

---@param from integer
---@param growth integer
---@param count integer
local function dense_block(from, growth, count)
  local block = Block()
  for i = 1, count do
    local layer = add_preactivated(nn.Sequential(), "1", parts.conv(from + (i - 1) * growth, 4 * growth, 1))
    block:add("denselayer" .. i, add_preactivated(layer, "2", parts.conv(4 * growth, growth, 3)))
  end
  return block
end

---@param given models.Options? also `counts`, the layers in each block, and `growth`, the channels that each adds
---@return nn.Sequential
return function(given)
  local opts, scale = parts.options("DenseNet", given, { counts = { 6, 12, 24, 16 }, growth = 32 })
  local growth = scale(opts.growth)
  local channels = 2 * growth
  local features = nn.Sequential()
    :add("conv0", parts.conv(3, channels, 7, 2))
    :add("norm0", nn.SpatialBatchNormalization(channels))
    :add("relu0", nn.ReLU())
    :add("pool0", nn.SpatialMaxPooling { kernel = 3, stride = 2, pad = 1 })
  for i, count in ipairs(opts.counts) do
    features:add("denseblock" .. i, dense_block(channels, growth, count))
    channels = channels + count * growth
    if i < #opts.counts then
      local transition = add_preactivated(nn.Sequential(), "", parts.conv(channels, channels // 2, 1))
      features:add("transition" .. i, transition:add("pool", nn.SpatialAveragePooling { kernel = 2 }))
      channels = channels // 2
    end
  end
  features:add("norm5", nn.SpatialBatchNormalization(channels))
  parts.initialise(features, { conv = function(weight) weight:normal(0, parts.deviationIn(weight)) end })
  local classifier = nn.Linear(channels, opts.classes)
  classifier.bias:zero()
  return nn.Sequential()
    :add("features", features)
    :add(nn.ReLU())
    :add(nn.GlobalAveragePooling())
    :add("classifier", classifier)
end
