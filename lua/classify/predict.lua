-- --predict: each image's five likeliest classes.
local dist = require "dist"
local json = require "sys.json"
local samples = require "classify.samples"
local score = require "classify.score"
local sys = require "sys"
local train = require "train"
local transforms = require "classify.transforms"

local LARGEST_BATCH = 32

---@alias classify.Prediction {path: string, top: {class: string, index: integer, probability: number}[]}

---@param logits torch.Tensor of one image
---@param names string[]
---@return table[]
local function likeliest(logits, names)
  local top, chances, labels = {}, logits:softmax(1):topk(math.min(5, logits:size(1)), 1, true)
  for i, label in ipairs(labels:totable()) do
    top[i] = { class = names[label] or ("class %d"):format(label - 1), index = label - 1, probability = chances[i] }
  end
  return top
end

---Opens predictions.jsonl in the run folder, or a numbered one beside it, if --out was given.
---@param run train.Run
---@return file*? file on the first rank
---@return string? path
local function open_record(run)
  local folder = run.options.flags.out and run:open()
  if not (folder and run.folder) then return nil end
  local path, copy = folder .. "/predictions.jsonl", 1
  while sys.isFile(path) do
    copy = copy + 1
    path = ("%s/predictions-%d.jsonl"):format(folder, copy)
  end
  run.log:info("Writing the predictions to %s", path)
  return sys.open(path, "wb"), path
end

---@param run train.Run
---@param model nn.Module
---@param classes classify.Classes?
return function(run, model, classes)
  local set = samples.gather(function(add)
    train.images.each(run.options.flags.predict, function(prefix, name) add(prefix, name, 0) end)
  end)
  if not classes then run.log:notice("The weights name no classes, so these are numbered from 0; see --classes") end
  local names = classes and (classes.titles or classes) or {}
  local file <close>, path = open_record(run)

  ---@param prediction classify.Prediction
  local function report(prediction)
    local text = prediction.path .. "\n"
    for _, guess in ipairs(prediction.top) do
      text = text .. ("%7.2f%%  %s\n"):format(100 * guess.probability, guess.class)
    end
    sys.append(io.stdout, "the standard output", text) -- the log would keep every line in memory
    if file and path then sys.append(file, path, json.encode(prediction) .. "\n") end
  end

  -- The first rank has the first images, and reports them as it goes.
  local held, transform = {}, samples.transform(set, transforms.evaluation(run.options.config))
  local deliver = dist.world:rank() == 0 and report or function(prediction) held[#held + 1] = prediction end
  model:evaluate()
  local batch = math.min(LARGEST_BATCH, run.options.config.batch_size)
  for place, images in run:infer { samples = set.rows, transform = transform, batchSize = batch } do
    local logits = score.forward(model, images, math.max(1, #names))
    for i = 1, logits:size(1) do
      deliver { path = samples.path(set, set.rows[place.first + i - 1]), top = likeliest(logits[i], names) }
    end
  end
  for _, predictions in ipairs(dist.patiently(dist.world.gather, dist.world, held) or {}) do
    for _, prediction in ipairs(predictions) do report(prediction) end
  end
end
