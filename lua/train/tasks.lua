-- For each recipe, what `train.Predictor` needs: the network in a weights file, and one image's answer as --predict
-- would give it. A recipe's modules are loaded only when it is used.
local torch = require "torch"

---@alias train.Answer fun(pixels: torch.Tensor): torch.Tensor of 3xHxW bytes of RGB

---@class train.Task
---@field settings string the module that describes the recipe
---@field open fun(run: train.Run): nn.Module, train.Answer, string[]? the network, its use, its outputs' names

local function classifier(run)
  local model, outputs = require("classify.network").trained(run)
  local prepare, score = require("classify.transforms").fromPixels(run.options.config), require "classify.score"
  local known, names = require("classify.input").knownClasses(run, outputs) or {}, {}
  for i = 1, outputs do names[i] = (known.titles or known)[i] or ("class %d"):format(i - 1) end
  return model, function(pixels) return score.forward(model, prepare(pixels):unsqueeze(1), 1)[1]:softmax(1) end, names
end

local function feature_extractor(run)
  local model, cfg = require("reid.network").trained(run), run.options.config
  local input = { size = cfg.INPUT.SIZE_TEST, mean = cfg.INPUT.PIXEL_MEAN, std = cfg.INPUT.PIXEL_STD }
  local prepare, features = require("reid.transforms").fromPixels(input), require "reid.features"
  return model, function(pixels)
    local row = model:forward(prepare(pixels):unsqueeze(1))
    return (cfg.TEST.FEAT_NORM and features.normalized(row) or row)[1]
  end
end

local function edge_detector(run)
  local model, detect = require("edges.network").trained(run), require "edges.detect"
  return model, function(pixels) return table.remove(detect.maps(model, run.options.config, pixels)) end
end

local function pose_estimator(run)
  local model, input = require("pose.network").trained(run), require "pose.input"
  local skeleton = input.skeleton(run.options.config)
  local find = require("pose.evaluation").finder(run.options.config, model, skeleton)
  return model, function(pixels)
    local rows = {}
    for i, person in ipairs(find(pixels, 0)) do
      rows[i] = person.keypoints
      table.insert(rows[i], person.score)
    end
    return #rows > 0 and torch.FloatTensor(rows) or torch.FloatTensor(0, 3 * #skeleton.keypoints + 1)
  end
end

---@type table<string, train.Task>
return {
  classify = { settings = "classify.settings", open = classifier },
  reid_center = { settings = "reid.settings", open = feature_extractor },
  rcf_edges = { settings = "edges.settings", open = edge_detector },
  openpose = { settings = "pose.settings", open = pose_estimator },
}
