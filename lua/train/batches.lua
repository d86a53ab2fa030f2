-- What every task's input is made with: batches to train on, real or random, and the pass that checks its files.
local data = require "data"
local image = require "image"

local batches = {}

local CHECKED_AT_ONCE = 32

---@class train.Samples
---@field samples data.List|any[]
---@field files train.FilesOf? by default each sample's `path`
---@field transform fun(sample: any): ...

---@class train.Training: train.Samples
---@field sampler data.Sampler of batches as large as `run:divide` has said
---@field labels torch.Tensor? if whatever takes a bad sample's place must have its label

---A loader of this rank's shares of the training batches, which follows --workers, --seed and --skip-bad-images.
---@param run train.Run
---@param given train.Training
---@return data.Source
function batches.loader(run, given)
  local files_of = given.files or run.bad_files:usualFiles(given.samples)
  run.batching.listed = #given.samples
  return data.Loader {
    samples = given.samples,
    sampler = run.batching:sampler(given.sampler),
    transform = given.transform,
    name = function(_, number) return files_of(number)[1] end,
    rescue = run.bad_files:replacer(given.samples, files_of, given.labels),
    workers = run:setting "workers",
    seed = run.options.config.seed,
  }
end

---A sampler of every sample once, in a new order each epoch.
---@param run train.Run
---@param count integer samples
---@param needs_two boolean whether the network cannot train on one image
---@return data.Sampler
function batches.shuffled(run, count, needs_two)
  local lone = needs_two and count % run.batching.size == 1
  if lone then run.log:notice("Each epoch leaves out its last batch: one image is too few for batch norm") end
  return data.ShuffleSampler { batchSize = run.batching.size, dropLast = lone }
end

---For --synthetic: epochs of one random batch that is made once, so that it takes no time.
---@param run train.Run
---@param length integer updates in an epoch
---@param make fun(size: integer, first: integer): ... the tensors of a share, after `first` samples of earlier ranks
---@return data.Source
function batches.random(run, length, make)
  local shares = run.batching:shares()
  local whole = { make(shares[#shares].held, shares[#shares].first) } -- the largest
  local function batch(share)
    local own = {}
    for i, tensor in ipairs(whole) do own[i] = tensor:narrow(1, 1, share.held) end
    return table.unpack(own)
  end
  return data.SyntheticLoader { batch = batch, length = math.max(1, length), shares = shares }
end

---Reads every sample once, on all ranks and their workers. `run.bad_files` is told of those that fail.
---@param run train.Run
---@param given {samples: data.List|any[], files: train.FilesOf?, transform: (fun(sample: any): any)?} the transform's
---result is added up if it is a number. By default it decodes the sample's `path`
---@return number sum over this rank's samples
---@return integer[] skipped
function batches.check(run, given)
  local read, sum = given.transform or function(sample) image.load(sample.path, 3, "byte") end, 0.0
  local pass = { samples = given.samples, files = given.files, batchSize = CHECKED_AT_ONCE, checks = true }
  pass.title = "Checking image"
  function pass.transform(sample)
    local result = read(sample)
    return type(result) == "number" and result + 0.0 or 0.0
  end
  for _, results in run:infer(pass) do sum = sum + results:sum() end
  return sum, pass.skipped
end

return batches
