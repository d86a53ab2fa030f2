-- A network's features of images, and a dataset's score by them.
local dist = require "dist"
local pictures = require "reid.pictures"
local score = require "reid.score"
local torch = require "torch"
local transforms = require "reid.transforms"

local features = {}

-- An image's feature does not depend on the rest of its batch, and on a CPU a larger batch only costs memory.
local BATCH_PIXELS = 16 * 256 * 128

---@param cfg table
---@return fun(sample: {path: string}): torch.Tensor transform
---@return {size: integer, shape: integer[]} batch
local function prepare(cfg)
  local size = cfg.INPUT.SIZE_TEST
  local count = math.max(1, math.min(cfg.TEST.IMS_PER_BATCH, BATCH_PIXELS // (size[1] * size[2])))
  local transform = transforms.evaluation { size = size, mean = cfg.INPUT.PIXEL_MEAN, std = cfg.INPUT.PIXEL_STD }
  return transform, { size = count, shape = { 3, size[1], size[2] } }
end

---Each rank takes a part of the samples.
---@param run train.Run
---@param model reid.Baseline
---@param samples data.List with a column of paths
---@param title string
---@return torch.Tensor features a row for each sample; none on any rank but the first
function features.extract(run, model, samples, title)
  local transform, plan = prepare(run.options.config)
  local batch, ranks = plan.size, dist.world:size()
  local rows, done = torch.Tensor(0, model.width), 0
  model:evaluate()
  for place, images in run:infer { samples = samples, transform = transform, batchSize = batch, title = title } do
    if place.number == 1 then rows = torch.Tensor(math.min(#samples, place.length * batch), model.width) end
    rows:narrow(1, done + 1, images:size(1)):copy(model:forward(images))
    done = done + images:size(1)
  end
  if ranks == 1 then return rows end
  local parts = dist.patiently(dist.world.gather, dist.world, rows:narrow(1, 1, done))
  return parts and torch.cat(parts, 1) or torch.Tensor()
end

---Scores the queries against the gallery, and logs and records the result.
---@param run train.Run
---@param model reid.Baseline
---@param set reid.Dataset
---@param epoch integer? nil outside training, which is the only time that re-ranking is used
function features.evaluate(run, model, set, epoch)
  local test = run.options.config.TEST
  local query = features.extract(run, model, set.query, "Query")
  local gallery = set.gallery == set.query and query or features.extract(run, model, set.gallery, "Gallery")
  local rerank = test.RE_RANKING and not epoch
  if rerank then run.log:info("Re-ranking %d images", #set.query + #set.gallery) end
  local ranking = { normalize = test.FEAT_NORM, rerank = rerank }
  local scores = dist.world:onFirst(score, query, gallery, set.query, set.gallery, ranking)
  run:show(function() return pictures.results(set, query, gallery, scores, ranking) end)

  run.log:info("Validation Results%s", epoch and " - Epoch: " .. epoch or "")
  run.log:info("mAP: %.1f%%", scores.mAP)
  for _, rank in ipairs { 1, 5, 10 } do run.log:info("CMC curve, Rank-%-3d:%.1f%%", rank, scores["rank" .. rank]) end
  run:recordScores({ mAP = scores.mAP, rank1 = scores.rank1, rank5 = scores.rank5, rank10 = scores.rank10 }, "mAP")
end

---Scales each row to length 1.
---@param rows torch.Tensor
---@return torch.Tensor
function features.normalized(rows) return torch.div(rows, rows:norm(2, 2):clamp(1e-12, math.huge)) end

---A job for `train.bulk`, whose records each have a `feature`.
---@param run train.Run
---@param model reid.Baseline
---@param normalize boolean whether to scale them to unit length
---@return train.Job
function features.job(run, model, normalize)
  local transform, batch = prepare(run.options.config)
  local function infer(images)
    local rows, records = model:evaluate():forward(images), {}
    if normalize then rows = features.normalized(rows) end
    for i = 1, rows:size(1) do records[i] = { feature = rows[i] } end
    return records
  end
  return { load = function(path) return transform { path = path } end, batch = batch, infer = infer }
end

return features
