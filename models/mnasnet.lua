-- MnasNet-B1 (Tan and others, 2019), with torchvision's key names.
local nn = require "nn"
local parts = require "models.parts"
local torch = require "torch"

-- Each stage's channels, kernel, stride, expansion and blocks.
local STAGES = {
  { 24, 3, 2, 3, 3 }, { 40, 5, 2, 3, 3 }, { 80, 5, 2, 6, 3 },
  { 96, 3, 1, 6, 2 }, { 192, 5, 2, 6, 4 }, { 320, 3, 1, 6, 1 },
}
local LAST_CHANNELS = 1280

---An expanding or stem convolution, a depthwise one, and a projection with no activation.
---@param first nn.Module
---@param to integer
---@param kernel integer
---@param stride integer
---@return nn.Sequential
local function three_units(first, to, kernel, stride)
  local hidden, layers = first.nOutputPlane, parts.unit(first, nn.ReLU())
  parts.addUnit(layers, parts.depthwise(hidden, kernel, stride), nn.ReLU())
  return parts.addUnit(layers, parts.conv(hidden, to, 1))
end

---@type parts.Fill
local function uniform_by_outputs(weight)
  local bound = math.sqrt(3 / weight:size(1))
  weight:uniform(-bound, bound)
end

---@param given models.Options? also `alpha`, the width that the published names end with, and batch norm's `momentum`
---@return nn.Sequential
return function(given)
  local opts = parts.options("MNASNet", given, { alpha = 1, dropout = 0.2, momentum = 1 - 0.9997 })
  local function scale(channels) return parts.multipleOf8(channels * opts.alpha * opts.width) end
  local channels = scale(16)
  local layers = three_units(parts.conv(3, scale(32), 3, 2), channels, 3, 1)
  for _, stage in ipairs(STAGES) do
    local full, kernel, stride, expansion, count = table.unpack(stage)
    local to, blocks = scale(full), nn.Sequential()
    for _ = 1, count do
      local block = stride == 1 and channels == to and parts.Residual() or nn.Sequential()
      blocks:add(block:add("layers", three_units(parts.conv(channels, channels * expansion, 1), to, kernel, stride)))
      channels, stride = to, 1
    end
    layers:add(blocks)
  end
  parts.addUnit(layers, parts.conv(channels, LAST_CHANNELS, 1), nn.ReLU()):apply(function(module)
    if torch.isTypeOf(module, "nn.BatchNormalization") then module.momentum = opts.momentum end
  end)
  local model = nn.Sequential()
    :add("layers", layers)
    :add(nn.GlobalAveragePooling())
    :add("classifier", nn.Sequential():add(nn.Dropout(opts.dropout)):add(nn.Linear(LAST_CHANNELS, opts.classes)))
  return parts.initialise(model, { conv = parts.heOut, linear = uniform_by_outputs })
end
