-- --predict: each image's likeliest classes.
local printable = require "sys.printable"
local score = require "classify.score"
local sys = require "sys"
local train = require "train"
local transforms = require "classify.transforms"

local LARGEST_BATCH, USUAL_TOP = 16, 5

---@alias classify.Guess {class: string, index: integer, probability: number} whose index counts from 0

---@param logits torch.Tensor of one image
---@param classes classify.Classes?
---@param count integer
---@return classify.Guess[] # the likeliest first
local function likeliest(logits, classes, count)
  local top, chances, labels = {}, logits:softmax(1):topk(math.min(count, logits:size(1)), 1, true)
  for i, label in ipairs(labels:totable()) do
    top[i] = { class = score.title(classes, label), index = label - 1, probability = chances[i] }
  end
  return top
end

---A row for each image: class, probability, class_2, probability_2 and so on.
---@param count integer guesses
---@return train.Table
local function wide_table(count)
  local columns = {}
  for i = 1, count do
    local suffix = i == 1 and "" or "_" .. i
    columns[2 * i - 1], columns[2 * i] = "class" .. suffix, "probability" .. suffix
  end
  local function rows(record)
    local row = {}
    for i, guess in ipairs(record.top) do row[2 * i - 1], row[2 * i] = guess.class, guess.probability end
    return { row }
  end
  return { columns = columns, rows = rows }
end

---@param log train.Log which would keep every line in memory
---@param record {path: string, top: classify.Guess[]}
local function show(log, record)
  local text = record.path .. "\n"
  for _, guess in ipairs(record.top) do
    text = text .. ("%7.2f%%  %s\n"):format(100 * guess.probability, guess.class)
  end
  log:status(nil)
  sys.append(io.stdout, "the standard output", printable(text))
end

---@param run train.Run
---@param model nn.Module
---@param classes classify.Classes?
---@param outputs integer
return function(run, model, classes, outputs)
  local cfg, flags = run.options.config, run.options.flags
  local inputs, top = train.bulk.inputs(run), math.min(flags.top or USUAL_TOP, outputs)
  local usual = flags.out and train.results.freeStem(run:open() .. "/predictions", ".jsonl") .. ".jsonl"
  if not classes then run.log:notice("The weights name no classes, so these are numbered from 0; see --classes") end
  model:evaluate()
  train.bulk.predict(run, inputs, {
    load = transforms.evaluation(cfg),
    batch = { size = math.min(LARGEST_BATCH, cfg.batch_size) },
    infer = function(images)
      local logits, records = score.forward(model, images, outputs), {}
      for i = 1, logits:size(1) do records[i] = { top = likeliest(logits[i], classes, top) } end
      return records
    end,
    deliver = not flags.results and function(record) show(run.log, record) end or nil,
    table = wide_table(top),
  }, usual)
end
