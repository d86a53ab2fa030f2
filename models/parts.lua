-- What several families of models are made of, and how they start.
local nn = require "nn"
local options = require "torch.options"
local torch = require "torch"

local parts = {}

---@class models.Options
---@field classes integer? 1000
---@field width number? multiplies the channels of every layer; 1
---@field dropout number? the chance, in the families that have dropout
---@field [string] any

---@param width any
---@return fun(channels: number): integer scale gives a layer's channels at that width
function parts.scaler(width)
  if type(width) ~= "number" or not (width > 0 and width < math.huge) then
    torch.fail("width must be a positive number, not %s", width)
  end
  return function(channels) return math.max(1, math.floor(channels * width + 0.5)) end
end

---A classifier's options, laid over those that all take and its own `defaults`.
---@param family string
---@param given models.Options?
---@param defaults table
---@return table options
---@return fun(channels: number): integer scale
function parts.options(family, given, defaults)
  defaults.classes, defaults.width = 1000, 1
  local opts = options(family, given, defaults)
  return opts, parts.scaler(opts.width)
end

---The nearest multiple of 8, or the next if that would lose over a tenth.
---@param channels number
---@return integer
function parts.multipleOf8(channels)
  local rounded = math.max(8, math.floor(channels + 4) // 8 * 8)
  return rounded < 0.9 * channels and rounded + 8 or rounded
end

---A convolution that keeps the size, apart from its stride. It has no bias, since batch norm follows.
---@param from integer
---@param to integer
---@param kernel integer
---@param stride integer?
---@param groups integer?
---@return nn.Module
function parts.conv(from, to, kernel, stride, groups)
  local settings = { kernel = kernel, stride = stride, pad = kernel // 2, groups = groups, bias = false }
  return nn.SpatialConvolution(from, to, settings)
end

---@param channels integer
---@param kernel integer
---@param stride integer?
---@return nn.Module
function parts.depthwise(channels, kernel, stride) return parts.conv(channels, channels, kernel, stride, channels) end

---Appends a convolution, its batch norm and an activation, if one is given.
---@param layers nn.Sequential
---@param conv nn.Module
---@param activation nn.Module?
---@return nn.Sequential
function parts.addUnit(layers, conv, activation)
  layers:add(conv):add(nn.SpatialBatchNormalization(conv.nOutputPlane))
  if activation then layers:add(activation) end
  return layers
end

---The same three in a container of their own.
---@param conv nn.Module
---@param activation nn.Module?
---@return nn.Sequential
function parts.unit(conv, activation) return parts.addUnit(nn.Sequential(), conv, activation) end

---Layers in sequence, with the input added to their output.
---@class parts.Residual: nn.Sequential
local Residual, Sequential = torch.class("parts.Residual", "nn.Sequential", parts)

---@param input torch.Tensor
function Residual:updateOutput(input) return Sequential.updateOutput(self, input) + input end

---@alias parts.Fill fun(weight: torch.Tensor)

---@param deviation number
---@return parts.Fill
function parts.normal(deviation)
  return function(weight) weight:normal(0, deviation) end
end

---He's deviation, by the weights that lead to each output.
---@param weight torch.Tensor
---@return number
function parts.deviationIn(weight) return math.sqrt(2 * weight:size(1) / weight:nElement()) end

---He's normal start, by the weights that leave each input.
---@type parts.Fill
function parts.heOut(weight) weight:normal(0, math.sqrt(2 * weight:size(2) / weight:nElement())) end

---Fills the weights of a model's convolutions and linear layers, and zeroes their biases unless told to keep them.
---A kind of layer that has no fill keeps its default start.
---@generic M: nn.Module
---@param model M
---@param fills {conv: parts.Fill?, linear: parts.Fill?, keep_bias: boolean?}
---@return M
function parts.initialise(model, fills)
  return nn.Module.apply(model, function(module)
    local fill = torch.isTypeOf(module, "nn.SpatialConvolution") and fills.conv
      or torch.isTypeOf(module, "nn.Linear") and fills.linear
    if not fill then return end
    fill(module.weight)
    if module.bias and not fills.keep_bias then module.bias:zero() end
  end)
end

return parts
