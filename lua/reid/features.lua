-- A network's features of images.
local data = require "data"
local dist = require "dist"
local torch = require "torch"
local transforms = require "reid.transforms"

local features = {}

-- An image's feature does not depend on the rest of its batch, and on a CPU a larger batch only costs memory.
local BATCH_PIXELS = 16 * 256 * 128

---@param cfg table
---@return fun(sample: {path: string}): torch.Tensor transform
---@return {size: integer} batch
local function prepare(cfg)
  local size = cfg.INPUT.SIZE_TEST
  local count = math.max(1, math.min(cfg.TEST.IMS_PER_BATCH, BATCH_PIXELS // (size[1] * size[2])))
  local preprocessing = { size = size, mean = cfg.INPUT.PIXEL_MEAN, std = cfg.INPUT.PIXEL_STD, exif = cfg.exif }
  return transforms.evaluation(preprocessing), { size = count }
end

---Each rank takes a part of the samples.
---@param run train.Run
---@param model reid.Baseline
---@param samples data.List with a column of paths
---@param title string
---@return torch.Tensor features a row for each sample; none on any rank but the first
---@return data.List samples without those that --skip-bad-images left out
function features.extract(run, model, samples, title)
  local transform, plan = prepare(run.options.config)
  local pass = { samples = samples, transform = transform, batchSize = plan.size, title = title }
  local rows, done = torch.Tensor(0, model.width), 0
  model:evaluate()
  for place, images in run:infer(pass) do
    if done == 0 then rows = torch.Tensor(math.min(#samples, place.length * plan.size), model.width) end
    rows:narrow(1, done + 1, images:size(1)):copy(model:forward(images))
    done = done + images:size(1)
  end
  rows, samples = rows:narrow(1, 1, done), data.without(samples, pass.skipped)
  if dist.world:size() == 1 then return rows, samples end
  local parts = dist.patiently(dist.world.gather, dist.world, rows)
  return parts and torch.cat(parts, 1) or torch.Tensor(), samples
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
