-- A classifier of four convolutions, for demos and tests.
local nn = require "nn"
local parts = require "models.parts"

---@param given models.Options?
---@return nn.Sequential
return function(given)
  local opts, scale = parts.options("tiny", given, {})
  local features = nn.Sequential()
    :add(parts.unit(parts.conv(3, scale(16), 3, 2), nn.ReLU()))
    :add(parts.unit(parts.conv(scale(16), scale(32), 3, 2), nn.ReLU()))
    :add(parts.unit(parts.depthwise(scale(32), 3, 2), nn.ReLU()))
    :add(parts.unit(parts.conv(scale(32), scale(64), 1), nn.ReLU()))
  return nn.Sequential()
    :add("features", features)
    :add(nn.GlobalAveragePooling())
    :add("fc", nn.Linear(scale(64), opts.classes))
end
