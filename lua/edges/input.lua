-- A run's data: the pairs that it scores, and its training batches, real or random.
local check = require "edges.check"
local data = require "data"
local dataset = require "edges.dataset"
local labels = require "edges.labels"
local mistake = require "nnlua.mistake"
local torch = require "torch"
local transforms = require "edges.transforms"

local input = {}

local ORIGINAL = { pairs = 49006, height = 321, width = 481, edges = 0.03, ignored = 0.05 } -- the shares are rough

---@class edges.Scored
---@field split string
---@field pairs edges.Pair[]

---@param run train.Run
---@return edges.Dataset
function input.dataset(run)
  local cfg = run.options.config
  if run.options.demo then cfg.data = run:demoFolder(require("edges.demo").write) end
  local set = dataset.find(cfg.data, run.options.flags.score ~= nil)
  run.log:info("Dataset in %s", set.folder)
  return set
end

---@param run train.Run
---@param set edges.Dataset
---@return string
function input.scoredSplit(run, set)
  local split = dataset.scored(set, run.options.config.split)
  if split then return split end
  local remedy = set.list and "copy BSDS500's groundTruth/test into it as gt" or "--split train scores that split"
  return mistake.raise("%s has no test or val split with truths; %s", set.folder, remedy)
end

---The pairs to evaluate on, checked. Training can do without.
---@param run train.Run
---@param set edges.Dataset
---@return edges.Scored?
function input.scored(run, set)
  if run.options.training and (dataset.scored(set, run.options.config.split) or "all") == "all" then
    return run.log:notice("%s has no test or val split with truths, so nothing will be scored", set.folder)
  end
  local split = input.scoredSplit(run, set)
  local list = dataset.pairs(set.splits[split])
  check.pairs(run, list)
  run.log:info("Scoring on %d images (%s)", #list, split)
  return { split = split, pairs = list }
end

---BSDS500's published scores come from training on both of the splits that are not test.
---@param cfg table
---@param set edges.Dataset
---@return "train"|"trainval"
local function usual_splits(cfg, set)
  if not set.splits.val or dataset.scored(set, cfg.split) ~= "test" then return "train" end
  for _, label in pairs(dataset.labels(set.splits.val)) do
    if labels.isAnnotations(label) then return "trainval" end
  end
  return "train"
end

---Whole batches of `length` samples in all, which go through the data in a new order as often as that takes.
---@param length integer
---@param batch integer
---@return data.Sampler
local function sampler(length, batch)
  if length < batch then mistake.raise("an epoch of %d images is too short for an update of %d", length, batch) end
  local shuffle = data.ShuffleSampler { batchSize = 1 }
  local function plan(_, count, random)
    local batches, order = {}, {}
    for place = 0, length // batch * batch - 1 do
      if place % count == 0 then order = shuffle:plan(count, random) end
      if place % batch == 0 then batches[#batches + 1] = {} end
      table.insert(batches[#batches], order[place % count + 1][1])
    end
    return batches
  end
  return { plan = plan }
end

---MAT-files are slow to read, so their consensus is kept in memory.
---@param run train.Run
---@param list edges.Pair[]
---@return table<string, torch.Tensor> held
local function read_and_check(run, list)
  local held, threshold = {}, run.options.config.edge_threshold
  for _, pair in ipairs(list) do
    if labels.isAnnotations(pair.label) then held[pair.label] = held[pair.label] or labels.grey(pair.label) end
  end
  local share = check.pairs(run, list, held)
  if share == 0 then
    mistake.raise("no training label, such as %s, reaches the grey level %g; edges should be white, or else "
      .. "--edge-threshold a quarter of their level", list[1].label, threshold)
  elseif share > 0.5 then
    run.log:notice("%.0f%% of the labels' pixels are edges; edges should be white on black", 100 * share)
  end
  return held
end

---@param run train.Run
---@param set edges.Dataset
---@return data.Source
function input.loader(run, set)
  local cfg = run.options.config
  if cfg.train_on == "auto" then cfg.train_on = usual_splits(cfg, set) end
  local list = dataset.training(set, cfg.train_on == "trainval")
  local held = read_and_check(run, list)
  if set.list and not run.options.checkpoint then -- its files are variants already
    for name, plain in pairs { scales = { 1.0 }, angles = 1, flip = false } do
      if run.options.given[name] == nil then cfg[name] = plain end
    end
  end
  local variants = #cfg.scales * cfg.angles * (cfg.flip and 2 or 1)
  local length = cfg.epoch_size > 0 and cfg.epoch_size or #list * (next(held) and variants or 1)
  run.log:info("Training on %d images (%s), in %d variant%s each; %d samples in an epoch", #list,
    set.list or cfg.train_on, variants, variants == 1 and "" or "s", length)

  local batching = run:divide()
  return data.Loader {
    samples = check.samples(list),
    sampler = batching:sampler(sampler(length, batching.size)),
    transform = transforms.training(cfg, held),
    workers = cfg.workers,
    seed = cfg.seed,
  }
end

---Epochs as long as the original's, of one random batch that is made once, so that it takes no time.
---@param run train.Run
---@return data.Source
function input.synthetic(run)
  local cfg, batching = run.options.config, run:divide()
  local shares, side = batching:shares(), transforms.side(cfg) or cfg.crop > 0 and cfg.crop or nil
  local size, label_side = shares[#shares].held, transforms.labelSide(cfg)
  local height, width = side or math.ceil(ORIGINAL.height * cfg.zoom), side or math.ceil(ORIGINAL.width * cfg.zoom)
  local images = torch.randn(size, 3, height, width)
  local chances = torch.rand(size, 1, label_side or height, label_side or width)
  local targets = labels.classify(chances:csub(1 - ORIGINAL.edges - ORIGINAL.ignored):cmax(0), ORIGINAL.ignored)
  local function batch(share) return images:narrow(1, 1, share.held), targets:narrow(1, 1, share.held) end
  local length = math.max(1, (cfg.epoch_size > 0 and cfg.epoch_size or ORIGINAL.pairs) // batching.size)
  return data.SyntheticLoader { batch = batch, length = length, shares = shares }
end

return input
