-- What GoogLeNet and Inception v3 share.
local nn = require "nn"
local torch = require "torch"

local inception = {}

---Convolution, batch norm and ReLU.
---@param from integer
---@param to integer
---@param window {kernel: nn.Pair, stride: integer?, pad: nn.Pair?}
---@return nn.Sequential # with the channels of its output as `width`
function inception.unit(from, to, window)
  local settings = { kernel = window.kernel, stride = window.stride, pad = window.pad, bias = false }
  local unit = nn.Sequential()
    :add("conv", nn.SpatialConvolution(from, to, settings))
    :add("bn", nn.SpatialBatchNormalization(to, { eps = 0.001 }))
    :add("relu", nn.ReLU())
  unit.width = to
  return unit
end

-- The published weights expect pixels from -1 to 1, not ImageNet's normalisation.
local SCALE = { 0.229 / 0.5, 0.224 / 0.5, 0.225 / 0.5 }
local SHIFT = { (0.485 - 0.5) / 0.5, (0.456 - 0.5) / 0.5, (0.406 - 0.5) / 0.5 }

---Layers in sequence, among them side heads, which only training runs. It gives the logits, or in training with side
---heads a list: the logits, then those of the heads from last to first.
---@class inception.Network: nn.Sequential
local Network, Sequential = torch.class("inception.Network", "nn.Sequential", inception)

---@param transform_input boolean
function Network:__init(transform_input)
  Sequential.__init(self)
  self.transform_input = transform_input
end

---Adds a head that reads the latest layer's output.
---@param name string
---@param head nn.Module
---@return self
function Network:addSideHead(name, head)
  head.is_side_head = true
  self:add(name, head)
  return self
end

---@param input torch.Tensor
function Network:updateOutput(input)
  local x, sides = input, {}
  if self.transform_input then
    local function by_channel(values) return torch.tensor(values, input:dtype()):view(1, 3, 1, 1) end
    x = torch.cmul(x, by_channel(SCALE)) + by_channel(SHIFT)
  end
  for _, module in ipairs(self.modules) do
    if not module.is_side_head then
      x = module:forward(x)
    elseif self.train then
      table.insert(sides, 1, module:forward(x))
    end
  end
  return #sides > 0 and { x, table.unpack(sides) } or x
end

return inception
