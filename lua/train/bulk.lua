-- Working through any number of image files in flat memory, on all ranks, past those that are bad.
local Progress = require "train.progress"
local data = require "data"
local dist = require "dist"
local images = require "train.images"
local mistake = require "nnlua.mistake"
local results = require "train.results"
local sys = require "sys"

local bulk = {}

local ROUND_BATCHES = 64 -- of each rank. Only a round's paths and records are ever held
local QUIET_SECONDS = 5

---@class train.Job
---@field load fun(path: string, number: integer): torch.Tensor runs in a loader's worker. A mistake marks the file bad
---@field batch {size: integer}? if `load` gives tensors of one shape; otherwise they go one at a time
---@field infer fun(inputs: torch.Tensor, paths: string[]): table[] a record of plain data for each, on any rank
---@field deliver fun(record: table)? takes each on the first rank, in order, with its `path` and its `number` from 1
---@field reject fun(record: {path: string, error: string})? likewise, takes the bad files
---@field title string? for progress
---@field table train.Table? how `bulk.predict` writes the records as CSV

---Runs a job over paths that every rank lists alike.
---@param run train.Run
---@param job train.Job
---@param count integer how many there are, for progress
---@param list fun(add: fun(path: string))
function bulk.pass(run, job, count, list)
  local world, size, load = dist.world, job.batch and job.batch.size or 1, job.load
  local progress, stride, began = Progress(run.log, QUIET_SECONDS), size * world:size(), sys.clock()
  local round, done, held = { path = {}, number = {} }, 0, {}

  local function hold(record, place)
    held[#held + 1], record.path, record.number = record, round.path[place], done + place
  end

  local function hand_over(records)
    table.sort(records, function(a, b) return a.number < b.number end)
    for _, record in ipairs(records) do
      local take = job[record.error and "reject" or "deliver"]
      if take then take(record) end
    end
  end

  -- The first rank has a round's first images, and hands them over as it goes.
  local function finish_round()
    world:agree("the images", { count = #round.path })
    for place, inputs in run:infer {
      samples = data.List(round),
      transform = function(sample) return load(sample.path, sample.number) end,
      batchSize = size,
      reject = function(number, problem) hold({ error = tostring(problem) }, number) end,
    } do
      local paths = {}
      for i, number in ipairs(place.numbers) do paths[i] = round.path[number] end
      for i, record in ipairs(job.infer(inputs, paths)) do hold(record, place.numbers[i]) end
      if world:rank() == 0 then
        hand_over(held)
        held = {}
      end
      local reached = done + math.min(#round.path, place.number * stride)
      local where = ("%s %d/%d"):format(job.title or "Image", reached, math.max(count, reached))
      progress:step(where, stride, sys.clock() - began, math.max(0, -((reached - count) // stride)))
      began = sys.clock()
    end
    for _, records in ipairs(dist.patiently(world.gather, world, held) or {}) do hand_over(records) end
    dist.patiently(world.barrier, world)
    round, done, held = { path = {}, number = {} }, done + #round.path, {}
  end

  list(function(path)
    round.path[#round.path + 1], round.number[#round.number + 1] = path, done + #round.path + 1
    if #round.path == ROUND_BATCHES * stride then finish_round() end
  end)
  if #round.path > 0 then finish_round() end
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
  local out = run.options.flags.out
  if out and sys.isSameFile(out, inputs.source) then
    run.log:notice("--out is the images' own folder, so a later run there will take this one's pictures for images")
  end
  if inputs.count == 0 and inputs.unreadable[1] then mistake.raise("%s", inputs.unreadable[1].error) end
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
    run.bad_files:miss(record.path, record.error)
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
