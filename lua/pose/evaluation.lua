-- Finding people with a trained network, to score them or for --predict; and scoring anyone's results.
local data = require "data"
local dataset = require "pose.dataset"
local decode = require "pose.decode"
local dist = require "dist"
local drawing = require "pose.drawing"
local image = require "image"
local input = require "pose.input"
local mistake = require "nnlua.mistake"
local score = require "pose.score"
local sys = require "sys"
local torch = require "torch"
local train = require "train"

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
local function output_folder(run, name)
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
  local folder, skeleton = output_folder(run, "results"), input.skeleton(run.options.config)
  local function by_id(sample) return ("%s/%s.png"):format(folder, sample.id) end
  skeleton.category = set.skeleton.category
  local search = { samples = set.samples, load = dataset.image, drawing = not run.options.training and by_id or nil }
  local results = find_people(run, model, search, skeleton)
  write(folder .. "/eval_result.json", results)
  run.log:info("Wrote %d people to %s/eval_result.json", #results, folder)
  record(run, dist.world:onFirst(score.evaluate, set, results))
end

---Images that are all named by different numbers, as COCO's are, have those as their ids. Others count from 1.
---@param paths string[]
---@return integer[]
local function ids_of(paths)
  local numbers, places, seen, are_numbered = {}, {}, {}, true
  for i, path in ipairs(paths) do
    numbers[i], places[i] = math.tointeger(tonumber(path:match("%f[^/_\0](%d+)%.%w+$") or "")) or 0, i
    are_numbered = are_numbered and numbers[i] > 0 and numbers[i] < 2 ^ 53 and not seen[numbers[i]]
    seen[numbers[i]] = true
  end
  return are_numbered and numbers or places
end

---Writes the people in each image as COCO's results, and draws them.
---@param run train.Run
---@param model pose.OpenPose
---@param source string an image or a folder
function evaluation.predict(run, model, source)
  local paths, folder = train.images.find(source), output_folder(run, "poses")
  local names, results_path = train.images.outputNames(source, paths), folder .. "/results.json"
  local function by_name(sample) return ("%s/%s.pose.png"):format(folder, sample.name) end
  local results = find_people(run, model, {
    samples = data.List { id = ids_of(paths), file_name = paths, name = names },
    load = function(sample) return image.load(sample.file_name, 3, "byte") end,
    drawing = by_name,
  }, input.skeleton(run.options.config))
  write(results_path, results)
  run.log:info("Found %d people in %d image%s; wrote %s, and drawings beside it", #results, #paths,
    #paths == 1 and "" or "s", results_path)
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
