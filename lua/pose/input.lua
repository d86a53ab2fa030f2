-- A run's data: its skeleton, the images that it scores, and its training batches, real or random.
local data = require "data"
local dataset = require "pose.dataset"
local json = require "sys.json"
local map_settings = require "pose.map_settings"
local mistake = require "nnlua.mistake"
local skeletons = require "pose.skeleton"
local torch = require "torch"
local train = require "train"
local transforms = require "pose.transforms"

local input = {}

local COCO_IMAGES = 53040 -- that training uses, roughly

local CONVENTIONS = {
  original = { bgr = true, mean = 0.5, std = 1 },
  imagenet = { bgr = false, mean = { 0.485, 0.456, 0.406 }, std = { 0.229, 0.224, 0.225 } },
}

---The keys that name each split's files, in place of --data.
local NAMED = {
  train = { annotations = "jsonpath_train", images = "imgpath_train" },
  val = { annotations = "ann", images = "imgpath_val" },
}

---The settings as the transforms and decoding take them.
---@param cfg table
---@return table
function input.settings(cfg)
  local settings = map_settings.from(cfg)
  for name, value in pairs(CONVENTIONS[cfg.normalize]) do settings[name] = value end
  return settings
end

---The network's skeleton. The key `skeleton` holds it as an annotation file's category, and is empty for COCO's.
---@param cfg table
---@return pose.Skeleton
function input.skeleton(cfg)
  if cfg.skeleton == "" then return skeletons.coco() end
  local category = json.decode(cfg.skeleton)
  if type(category) ~= "table" then mistake.raise("skeleton must be a COCO category in JSON, not %s", cfg.skeleton) end
  return skeletons.fromCategory(category, "skeleton")
end

---@param skeleton pose.Skeleton
---@return string # what gives the maps their meaning
local function layout(skeleton) return json.encode { skeleton.joints, skeleton.limbs } end

---Makes a dataset's skeleton the network's.
---@param cfg table
---@param skeleton pose.Skeleton
---@return boolean changed whether the maps now have another meaning
function input.adoptSkeleton(cfg, skeleton)
  local before, links = layout(input.skeleton(cfg)), {}
  for _, limb in ipairs(skeleton.neck and {} or skeleton.limbs) do
    links[#links + 1] = limb.drawn and { limb.from, limb.to } or nil
  end
  local entry = { id = skeleton.category, keypoints = skeleton.keypoints, skeleton = links, sigmas = skeleton.sigmas }
  cfg.skeleton = json.encode(skeleton) == json.encode(skeletons.coco()) and "" or json.encode(entry)
  return layout(input.skeleton(cfg)) ~= before
end

---@param cfg table
---@param split "train"|"val"
---@return {annotations: string, images: string}?
---@return string? reason if there are none
function input.files(cfg, split)
  local keys, files, reason = NAMED[split], nil, nil
  if cfg.data ~= "" then files, reason = dataset.find(cfg.data, split) end
  files = files or {}
  for part, key in pairs(keys) do files[part] = cfg[key] ~= "" and cfg[key] or files[part] end
  if files.annotations and files.images then return files end
  return nil, reason or ("there is no %s split; give --data DIR, or --%s FILE and --%s DIR"):format(
    split, keys.annotations, keys.images)
end

---@param run train.Run
---@param source pose.Source
---@return pose.Set
local function load(run, source)
  source.exif = run.options.config.exif
  local set = dataset.load(source, run.bad_files.report)
  for _, notice in ipairs(set.notices) do run.log:notice("%s", notice) end
  return set
end

---The images that have a person to learn from, checked.
---@param run train.Run
---@return pose.Set
local function list_training(run)
  local cfg = run.options.config
  if run.options.demo then cfg.data = run:demoFolder(require("pose.demo").write) end
  local files, reason = input.files(cfg, "train")
  if not files then return mistake.raise("%s", reason) end
  run.log:info("start create dataset\ncleaning imgids")
  local set = load(run, {
    annotations = files.annotations,
    images = files.images,
    masks = cfg.maskpath_train ~= "" and cfg.maskpath_train or nil,
    training = true,
    minKeypoints = cfg.min_keypoints,
    minArea = cfg.min_area,
  })
  if not set.skeleton.neck then run.log:info("%s", skeletons.describe(set.skeleton)) end
  run.log:info("train images: %d", #set.samples)
  return set
end

---Every image of the split to score, checked. Training can do without.
---@param run train.Run
---@param keypoints string[]? those that the network finds
---@return pose.Set?
local function list_scored(run, keypoints)
  local cfg = run.options.config
  local files, reason = input.files(cfg, cfg.split)
  if not files and run.options.training and cfg.ann == "" and cfg.imgpath_val == "" then
    return run.log:notice("Nothing will be scored: %s", reason)
  end
  if not files then return mistake.raise("%s", reason) end
  local set = load(run, files)
  local theirs = table.concat(set.skeleton.keypoints, ", ")
  local ours = keypoints and table.concat(keypoints, ", ") or theirs
  if theirs:lower() ~= ours:lower() then
    local problem = "the keypoints of %s (%s) are not the network's (%s)"
    run.bad_files.report(problem:format(files.annotations, theirs, ours))
  end
  run.log:info("Scoring on %d images of %s", #set.samples, files.annotations)
  return set
end

---The images for --evaluate.
---@param run train.Run
---@return pose.Set
function input.scored(run) return assert(list_scored(run, input.skeleton(run.options.config).keypoints)) end

---The annotation file that --score compares results with.
---@param cfg table
---@return string
function input.truths(cfg)
  if cfg.ann ~= "" then return cfg.ann end
  local files, reason = input.files(cfg, cfg.split)
  return files and files.annotations or mistake.raise("--score needs --ann FILE: %s", reason)
end

---@param run train.Run
---@param set pose.Set
---@return data.Source
local function real(run, set)
  local cfg, batching = run.options.config, run:divide()
  local settings, skeleton = input.settings(cfg), input.skeleton(cfg)
  if #set.samples < batching.size then
    mistake.raise("%d training images are too few for an update of %d; lower --batch-size", #set.samples, batching.size)
  end
  return train.batches.loader(run, {
    samples = set.samples,
    files = dataset.files(set),
    sampler = data.ShuffleSampler { batchSize = batching.size, dropLast = true },
    transform = function(sample)
      local people = dataset.people(sample, skeleton)
      return transforms.sample(settings, skeleton, dataset.picture(sample), people, dataset.ignored(sample))
    end,
  })
end

---Epochs as long as COCO's.
---@param run train.Run
---@return data.Source
local function synthetic(run)
  local cfg = run.options.config
  local skeleton, cells = input.skeleton(cfg), -(-cfg.insize // cfg.downscale)
  return train.batches.random(run, COCO_IMAGES // run:divide().size, function(size)
    local whole = { torch.rand(size, 3, cfg.insize, cfg.insize):csub(0.5) }
    for i, maps in ipairs { 2 * #skeleton.limbs, #skeleton.joints + 1, 1 } do
      whole[i + 1] = torch.rand(size, maps, cells, cells)
    end
    return table.unpack(whole)
  end)
end

---Neither under --synthetic. The batches come later, from `input.loader`, as they depend on the network.
---@param run train.Run
---@return pose.Set? training
---@return pose.Set? scored
function input.training(run)
  if run.options.config.synthetic then return nil end
  local set = list_training(run)
  return set, list_scored(run, set.skeleton.keypoints)
end

---@param run train.Run
---@param set pose.Set? from `input.training`
---@return data.Source # of images, fields, heatmaps and weights
function input.loader(run, set) return set and real(run, set) or synthetic(run) end

---Does --check-data.
---@param run train.Run
function input.check(run)
  local options = run.options
  if options.flags.score then
    load(run, { annotations = input.truths(options.config) })
    return
  end
  local function check(list, ...)
    local set = run.bad_files:attempt(list, run, ...)
    if not set then return nil end
    for _, read in ipairs { dataset.image, set.training and dataset.ignored or nil } do
      train.batches.check(run, { samples = set.samples, files = dataset.files(set), transform = read })
    end
    return set.skeleton.keypoints
  end
  check(list_scored, not options.training and input.skeleton(options.config).keypoints or check(list_training))
end

return input
