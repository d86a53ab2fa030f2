-- SqueezeNet 1.0 and 1.1 (Iandola and others, 2016), with torchvision's key names.
local nn = require "nn"
local parts = require "models.parts"
local torch = require "torch"

local SQUEEZED = { 16, 16, 32, 32, 48, 48, 64, 64 }

-- The stem's channels and kernel, and the fire units that a pooling comes before.
local VERSIONS = {
  ["1_0"] = { channels = 96, kernel = 7, pooled = { [1] = true, [4] = true, [8] = true } },
  ["1_1"] = { channels = 64, kernel = 3, pooled = { [1] = true, [3] = true, [5] = true } },
}

---@class squeezenet.Fire: nn.Module
local Fire = torch.class("squeezenet.Fire", "nn.Module", {})

---@param from integer
---@param squeezed integer
---@param expanded integer by each of the two kernels
function Fire:__init(from, squeezed, expanded)
  self.squeeze = nn.SpatialConvolution(from, squeezed, { kernel = 1 })
  self.expand1x1 = nn.SpatialConvolution(squeezed, expanded, { kernel = 1 })
  self.expand3x3 = nn.SpatialConvolution(squeezed, expanded, { kernel = 3, pad = 1 })
  self.relu = nn.ReLU()
end

---@param input torch.Tensor
function Fire:updateOutput(input)
  local x = self.relu(self.squeeze(input))
  return torch.cat({ self.relu(self.expand1x1(x)), self.relu(self.expand3x3(x)) }, 2)
end

---@type parts.Fill
local function he_uniform(weight)
  local bound = math.sqrt(3) * parts.deviationIn(weight)
  weight:uniform(-bound, bound)
end

---@param given models.Options? also `version`, "1_0" or "1_1"
---@return nn.Sequential
return function(given)
  local opts, scale = parts.options("SqueezeNet", given, { version = "1_1", dropout = 0.5 })
  local version = VERSIONS[opts.version]
  if not version then torch.fail("SqueezeNet's version is '1_0' or '1_1', not '%s'", opts.version) end
  local channels = scale(version.channels)
  local features = nn.Sequential()
    :add(nn.SpatialConvolution(3, channels, { kernel = version.kernel, stride = 2 }))
    :add(nn.ReLU())
  for i, squeezed in ipairs(SQUEEZED) do
    if version.pooled[i] then features:add(nn.SpatialMaxPooling { kernel = 3, stride = 2, ceil = true }) end
    features:add(Fire(channels, scale(squeezed), scale(4 * squeezed)))
    channels = 2 * scale(4 * squeezed)
  end
  local classifier = nn.Sequential()
    :add(nn.Dropout(opts.dropout))
    :add(nn.SpatialConvolution(channels, opts.classes, { kernel = 1 }))
    :add(nn.ReLU())
    :add(nn.GlobalAveragePooling())
  return nn.Sequential()
    :add("features", parts.initialise(features, { conv = he_uniform }))
    :add("classifier", parts.initialise(classifier, { conv = parts.normal(0.01) }))
end
