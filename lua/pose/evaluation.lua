-- Scoring a network, or anyone's results, as COCO does, and recording the result in the run folder.
local data = require "data"
local dataset = require "pose.dataset"
local detect = require "pose.detect"
local dist = require "dist"
local input = require "pose.input"
local pictures = require "pose.pictures"
local score = require "pose.score"

local evaluation = {}

---@param run train.Run
---@param scores table<string, number>
local function record(run, scores)
  run.log:info("result: %s", (score.summary(scores):gsub("\n", "\n        ")))
  run:recordScores(scores, "ap")
end

---Scores a network, and writes its results. Each rank looks at a part. Outside training the people are drawn too.
---@param run train.Run
---@param model pose.OpenPose
---@param set pose.Set
function evaluation.network(run, model, set)
  local folder, skeleton = detect.outputFolder(run, "results"), input.skeleton(run.options.config)
  skeleton.category = set.skeleton.category
  local find, own = detect.finder(run.options.config, model, skeleton), {}
  local pass = { samples = set.samples, transform = dataset.image, batchSize = 1, title = "Image" }
  for place, pixels in run:infer(pass) do
    local id = set.samples[place.first].id
    local found = find(pixels[1], id, not run.options.training and ("%s/%s.png"):format(folder, id) or nil)
    table.move(found, 1, #found, #own + 1, own)
  end
  local results = score.gather(own)
  set = setmetatable({ samples = data.without(set.samples, pass.skipped) }, { __index = set })
  dist.world:onFirst(score.write, folder .. "/eval_result.json", results)
  run.log:info("Wrote %d people to %s/eval_result.json", #results, folder)
  run:show(function() return pictures.results(set, skeleton, results) end)
  local scores = dist.world:onFirst(score.evaluate, set, results)
  scores.left_out = pass.skipped[1] and #pass.skipped
  record(run, scores)
end

---Scores a results file.
---@param run train.Run
---@param path string
function evaluation.given(run, path)
  local scores = dist.world:onFirst(score.files, path, input.truths(run.options.config))
  run:open()
  record(run, scores)
end

return evaluation
