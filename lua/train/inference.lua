-- A pass over samples for evaluating, predicting or checking, divided over the ranks.
local Progress = require "train.progress"
local data = require "data"
local dist = require "dist"
local mistake = require "nnlua.mistake"
local sys = require "sys"

local QUIET_SECONDS = 5

---@class train.Inference
---@field samples data.List|any[]|integer as a loader takes them
---@field transform fun(sample: any): any
---@field batchSize integer
---@field title string? for progress, as in "Query 120/3368"; without it none is shown
---@field files train.FilesOf? by default the sample if it is a string, or its `path`
---@field reject fun(number: integer, problem: nnlua.Mistake)? takes this rank's bad samples, in place of the run
---@field checks boolean? the pass gives no score, so it may leave out every sample
---@field skipped integer[]? is set when the loop ends: the samples that any rank left out, in order

---@class train.Batch where a batch stands
---@field number integer among this rank's, from 1
---@field length integer how many this rank has
---@field first integer the number of its first sample, among all
---@field numbers integer[] those of all its samples, which have gaps where bad ones are left out

---@param run train.Run
---@param given train.Inference
---@param own integer[] the samples that this rank left out
---@param count integer
local function conclude(run, given, own, count)
  local skipped = {}
  given.skipped = skipped
  if given.reject or not run.bad_files:isLenient() then return end
  run.bad_files:share()
  for _, part in ipairs(dist.world:allgather(own)) do table.move(part, 1, #part, #skipped + 1, skipped) end
  if given.checks or #skipped == 0 then return end
  if #skipped == count then mistake.raise("none of the %d images to score can be read", count) end
  run.log:notice("Scoring %d of %d images, without the bad ones", count - #skipped, count)
end

---Iterates over this rank's batches: a `train.Batch`, and then the stacked values of the transform. The ranks take
---consecutive runs of the batches that one process would make, so each sample is seen once. A rank may have none.
---With --skip-bad-images bad samples are left out, and every rank must run its loop to the end.
---@param run train.Run
---@param given train.Inference
---@return fun(): train.Batch?, any, any, any
---@return nil, nil, data.Loader # for the loop to close
return function(run, given)
  local size, ranks, left_out = given.batchSize, dist.world:size(), {}
  local files_of = given.files or run.bad_files:usualFiles(given.samples)
  local loader = data.Loader {
    samples = given.samples,
    sampler = data.SequentialSampler { batchSize = size, rank = dist.world:rank(), ranks = ranks },
    transform = given.transform,
    rescue = function(failure)
      local number = failure.tried[1]
      left_out[#left_out + 1] = number
      if given.reject then given.reject(number, failure.problem) else run.bad_files:meet(failure, files_of) end
    end,
    workers = run:setting "workers",
    seed = run.options.config.seed,
  }
  local count = type(given.samples) == "number" and given.samples or #given.samples
  ---@cast count integer
  local next_batch, length = loader:batches(), #loader
  local progress, began = Progress(run.log, QUIET_SECONDS), sys.clock()
  local function hand_out(...)
    if not ... then return conclude(run, given, left_out, count) end
    local numbers = loader:numbers()
    return { number = loader:position(), length = length, first = numbers[1], numbers = numbers }, ...
  end
  local function advance()
    local done = loader:position()
    if done > 0 and given.title then
      local place = ("%s %d/%d"):format(given.title, math.min(count, done * size * ranks), count)
      progress:step(place, size * ranks, sys.clock() - began, length - done)
    end
    began = sys.clock()
    return hand_out(next_batch())
  end
  return advance, nil, nil, loader
end
