-- How many pose training samples one worker prepares in a second of processor time, from the file to the batch:
-- nnlua --threads 1 bench/pose_samples.lua COCO [EPOCHS]
local data = require "data"
local dataset = require "pose.dataset"
local mistake = require "nnlua.mistake"
local transforms = require "pose.transforms"

local source, reason = dataset.find(arg[1] or mistake.raise "usage: pose_samples.lua COCO [EPOCHS]", "train")
source = source or mistake.raise("%s", reason)
source.training = true
local set = dataset.load(source)
local skeleton = set.skeleton

local function transform(sample)
  local joints = dataset.people(sample, skeleton)
  return transforms.sample({}, skeleton, dataset.picture(sample), joints, dataset.ignored(sample))
end

local loader <close> = data.Loader {
  samples = set.samples,
  sampler = data.ShuffleSampler { batchSize = 10 },
  workers = 1,
  seed = 1,
  transform = transform,
}

local function epoch()
  for _ in loader:batches() do end
end

epoch() -- starts the worker and grows the arena
local epochs, start = tonumber(arg[2]) or 10, os.clock()
for _ = 1, epochs do epoch() end
local count = epochs * #set.samples
print(("%d samples, %.0f a second"):format(count, count / (os.clock() - start)))
