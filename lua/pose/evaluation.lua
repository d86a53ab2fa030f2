-- Finding people with a trained network to score them, and scoring anyone's results.
local dataset = require "pose.dataset"
local decode = require "pose.decode"
local dist = require "dist"
local drawing = require "pose.drawing"
local image = require "image"
local input = require "pose.input"
local mistake = require "nnlua.mistake"
local pictures = require "pose.pictures"
local score = require "pose.score"
local sys = require "sys"
local torch = require "torch"

local evaluation = {}

---@class pose.Search
---@field samples data.List
---@field load fun(sample: table): torch.Tensor gives its RGB bytes, in a loader's worker
---@field drawing (fun(sample: table): string)? the file to draw its people in

---COCO's results for every image, on every rank. Each rank looks at a part.
---@param run train.Run
---@param model pose.OpenPose
---@param search pose.Search
---@param skeleton pose.Skeleton
---@return table[]
local function find_people(run, model, search, skeleton)
  local settings, results = input.settings(run.options.config), {}
  local function last_stage(images) return table.unpack(model:forward(images)[model.stages]) end
  model:evaluate()
  local pass = { samples = search.samples, transform = search.load, batchSize = 1, title = "Image" }
  for place, pixels in run:infer(pass) do
    local sample, people = search.samples[place.first], decode.people(settings, skeleton, pixels[1], last_stage)
    for _, person in ipairs(people) do
      local result = score.result(skeleton, sample.id, torch.DoubleTensor(person.joints), person.score)
      results[#results + 1], result.file_name = result, sample.file_name
    end
    if search.drawing then
      sys.makeFolder(sys.parent(search.drawing(sample)))
      image.save(search.drawing(sample), drawing.people(pixels[1], skeleton, people))
    end
  end
  return score.gather(results)
end

---@param path string
---@param results table[]
local function write(path, results)
  dist.world:onFirst(function()
    sys.makeFolder(sys.parent(path))
    score.write(path, results)
  end)
end

---@param run train.Run
---@param name string
---@return string
function evaluation.outputFolder(run, name)
  local named, own = run.options.config.output_img_path:gsub("(.)/+$", "%1"), run.path or run:open()
  return not run.options.training and named ~= "" and named or own .. "/" .. name
end

---@param run train.Run
---@param scores table<string, number>
local function record(run, scores)
  run.log:info("result: %s", (score.summary(scores):gsub("\n", "\n        ")))
  run:recordScores(scores, "ap")
end

---Scores a network, and writes its results. Outside training the people are drawn too.
---@param run train.Run
---@param model pose.OpenPose
---@param set pose.Set
function evaluation.network(run, model, set)
  local folder, skeleton = evaluation.outputFolder(run, "results"), input.skeleton(run.options.config)
  local function by_id(sample) return ("%s/%s.png"):format(folder, sample.id) end
  skeleton.category = set.skeleton.category
  local search = { samples = set.samples, load = dataset.image, drawing = not run.options.training and by_id or nil }
  local results = find_people(run, model, search, skeleton)
  write(folder .. "/eval_result.json", results)
  run.log:info("Wrote %d people to %s/eval_result.json", #results, folder)
  run:show(function() return pictures.results(set, skeleton, results) end)
  record(run, dist.world:onFirst(score.evaluate, set, results))
end

---Scores a results file.
---@param run train.Run
---@param path string
function evaluation.file(run, path)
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
