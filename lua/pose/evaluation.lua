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

---Makes a function from an image's RGB bytes to its results. Given a path, that also draws the people there.
---@param cfg table
---@param model pose.OpenPose
---@param skeleton pose.Skeleton
---@return fun(pixels: torch.Tensor, image_id: integer, path: string?): pose.Result[]
function evaluation.finder(cfg, model, skeleton)
  local settings = input.settings(cfg)
  local function last_stage(images) return table.unpack(model:forward(images)[model.stages]) end
  model:evaluate()
  return function(pixels, image_id, path)
    local people, results = decode.people(settings, skeleton, pixels, last_stage), {}
    for i, person in ipairs(people) do
      results[i] = score.result(skeleton, image_id, torch.tensor(person.joints, "double"), person.score)
    end
    if path then
      sys.makeFolder(sys.parent(path))
      image.save(path, drawing.people(pixels, skeleton, people))
    end
    return results
  end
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

---Scores a network, and writes its results. Each rank looks at a part. Outside training the people are drawn too.
---@param run train.Run
---@param model pose.OpenPose
---@param set pose.Set
function evaluation.network(run, model, set)
  local folder, skeleton = evaluation.outputFolder(run, "results"), input.skeleton(run.options.config)
  skeleton.category = set.skeleton.category
  local find, own = evaluation.finder(run.options.config, model, skeleton), {}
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
