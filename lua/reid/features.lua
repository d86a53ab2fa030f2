-- What is done with a network's features: scoring a dataset, and writing them for --predict.
local data = require "data"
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

---@param run train.Run
---@param model reid.Baseline
---@param samples data.List with a column of paths
---@param title string
---@return torch.Tensor features a row for each sample
function features.extract(run, model, samples, title)
  local cfg = run.options.config
  local size = cfg.INPUT.SIZE_TEST
  local batch = math.max(1, math.min(cfg.TEST.IMS_PER_BATCH, BATCH_PIXELS // (size[1] * size[2])))
  local loader = data.Loader {
    samples = samples,
    sampler = data.SequentialSampler { batchSize = batch },
    transform = transforms.evaluation { size = size, mean = cfg.INPUT.PIXEL_MEAN, std = cfg.INPUT.PIXEL_STD },
    workers = cfg.DATALOADER.NUM_WORKERS,
    seed = cfg.seed,
  }
  local rows, done = torch.Tensor(#samples, model.width), 0
  local progress, began = train.Progress(run.log, QUIET_SECONDS), sys.clock()
  model:evaluate()
  for images in loader:batches() do
    local count = images:size(1)
    rows:narrow(1, done + 1, count):copy(model:forward(images))
    done = done + count
    progress:step(("%s %d/%d"):format(title, done, #samples), count, sys.clock() - began, (#samples - done) // batch)
    began = sys.clock()
  end
  loader:close()
  return rows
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
  local scores = score(query, gallery, set.query, set.gallery, { normalize = test.FEAT_NORM, rerank = rerank })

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
---@param model reid.Baseline
---@param path string an image or a folder
function features.predict(run, model, path)
  if not lfs.attributes(path) then mistake.raise("there is no image or folder %s", path) end
  local paths = sys.isFolder(path) and find_images(path, {}, {}) or { path }
  if #paths == 0 then mistake.raise("there are no images in %s", path) end
  local rows = features.extract(run, model, data.List { path = paths }, "Image")
  if run.options.config.TEST.FEAT_NORM then rows:div(rows:norm(2, 2):clamp(1e-12, math.huge):view(#paths, 1)) end

  local folder = run:open()
  local stem, copy = folder .. "/features", 1
  while sys.isFile(stem .. ".safetensors") or sys.isFile(stem .. ".json") do
    copy = copy + 1
    stem = ("%s/features-%d"):format(folder, copy)
  end
  torch.save(stem .. ".safetensors", { features = rows })
  sys.replace(stem .. ".json", json.encode { paths = paths } .. "\n")
  run.log:info("Wrote %d x %d features to %s.safetensors, and their paths to %s.json", #paths, model.width, stem, stem)
end

return features
