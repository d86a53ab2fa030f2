-- Working through any number of image files in flat memory, on all ranks, past those that are bad.
local Progress = require "train.progress"
local data = require "data"
local dist = require "dist"
local images = require "train.images"
local mistake = require "nnlua.mistake"
local results = require "train.results"
local sys = require "sys"
local torch = require "torch"

local bulk = {}

local ROUND_BATCHES = 64 -- of each rank. Only a round's paths and records are ever held
local QUIET_SECONDS = 5
local NAMED = 3 -- bad files, in the last message

---@class train.Job
---@field load fun(path: string, number: integer): torch.Tensor runs in a loader's worker. A mistake marks the file bad
---@field batch {size: integer, shape: integer[]}? if `load` gives floats of one shape; otherwise they go one at a time
---@field infer fun(inputs: torch.Tensor, paths: string[]): table[] a record of plain data for each, on any rank
---@field deliver fun(record: table)? takes each on the first rank, in order, with its `path` and its `number` from 1
---@field reject fun(record: {path: string, error: string})? likewise, takes the bad files
---@field title string? for progress
---@field table train.Table? how `bulk.predict` writes the records as CSV

---Only numbers come back from a worker, so this asks again.
---@param job train.Job
---@param path string
---@param number integer
---@return string
local function reason_for(job, path, number)
  local loaded, problem = pcall(job.load, path, number)
  return loaded and ("cannot read image '%s': it changed meanwhile"):format(path) or tostring(problem)
end

---A loader's transform, whose second value is 0 for a bad file.
---@param job train.Job
---@return fun(sample: {path: string, number: integer}): torch.Tensor, integer
local function forgiving(job)
  local load, shape = job.load, job.batch and job.batch.shape or { 1 }
  return function(sample)
    local loaded, input = pcall(load, sample.path, sample.number)
    if loaded then return input, 1 end
    if not mistake.is(input) then error(input, 0) end
    return torch.zeros(shape), 0
  end
end

---@param job train.Job
---@param inputs torch.Tensor
---@param loaded integer[] 1 or 0 for each
---@param paths string[]
---@param first integer the number of the first
---@return table[] records
local function infer_batch(job, inputs, loaded, paths, first)
  local places, good, records = {}, {}, {}
  for i, path in ipairs(paths) do
    if loaded[i] == 1 then
      places[#places + 1], good[#good + 1] = i, path
    else
      records[i] = { error = reason_for(job, path, first + i - 1) }
    end
  end
  if #good > 0 then
    local found = job.infer(#good == #paths and inputs or inputs:index(1, torch.LongTensor(places)), good)
    for i, place in ipairs(places) do records[place] = found[i] end
  end
  for i, record in ipairs(records) do record.path, record.number = paths[i], first + i - 1 end
  return records
end

---Runs a job over paths that every rank lists alike.
---@param run train.Run
---@param job train.Job
---@param count integer how many there are, for progress
---@param list fun(add: fun(path: string))
function bulk.pass(run, job, count, list)
  local world, size, transform = dist.world, job.batch and job.batch.size or 1, forgiving(job)
  local progress, stride, began = Progress(run.log, QUIET_SECONDS), size * world:size(), sys.clock()
  local round, done = { path = {}, number = {} }, 0

  local function hand_over(records)
    for _, record in ipairs(records) do
      local take = job[record.error and "reject" or "deliver"]
      if take then take(record) end
    end
  end

  -- The first rank has a round's first images, and hands them over as it goes.
  local function finish_round()
    local held = {}
    world:agree("the images", { count = #round.path })
    for place, inputs, loaded in run:infer { samples = data.List(round), transform = transform, batchSize = size } do
      local paths = table.move(round.path, place.first, place.first + inputs:size(1) - 1, 1, {})
      local records = infer_batch(job, inputs, loaded:totable(), paths, done + place.first)
      if world:rank() == 0 then hand_over(records) else table.move(records, 1, #records, #held + 1, held) end
      local reached = done + math.min(#round.path, place.number * stride)
      local where = ("%s %d/%d"):format(job.title or "Image", reached, math.max(count, reached))
      progress:step(where, stride, sys.clock() - began, math.max(0, -((reached - count) // stride)))
      began = sys.clock()
    end
    for _, records in ipairs(dist.patiently(world.gather, world, held) or {}) do hand_over(records) end
    dist.patiently(world.barrier, world)
    round, done = { path = {}, number = {} }, done + #round.path
  end

  list(function(path)
    round.path[#round.path + 1], round.number[#round.number + 1] = path, done + #round.path + 1
    if #round.path == ROUND_BATCHES * stride then finish_round() end
  end)
  if #round.path > 0 then finish_round() end
end

---Lists a bad file on standard error and in the log, and has the run end in failure once it has done all else.
---@param run train.Run
---@param record {path: string, error: string}
function bulk.fail(run, record)
  local bad = run.bad_files or { count = 0 }
  run.bad_files, bad.count = bad, bad.count + 1
  if bad.count <= NAMED then bad[bad.count] = record.path end
  run.log:problem(record.error)
  run.failure = ("%d file%s could not be read: %s%s"):format(bad.count, bad.count == 1 and "" or "s",
    table.concat(bad, ", "), bad.count > NAMED and (" and %d more"):format(bad.count - NAMED) or "")
end

---@class train.Inputs
---@field source string an image or a folder
---@field count integer images
---@field unreadable {path: string, error: string}[] the folders in it that cannot be listed

---Counts the images that a path names, and says what else is there. There must be one.
---@param run train.Run
---@param source string? --predict's by default
---@param visit fun(path: string)?
---@return train.Inputs
function bulk.inputs(run, source, visit)
  local inputs, others = { source = source or run.options.flags.predict, count = 0, unreadable = {} }, images.others()
  images.each(inputs.source, function(prefix, name)
    inputs.count = inputs.count + 1
    if visit then visit(prefix .. name) end
  end, {
    file = others.file,
    folder = function(path, problem) table.insert(inputs.unreadable, { path = path, error = problem }) end,
  })
  others.report(run.log)
  if inputs.count == 0 then images.refuseEmpty(inputs.source) end
  dist.world:agree("the images", { count = inputs.count })
  return inputs
end

---Runs a job over the images, and writes their records to --results.
---@param run train.Run
---@param inputs train.Inputs
---@param job train.Job
---@param usual string? the file to write without --results
---@return integer count of the good images, on the first rank
function bulk.predict(run, inputs, job, usual)
  local is_first, good = dist.world:rank() == 0, 0
  local path = is_first and (run.options.flags.results or usual)
  local file <close> = path and results.open(path, job.table) or nil
  if path then run.log:info("Writing the results to %s", path) end

  local function write(record)
    record.number = nil
    if file then file:add(record) end
  end
  local function reject(record)
    bulk.fail(run, record)
    write(record)
  end
  local function deliver(record)
    if job.deliver then job.deliver(record) end
    good = good + 1
    write(record)
  end
  for _, folder in ipairs(is_first and inputs.unreadable or {}) do reject(folder) end
  bulk.pass(run, setmetatable({ deliver = deliver, reject = reject }, { __index = job }), inputs.count, function(add)
    images.each(inputs.source, function(prefix, name) add(prefix .. name) end, { folder = function() end })
  end)
  return good
end

return bulk
