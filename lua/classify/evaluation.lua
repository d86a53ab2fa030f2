-- Scoring a network: loss and precision over a set of images, each of which one rank sees once.
local dist = require "dist"
local nested = require "nn.nested"
local nn = require "nn"
local pictures = require "classify.pictures"
local samples = require "classify.samples"
local score = require "classify.score"
local sys = require "sys"
local torch = require "torch"
local train = require "train"
local transforms = require "classify.transforms"

local evaluation = {}

---@class classify.Tally sums over all ranks
---@field loss number
---@field images torch.Tensor for each class
---@field top1 torch.Tensor
---@field top5 torch.Tensor
---@field verdicts classify.Verdicts

---@param run train.Run
---@param model nn.Module
---@param set classify.Samples
---@param classes integer
---@return classify.Tally
local function count_hits(run, model, set, classes)
  local cfg, criterion, meters, seconds = run.options.config, nn.CrossEntropyCriterion(), score.meters(), train.Meter()
  local sums, loss_sum, began = torch.DoubleTensor(3, classes), 0.0, sys.clock()
  local verdicts = pictures.verdicts(#set.rows)
  local pass = { samples = set.rows, files = samples.files(set), batchSize = cfg.batch_size }
  pass.transform = samples.transform(set, transforms.evaluation(cfg))
  model:evaluate()
  for place, images, labels in run:infer(pass) do
    local logits, count = score.forward(model, images, classes), images:size(1)
    local loss, top1, top5 = criterion:forward(logits, labels), score.hits(logits, labels)
    for row, values in ipairs { torch.fullLike(top1, 1), top1, top5 } do sums[row]:indexAdd(1, labels, values) end
    pictures.judge(verdicts, place.numbers, logits)
    loss_sum = loss_sum + loss * count
    meters:add({ loss = loss, accuracy = top1:mean(), accuracy5 = top5:mean() }, count)
    seconds:add(sys.clock() - began)
    began = sys.clock()
    if (place.number - 1) % cfg.print_freq == 0 then
      run.log:info("Test: [%d/%d]\tTime %.3f (%.3f)\t%s", place.number - 1, place.length, seconds.latest, seconds.mean,
        score.summary(meters))
    end
  end
  loss_sum = dist.patiently(dist.world.allreduce, dist.world, loss_sum)
  dist.world:allreduce(sums)
  dist.world:allreduce(verdicts)
  return { loss = loss_sum, images = sums[1], top1 = sums[2], top5 = sums[3], verdicts = verdicts }
end

---Scores a model and logs the original's closing line.
---@param run train.Run
---@param model nn.Module
---@param set classify.Samples
---@param classes integer
---@param title string? what was scored, if not the model's own weights
---@return table<string, any> scores
---@return classify.Tally
local function measure(run, model, set, classes, title)
  local tally = count_hits(run, model, set, classes)
  local count = tally.images:sum()
  local scores = { top1 = 100 * tally.top1:sum() / count, top5 = 100 * tally.top5:sum() / count }
  scores.val_loss, scores.left_out = tally.loss / count, count < #set.rows and math.tointeger(#set.rows - count) or nil
  -- On a few dozen images many epochs tie on top1, and the first of them is not the best.
  if run.options.config.finetune then scores.likelihood = 100 * math.exp(-scores.val_loss) end
  run.log:info(" * %sPrec@1 %.3f Prec@5 %.3f", title or "", scores.top1, scores.top5)
  return scores, tally
end

---Scores the model after an epoch, and its moving average if there is one. The better is a candidate for the best.
---@param run train.Run
---@param model nn.Module
---@param set classify.Samples
---@param average optim.Average?
local function score_epoch(run, model, set, average)
  local scores, tally = measure(run, model, set, #run.classes)
  local key = scores.likelihood and "likelihood" or "top1"
  run:show(function() return pictures.results(run.options.config, set, run.classes, tally.verdicts) end)
  if not average then return run:recordScores(scores, key) end
  local weights = average:weights()
  for _, name in ipairs(nested.keys(weights)) do dist.world:broadcast(weights[name]) end -- statistics differ by rank
  average:swap()
  local averaged = measure(run, model, set, #run.classes, "EMA ")
  average:swap()
  scores.ema_top1, scores.ema_top5 = averaged.top1, averaged.top5
  scores["ema_" .. key] = averaged[key]
  local is_better = averaged[key] >= scores[key]
  run:recordScores(scores, is_better and "ema_" .. key or key, is_better and weights or nil)
end

---Scores the model for --evaluate, and each class that has images.
---@param run train.Run
---@param model nn.Module
---@param set classify.Samples
---@param classes classify.Classes
local function score_each_class(run, model, set, classes)
  run:open()
  local scores, tally = measure(run, model, set, #classes)
  run:show(function() return pictures.results(run.options.config, set, classes, tally.verdicts) end)
  scores.per_class = {}
  run.log:info("Per-class accuracy:\n   top-1    top-5   images  class")
  for label, name in ipairs(classes) do
    local count = tally.images[label]
    if count > 0 then
      local top1, top5 = 100 * tally.top1[label] / count, 100 * tally.top5[label] / count
      run.log:info("%8.3f %8.3f %8d  %s", top1, top5, count, score.title(classes, label))
      table.insert(scores.per_class, { class = name, images = math.tointeger(count), top1 = top1, top5 = top5 })
    end
  end
  run:recordScores(scores, "top1")
end

---Scores a network, and logs and records the result.
---@param run train.Run
---@param model nn.Module
---@param set classify.Samples
---@param classes classify.Classes? outside training
function evaluation.network(run, model, set, classes)
  if classes then return score_each_class(run, model, set, classes) end
  score_epoch(run, model, set, run.parts.ema)
end

return evaluation
