-- For `nnlua.load`: the feature of one image.
local features = require "reid.features"
local network = require "reid.network"
local transforms = require "reid.transforms"

---@param run train.Run
---@return nn.Module, train.Answer
return function(run)
  local model, cfg = network.trained(run), run.options.config
  local input = cfg.INPUT
  local prepare = transforms.fromPixels { size = input.SIZE_TEST, mean = input.PIXEL_MEAN, std = input.PIXEL_STD }
  return model, function(pixels)
    local row = model:forward(prepare(pixels):unsqueeze(1))
    return (cfg.TEST.FEAT_NORM and features.normalized(row) or row)[1]
  end
end
