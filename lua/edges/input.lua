-- A run's data: the pairs that it scores, and its training batches, real or random.
local check = require "edges.check"
local counted = require "sys.counted"
local data = require "data"
local dataset = require "edges.dataset"
local labels = require "edges.labels"
local listing = require "edges.listing"
local maps = require "edges.maps"
local mistake = require "nnlua.mistake"
local nested = require "nn.nested"
local torch = require "torch"
local train = require "train"
local transforms = require "edges.transforms"

local input = {}

local ORIGINAL = { pairs = 49006, height = 321, width = 481, edges = 0.03, ignored = 0.05 } -- the shares are rough
local MOST_HELD = 80 << 20 -- bytes of labels, which is enough for all of BSDS500

---@class edges.Scored
---@field split string
---@field pairs edges.Pair[]
---@field left_out integer pairs that --skip-bad-images has taken out

---@param run train.Run
---@return edges.Dataset
local function find_dataset(run)
  local cfg = run.options.config
  if run.options.demo then cfg.data = run:demoFolder(require("edges.demo").write) end
  local set = dataset.find(cfg.data, run.options.flags.score ~= nil)
  run.log:info("Dataset in %s", set.folder)
  return set
end

---@param run train.Run
---@param set edges.Dataset
---@return string
local function scored_split(run, set)
  local split = dataset.scored(set, run.options.config.split)
  if split then return split end
  local remedy = set.list and "copy BSDS500's groundTruth/test into it as gt" or "--split train scores that split"
  return mistake.raise("%s has no test or val split with truths; %s", set.folder, remedy)
end

---Checked. Training can do without.
---@param run train.Run
---@param set edges.Dataset
---@return edges.Scored?
local function list_scored(run, set)
  if run.options.training and (dataset.scored(set, run.options.config.split) or "all") == "all" then
    return run.log:notice("%s has no test or val split with truths, so nothing will be scored", set.folder)
  end
  local split = scored_split(run, set)
  local list = listing.pairs(set.splits[split], run.bad_files.report)
  local good = check.pairs(run, list)
  if #good == 0 then mistake.raise("none of the %d images to score can be read", #list) end
  run.log:info("Scoring on %d images (%s)", #good, split)
  return { split = split, pairs = good, left_out = #list - #good }
end

---The pairs for --evaluate.
---@param run train.Run
---@return edges.Scored
function input.scored(run) return assert(list_scored(run, find_dataset(run))) end

---The pairs for --score: the maps in a folder, of those images that have one.
---@param run train.Run
---@param folder string
---@return edges.Scored
function input.maps(run, folder)
  local found = maps.find(folder)
  if not next(found) then mistake.raise("there are no maps in %s: expected .png or .mat files", folder) end
  local set = find_dataset(run)
  local split = scored_split(run, set)
  local source, truths, list = set.splits[split].labels, listing.labels(set.splits[split]), {}
  local names = nested.keys(truths)
  if #names == 0 then mistake.raise("there are no truths in %s: expected .mat or .png files", source) end
  for _, name in ipairs(names) do
    list[#list + 1] = found[name] and { name = name, image = found[name], label = truths[name] }
  end
  if #list == 0 then
    mistake.raise("no map in %s is named after a truth in %s, as %s.png would be%s", folder, source, names[1],
      split == "all" and "" or "; --split chooses another split")
  end
  run.log:info("%d of the %d images in %s have a map", #list, #names, source)
  local spare = #nested.keys(found) - #list
  if spare > 0 then run.log:notice("%d of the maps in %s have no truth there, and are left out", spare, folder) end
  return { split = split, pairs = list, left_out = 0 }
end

---BSDS500's published scores come from training on both of the splits that are not test.
---@param cfg table
---@param set edges.Dataset
---@return "train"|"trainval"
local function usual_splits(cfg, set)
  if not set.splits.val or dataset.scored(set, cfg.split) ~= "test" then return "train" end
  for _, label in pairs(listing.labels(set.splits.val)) do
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
  local function plan(_, count, random)
    local batches, order, shuffle = {}, {}, data.ShuffleSampler { batchSize = count }
    for place = 0, length // batch * batch - 1 do
      if place % count == 0 then order = shuffle:plan(count, random)[1] end
      if place % batch == 0 then batches[#batches + 1] = {} end
      table.insert(batches[#batches], order[place % count + 1])
    end
    return batches
  end
  return { plan = plan }
end

---Checked. Bad pairs stay in the list, where others take their place.
---@param run train.Run
---@param set edges.Dataset
---@return edges.Pair[]
---@return table<string, torch.Tensor> held
local function list_training(run, set)
  local cfg = run.options.config
  if cfg.train_on == "auto" then cfg.train_on = usual_splits(cfg, set) end
  local list = listing.training(set, cfg.train_on == "trainval", run.bad_files.report)
  local held = labels.hold(list, MOST_HELD)
  local good, share = check.pairs(run, list, held)
  if #good == 0 then mistake.raise("none of the %d images to train on can be read", #list) end
  check.roles(good)
  if share == 0 then
    mistake.raise("no training label, such as %s, reaches the grey level %g; edges should be white, or else "
      .. "--edge-threshold a quarter of their level", list[1].label, cfg.edge_threshold)
  elseif share > 0.5 then
    run.log:notice("%.0f%% of the labels' pixels are edges; edges should be white on black", 100 * share)
  end
  return list, held
end

---@param run train.Run
---@param set edges.Dataset
---@return data.Source
local function real(run, set)
  local cfg, list, held = run.options.config, list_training(run, set)
  if set.list and not run.options.checkpoint then -- its files are variants already
    for name, plain in pairs { scales = { 1.0 }, angles = 1, flip = false } do
      if run.options.given[name] == nil then cfg[name] = plain end
    end
  end
  local variants = #cfg.scales * cfg.angles * (cfg.flip and 2 or 1)
  local length = cfg.epoch_size > 0 and cfg.epoch_size or #list * (next(held) and variants or 1)
  run.log:info("Training on %d images (%s), in %s each; %d samples in an epoch", #list,
    set.list or cfg.train_on, counted(variants, "variant"), length)

  local samples, files = check.samples(list)
  return train.batches.loader(run, {
    samples = samples,
    files = files,
    sampler = sampler(length, run:divide().size),
    transform = transforms.training(cfg, held),
  })
end

---Epochs as long as the original's.
---@param run train.Run
---@return data.Source
local function synthetic(run)
  local cfg = run.options.config
  local side, label_side = transforms.side(cfg) or cfg.crop > 0 and cfg.crop or nil, transforms.labelSide(cfg)
  local height, width = side or math.ceil(ORIGINAL.height * cfg.zoom), side or math.ceil(ORIGINAL.width * cfg.zoom)
  local length = (cfg.epoch_size > 0 and cfg.epoch_size or ORIGINAL.pairs) // run:divide().size
  return train.batches.random(run, length, function(size)
    local images = torch.randn(size, 3, height, width)
    local chances = torch.rand(size, 1, label_side or height, label_side or width)
    return images, labels.classify(chances:csub(1 - ORIGINAL.edges - ORIGINAL.ignored):cmax(0), ORIGINAL.ignored)
  end)
end

---@param run train.Run
---@return data.Source loader of images and labels
---@return edges.Scored? scored
function input.training(run)
  if run.options.config.synthetic then return synthetic(run) end
  local set = find_dataset(run)
  return real(run, set), list_scored(run, set)
end

---Does --check-data.
---@param run train.Run
function input.check(run)
  local folder = run.options.flags.score
  if folder then
    check.pairs(run, input.maps(run, folder).pairs, nil, maps.load)
    return
  end
  local set = find_dataset(run)
  if run.options.training then run.bad_files:attempt(list_training, run, set) end
  run.bad_files:attempt(list_scored, run, set)
end

return input
