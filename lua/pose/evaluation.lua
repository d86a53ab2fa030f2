-- Scoring a network, or anyone's results, as COCO does, and recording the result in the run folder.
local dataset = require "pose.dataset"
local detect = require "pose.detect"
local dist = require "dist"
local input = require "pose.input"
local mistake = require "nnlua.mistake"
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
  for place, pixels in run:infer { samples = set.samples, transform = dataset.image, batchSize = 1, title = "Image" } do
    local id = set.samples[place.first].id
    local found = find(pixels[1], id, not run.options.training and ("%s/%s.png"):format(folder, id) or nil)
    table.move(found, 1, #found, #own + 1, own)
  end
  local results = score.gather(own)
  dist.world:onFirst(score.write, folder .. "/eval_result.json", results)
  run.log:info("Wrote %d people to %s/eval_result.json", #results, folder)
  run:show(function() return pictures.results(set, skeleton, results) end)
  record(run, dist.world:onFirst(score.evaluate, set, results))
end

---Scores a results file.
---@param run train.Run
---@param path string
function evaluation.given(run, path)
  local cfg = run.options.config
  local annotations = cfg.ann
  if annotations == "" then
    local files, reason = input.files(cfg, cfg.split)
    annotations = files and files.annotations or mistake.raise("--score needs --ann FILE: %s", reason)
  end
  local scores = dist.world:onFirst(score.files, path, annotations)
  run:open()
  record(run, scores)
end

return evaluation
