-- VGG (Simonyan and Zisserman, 2015), with torchvision's key names.
local nn = require "nn"
local parts = require "models.parts"

local vgg = {}

local CHANNELS = { 64, 128, 256, 512, 512 }

---Stages of 3x3 convolutions, with a pooling between each and the next but none after the last.
---@param counts integer[] the convolutions in each stage, of which there are up to five
---@param batch_norm boolean?
---@param scale (fun(channels: integer): integer)?
---@return nn.Sequential # with the channels of its output as `width`
function vgg.features(counts, batch_norm, scale)
  local features, from = nn.Sequential(), 3
  for stage, count in ipairs(counts) do
    if stage > 1 then features:add(nn.SpatialMaxPooling { kernel = 2 }) end
    local to = scale and scale(CHANNELS[stage]) or CHANNELS[stage]
    for _ = 1, count do
      features:add(nn.SpatialConvolution(from, to, { kernel = 3, pad = 1 }))
      if batch_norm then features:add(nn.SpatialBatchNormalization(to)) end
      features:add(nn.ReLU())
      from = to
    end
  end
  features.width = from
  return features
end

---@param given models.Options? also `counts` and `batch_norm`, as for `features`
---@return nn.Sequential
function vgg.classifier(given)
  local opts, scale = parts.options("VGG", given, { counts = { 2, 2, 3, 3, 3 }, batch_norm = false, dropout = 0.5 })
  local features = vgg.features(opts.counts, opts.batch_norm, scale):add(nn.SpatialMaxPooling { kernel = 2 })
  local classifier = nn.Sequential()
    :add(nn.Linear(features.width * 7 * 7, scale(4096))):add(nn.ReLU()):add(nn.Dropout(opts.dropout))
    :add(nn.Linear(scale(4096), scale(4096))):add(nn.ReLU()):add(nn.Dropout(opts.dropout))
    :add(nn.Linear(scale(4096), opts.classes))
  local model = nn.Sequential()
    :add("features", features)
    :add(nn.SpatialAdaptiveAveragePooling(7, 7))
    :add(nn.Flatten())
    :add("classifier", classifier)
  return parts.initialise(model, { conv = parts.heOut, linear = parts.normal(0.01) })
end

return vgg
