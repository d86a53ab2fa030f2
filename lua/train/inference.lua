-- A pass over samples for evaluating or predicting, divided over the ranks.
local Progress = require "train.progress"
local data = require "data"
local dist = require "dist"
local sys = require "sys"

local QUIET_SECONDS = 5

---@class train.Inference
---@field samples data.List|any[]|integer as a loader takes them
---@field transform fun(sample: any): any
---@field batchSize integer
---@field title string? for progress, as in "Query 120/3368"; without it none is shown

---@class train.Batch where a batch stands
---@field number integer among this rank's, from 1
---@field length integer how many this rank has
---@field first integer the number of its first sample, among all

---Iterates over this rank's batches: a `train.Batch`, and then the stacked values of the transform. The ranks take
---consecutive runs of the batches that one process would make, so each sample is seen once. A rank may have none.
---@param run train.Run
---@param given train.Inference
---@return fun(): train.Batch?, any, any, any
---@return nil, nil, data.Loader # for the loop to close
return function(run, given)
  local size, rank, ranks = given.batchSize, dist.world:rank(), dist.world:size()
  local loader = data.Loader {
    samples = given.samples,
    sampler = data.SequentialSampler { batchSize = size, rank = rank, ranks = ranks },
    transform = given.transform,
    workers = run:setting "workers",
    seed = run.options.config.seed,
  }
  local count = type(given.samples) == "number" and given.samples or #given.samples
  ---@cast count integer
  local next_batch, length, earlier = loader:batches(), #loader, -(-count // size) * rank // ranks
  local progress, number, began = Progress(run.log, QUIET_SECONDS), 0, sys.clock()
  local function advance()
    if number > 0 and given.title then
      local place = ("%s %d/%d"):format(given.title, math.min(count, number * size * ranks), count)
      progress:step(place, size * ranks, sys.clock() - began, length - number)
    end
    if number == length then return nil end
    number, began = number + 1, sys.clock()
    return { number = number, length = length, first = (earlier + number - 1) * size + 1 }, next_batch()
  end
  return advance, nil, nil, loader
end
