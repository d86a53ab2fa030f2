-- For `nnlua.load`: a row for each person in one image, of keypoints and then a score.
local detect = require "pose.detect"
local input = require "pose.input"
local network = require "pose.network"
local torch = require "torch"

---@param run train.Run
---@return nn.Module, train.Answer
return function(run)
  local model, skeleton = network.trained(run), input.skeleton(run.options.config)
  local find = detect.finder(run.options.config, model, skeleton)
  return model, function(pixels)
    local rows = {}
    for i, person in ipairs(find(pixels, 0)) do
      rows[i] = person.keypoints
      table.insert(rows[i], person.score)
    end
    return #rows > 0 and torch.FloatTensor(rows) or torch.FloatTensor(0, 3 * #skeleton.keypoints + 1)
  end
end
