-- MobileNetV1 (Howard and others, 2017), with the key names of pytorch-mobilenet-v1.
local nn = require "nn"
local parts = require "models.parts"

-- Each block's channels and stride.
local BLOCKS = {
  { 64, 1 }, { 128, 2 }, { 128, 1 }, { 256, 2 }, { 256, 1 }, { 512, 2 },
  { 512, 1 }, { 512, 1 }, { 512, 1 }, { 512, 1 }, { 512, 1 }, { 1024, 2 }, { 1024, 1 },
}

---@param from integer
---@param to integer
---@param stride integer
local function separable(from, to, stride)
  local block = parts.unit(parts.depthwise(from, 3, stride), nn.ReLU())
  return parts.addUnit(block, parts.conv(from, to, 1), nn.ReLU())
end

---@param given models.Options?
---@return nn.Sequential
return function(given)
  local opts, scale = parts.options("MobileNetV1", given, {})
  local channels = scale(32)
  local body = nn.Sequential():add(parts.unit(parts.conv(3, channels, 3, 2), nn.ReLU()))
  for _, block in ipairs(BLOCKS) do
    body:add(separable(channels, scale(block[1]), block[2]))
    channels = scale(block[1])
  end
  return nn.Sequential():add("model", body):add(nn.GlobalAveragePooling()):add("fc", nn.Linear(channels, opts.classes))
end
