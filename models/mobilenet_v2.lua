-- MobileNetV2 (Sandler and others, 2018), with torchvision's key names.
local nn = require "nn"
local parts = require "models.parts"

-- Each stage's expansion, channels, blocks and stride.
local STAGES = {
  { 1, 16, 1, 1 }, { 6, 24, 2, 2 }, { 6, 32, 3, 2 }, { 6, 64, 4, 2 },
  { 6, 96, 3, 1 }, { 6, 160, 3, 2 }, { 6, 320, 1, 1 },
}

---@param from integer
---@param to integer
---@param stride integer
---@param expansion integer
local function inverted_residual(from, to, stride, expansion)
  local hidden, layers = from * expansion, nn.Sequential()
  if expansion > 1 then layers:add(parts.unit(parts.conv(from, hidden, 1), nn.ReLU6())) end
  layers:add(parts.unit(parts.depthwise(hidden, 3, stride), nn.ReLU6()))
  parts.addUnit(layers, parts.conv(hidden, to, 1))
  return (stride == 1 and from == to and parts.Residual() or nn.Sequential()):add("conv", layers)
end

---@param given models.Options?
---@return nn.Sequential
return function(given)
  local opts = parts.options("MobileNetV2", given, { dropout = 0.2 })
  local channels, last = parts.multipleOf8(32 * opts.width), parts.multipleOf8(1280 * math.max(1, opts.width))
  local features = nn.Sequential():add(parts.unit(parts.conv(3, channels, 3, 2), nn.ReLU6()))
  for _, stage in ipairs(STAGES) do
    local expansion, full, count, stride = table.unpack(stage)
    local to = parts.multipleOf8(full * opts.width)
    for i = 1, count do
      features:add(inverted_residual(channels, to, i == 1 and stride or 1, expansion))
      channels = to
    end
  end
  local model = nn.Sequential()
    :add("features", features:add(parts.unit(parts.conv(channels, last, 1), nn.ReLU6())))
    :add(nn.GlobalAveragePooling())
    :add("classifier", nn.Sequential():add(nn.Dropout(opts.dropout)):add(nn.Linear(last, opts.classes)))
  return parts.initialise(model, { conv = parts.heOut, linear = parts.normal(0.01) })
end
