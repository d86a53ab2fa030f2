-- AlexNet in its one-tower form (Krizhevsky, 2014), with torchvision's key names.
local nn = require "nn"
local parts = require "models.parts"

local function pool() return nn.SpatialMaxPooling { kernel = 3, stride = 2 } end

---@param given models.Options?
---@return nn.Sequential
return function(given)
  local opts, scale = parts.options("AlexNet", given, { dropout = 0.5 })
  local features = nn.Sequential()
    :add(nn.SpatialConvolution(3, scale(64), { kernel = 11, stride = 4, pad = 2 })):add(nn.ReLU()):add(pool())
    :add(nn.SpatialConvolution(scale(64), scale(192), { kernel = 5, pad = 2 })):add(nn.ReLU()):add(pool())
    :add(nn.SpatialConvolution(scale(192), scale(384), { kernel = 3, pad = 1 })):add(nn.ReLU())
    :add(nn.SpatialConvolution(scale(384), scale(256), { kernel = 3, pad = 1 })):add(nn.ReLU())
    :add(nn.SpatialConvolution(scale(256), scale(256), { kernel = 3, pad = 1 })):add(nn.ReLU()):add(pool())
  local classifier = nn.Sequential()
    :add(nn.Dropout(opts.dropout)):add(nn.Linear(scale(256) * 6 * 6, scale(4096))):add(nn.ReLU())
    :add(nn.Dropout(opts.dropout)):add(nn.Linear(scale(4096), scale(4096))):add(nn.ReLU())
    :add(nn.Linear(scale(4096), opts.classes))
  return nn.Sequential()
    :add("features", features)
    :add(nn.SpatialAdaptiveAveragePooling(6, 6))
    :add(nn.Flatten())
    :add("classifier", classifier)
end
