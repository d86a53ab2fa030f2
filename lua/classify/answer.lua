-- For `nnlua.load`: the probability of each class in one image.
local input = require "classify.input"
local network = require "classify.network"
local score = require "classify.score"
local transforms = require "classify.transforms"

---@param run train.Run
---@return nn.Module, train.Answer
---@return string[] names of the outputs
return function(run)
  local model, outputs = network.trained(run)
  local prepare, classes, names = transforms.fromPixels(run.options.config), input.knownClasses(run, outputs), {}
  for label = 1, outputs do names[label] = score.title(classes, label) end
  return model, function(pixels) return score.forward(model, prepare(pixels):unsqueeze(1), 1)[1]:softmax(1) end, names
end
