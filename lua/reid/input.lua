-- A run's data: the images that it scores, and its training batches, real or random.
local data = require "data"
local datasets = require "reid.datasets"
local dist = require "dist"
local finetune = require "reid.finetune"
local folders = require "reid.datasets.folders"
local loss = require "reid.loss"
local mistake = require "nnlua.mistake"
local people = require "reid.people"
local sys = require "sys"
local torch = require "torch"
local train = require "train"
local transforms = require "reid.transforms"

local input = {}

local MARKET = { identities = 751, images = 12936, images_drawn = 11712 } -- the last by the identity sampler, about

---The dataset's name is worked out from its folder, unless it was given.
---@param run train.Run
---@return string name
---@return string folder
local function find_dataset(run)
  local options, settings = run.options, run.options.config.DATASETS
  if options.demo then
    settings.NAMES, settings.ROOT_DIR = "market1501", run:demoFolder(require("reid.demo").write)
  end
  if not sys.isFolder(settings.ROOT_DIR) then
    mistake.raise("there is no folder %s; name the dataset's folder with --data DIR", settings.ROOT_DIR)
  end
  if not (options.given["DATASETS.NAMES"] or options.checkpoint and not options.given["DATASETS.ROOT_DIR"]) then
    local is_own = #folders.datasets(settings.ROOT_DIR) == 0
    settings.NAMES = datasets.detect(settings.ROOT_DIR) or is_own and people.NAME or settings.NAMES
  end
  return settings.NAMES, settings.ROOT_DIR
end

---The dataset, whose queries and gallery are scored.
---@param run train.Run
---@return reid.Dataset
function input.scored(run)
  local name, folder = find_dataset(run)
  if name == people.NAME then return people.load(run) end
  local set = datasets.load(name, folder, run.bad_files.report)
  run.log:info("Dataset %s in %s", set.name, set.folder)
  for _, line in ipairs(datasets.describe(set)) do run.log:info("%s", line) end
  return set
end

---A rank's batch needs two images for batch norm; for triplets, two whole identities.
---@param run train.Run
---@return train.Batching
local function divide(run)
  local cfg = run.options.config
  local unit = cfg.DATALOADER.SAMPLER == "softmax" and 1 or cfg.DATALOADER.NUM_INSTANCE
  return run:divide { unit = unit, least = loss.terms(cfg).triplet and 2 * unit or 2 }
end

---@param run train.Run
---@param set reid.Dataset
---@param batch integer over all ranks
---@return data.Sampler
local function sampler(run, set, batch)
  local cfg = run.options.config
  local instances = cfg.DATALOADER.NUM_INSTANCE
  if cfg.DATALOADER.SAMPLER == "softmax" then return train.batches.shuffled(run, #set.train, true) end
  if batch // instances > #set.classes then
    local problem = "a batch of %d takes %d identities, and %s has %d; lower --batch-size (SOLVER.IMS_PER_BATCH)"
    mistake.raise(problem, batch, batch // instances, set.folder, #set.classes)
  end
  return data.IdentitySampler { labels = set.train:column("label"), batchSize = batch, instances = instances }
end

---An update cannot take more identities than there are.
---@param run train.Run
---@param set reid.Dataset
local function shrink_batch(run, set)
  local cfg = run.options.config
  local instances, batch = cfg.DATALOADER.NUM_INSTANCE, cfg.SOLVER.IMS_PER_BATCH
  local each = #set.classes // (dist.world:size() * cfg.accumulate)
  if cfg.DATALOADER.SAMPLER == "softmax" or cfg.global_batch > 0 then return end
  if batch // instances <= each or each < 2 then return end
  cfg.SOLVER.IMS_PER_BATCH = each * instances
  run.log:notice("With %d identities to train on, a batch shrinks from %d images to %d: %d each of %d identities",
    #set.classes, batch, each * instances, instances, each)
end

---@param run train.Run
---@param set reid.Dataset
---@return data.Source
local function real(run, set)
  shrink_batch(run, set)
  local cfg, batching = run.options.config, divide(run)
  local loader = train.batches.loader(run, {
    samples = set.train,
    labels = set.train:column("label"),
    sampler = sampler(run, set, batching.size),
    transform = transforms.training {
      size = cfg.INPUT.SIZE_TRAIN,
      flip = cfg.INPUT.PROB,
      padding = cfg.INPUT.PADDING,
      erase = cfg.INPUT.RE_PROB,
      mean = cfg.INPUT.PIXEL_MEAN,
      std = cfg.INPUT.PIXEL_STD,
      exif = cfg.exif,
    },
  })
  finetune.settle(run, loader)
  return loader
end

---Epochs as long as Market-1501's.
---@param run train.Run
---@return data.Source loader
---@return nil scored
---@return string[] classes
local function synthetic(run)
  local cfg, batching, classes = run.options.config, divide(run), {}
  local instances = batching.division.part.unit
  local length = math.ceil((instances == 1 and MARKET.images or MARKET.images_drawn) / batching.size)
  for label = 1, MARKET.identities do classes[label] = tostring(label) end
  return train.batches.random(run, length, function(size, first)
    local labels, order = {}, torch.randperm(#classes)
    for i = 1, size do labels[i] = order[(first + i - 1) // instances % #classes + 1] end
    return torch.randn(size, 3, table.unpack(cfg.INPUT.SIZE_TRAIN)), torch.LongTensor(labels)
  end), nil, classes
end

---@param run train.Run
---@return data.Source loader of images and labels
---@return reid.Dataset? scored none under --synthetic
---@return string[] classes
function input.training(run)
  if run.options.config.synthetic then return synthetic(run) end
  local set = input.scored(run)
  return real(run, set), set, set.classes
end

---Does --check-data.
---@param run train.Run
function input.check(run)
  local bad_files, name, folder = run.bad_files, find_dataset(run)
  local function check(what, list, ...)
    local samples = bad_files:attempt(list, ...)
    if not samples then return end
    run.log:info("%d images of %s", #samples, what)
    train.batches.check(run, { samples = samples })
  end
  if name == people.NAME then return check(name, people.whole, run) end
  for _, split in ipairs { "train", "query", "gallery" } do
    check(("%s's %s"):format(name, split), datasets.split, name, folder, split, bad_files.report)
  end
end

return input
