-- For `nnlua.load`: the fused map of one image.
local detect = require "edges.detect"
local network = require "edges.network"

---@param run train.Run
---@return nn.Module, train.Answer
return function(run)
  local model = network.trained(run)
  return model, function(pixels) return table.remove(detect.maps(model, run.options.config, pixels)) end
end
