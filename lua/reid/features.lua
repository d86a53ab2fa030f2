-- What is done with a network's features: scoring a dataset, and writing them for --predict.
local data = require "data"
local dist = require "dist"
local image = require "image"
local json = require "sys.json"
local lfs = require "lfs"
local mistake = require "nnlua.mistake"
local score = require "reid.score"
local sys = require "sys"
local torch = require "torch"
local train = require "train"
local transforms = require "reid.transforms"

local features = {}

-- An image's feature does not depend on the rest of its batch, and on a CPU a larger batch only costs memory.
local BATCH_PIXELS = 16 * 256 * 128
local QUIET_SECONDS = 5

---Each rank takes a part of the samples.
---@param run train.Run
---@param model reid.Baseline
---@param samples data.List with a column of paths
---@param title string
---@return torch.Tensor features a row for each sample; none on any rank but the first
function features.extract(run, model, samples, title)
  local cfg = run.options.config
  local size, ranks = cfg.INPUT.SIZE_TEST, dist.world:size()
  local batch = math.max(1, math.min(cfg.TEST.IMS_PER_BATCH, BATCH_PIXELS // (size[1] * size[2])))
  local loader = data.Loader {
    samples = samples,
    sampler = data.SequentialSampler { batchSize = batch, rank = dist.world:rank(), ranks = ranks },
    transform = transforms.evaluation { size = size, mean = cfg.INPUT.PIXEL_MEAN, std = cfg.INPUT.PIXEL_STD },
    workers = cfg.DATALOADER.NUM_WORKERS,
    seed = cfg.seed,
  }
  local rows, done = torch.Tensor(math.min(#samples, #loader * batch), model.width), 0
  local progress, began = train.Progress(run.log, QUIET_SECONDS), sys.clock()
  model:evaluate()
  for images in loader:batches() do
    local count = images:size(1)
    rows:narrow(1, done + 1, count):copy(model:forward(images))
    done = done + count
    local place = ("%s %d/%d"):format(title, math.min(#samples, done * ranks), #samples)
    progress:step(place, count * ranks, sys.clock() - began, (rows:size(1) - done) // batch)
    began = sys.clock()
  end
  loader:close()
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
  local gallery = features.extract(run, model, set.gallery, "Gallery")
  local rerank = test.RE_RANKING and not epoch
  if rerank then run.log:info("Re-ranking %d images", #set.query + #set.gallery) end
  local scores = dist.world:onFirst(function()
    return score(query, gallery, set.query, set.gallery, { normalize = test.FEAT_NORM, rerank = rerank })
  end)

  run.log:info("Validation Results%s", epoch and " - Epoch: " .. epoch or "")
  run.log:info("mAP: %.1f%%", scores.mAP)
  for _, rank in ipairs { 1, 5, 10 } do run.log:info("CMC curve, Rank-%-3d:%.1f%%", rank, scores["rank" .. rank]) end
  run:recordScores({ mAP = scores.mAP, rank1 = scores.rank1, rank5 = scores.rank5, rank10 = scores.rank10 }, "mAP")
end

---Adds the images in a folder and the folders within it, in sorted order.
---@param folder string
---@param paths string[]
---@param visited table<string, true> so that links cannot lead in a circle
---@return string[] paths
local function find_images(folder, paths, visited)
  local identity = lfs.attributes(folder, "dev") .. ":" .. lfs.attributes(folder, "ino")
  if visited[identity] then return paths end
  visited[identity] = true
  for _, name in ipairs(sys.list(folder)) do
    local path = folder:gsub("/+$", "") .. "/" .. name
    if sys.isFolder(path) then
      find_images(path, paths, visited)
    elseif image.isImageName(name) then
      paths[#paths + 1] = path
    end
  end
  return paths
end

---Writes features.safetensors, with a row for each image, and features.json, with each row's path.
---@param run train.Run
---@param rows torch.Tensor
---@param paths string[]
local function write_features(run, rows, paths)
  if run.options.config.TEST.FEAT_NORM then rows:div(rows:norm(2, 2):clamp(1e-12, math.huge)) end
  local stem, copy = run.path .. "/features", 1
  while sys.isFile(stem .. ".safetensors") or sys.isFile(stem .. ".json") do
    copy = copy + 1
    stem = ("%s/features-%d"):format(run.path, copy)
  end
  torch.save(stem .. ".safetensors", { features = rows })
  sys.replace(stem .. ".json", json.encode { paths = paths } .. "\n")
  run.log:info("Wrote %d x %d features to %s.safetensors, and their paths to %s.json", #paths, rows:size(2), stem, stem)
end

---@param run train.Run
---@param model reid.Baseline
---@param path string an image or a folder
function features.predict(run, model, path)
  if not lfs.attributes(path) then mistake.raise("there is no image or folder %s", path) end
  local paths = sys.isFolder(path) and find_images(path, {}, {}) or { path }
  if #paths == 0 then mistake.raise("there are no images in %s", path) end
  dist.world:agree("the images", { count = #paths })
  local rows = features.extract(run, model, data.List { path = paths }, "Image")
  run:open()
  dist.world:onFirst(function() write_features(run, rows, paths) end)
end

return features
