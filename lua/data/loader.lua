-- The loader: a sampler's batches, made by a transform on worker threads.
local core = require "data.core"
local mistake = require "nnlua.mistake"
local options = require "data.options"
local parcel = require "data.parcel"
local plans = require "data.plans"
local producer = require "data.producer"
local rescue = require "data.rescue"
local torch = require "torch"

local AHEAD = 2 -- batches that workers prepare while the caller has one
local OPTIONS = { "samples", "transform", "sampler", "workers", "seed", "name", "rescue" }

---@class data.Plan
---@field epoch integer
---@field length integer
---@field batch fun(number: integer): table sample numbers, which a ShareSampler gives a `share` and a `place`
---@field first_places integer[] where each batch starts in the epoch's order
---@field largest integer

---@class data.Loader: data.Source
---@field package count integer
---@field package sampler data.Sampler
---@field package seed integer
---@field package workers integer
---@field package produce fun(number: integer): any
---@field package name fun(number: integer): string
---@field package rescue (fun(failure: data.Failure): integer?)?
---@field package rescued {epoch: integer, number: integer, samples: integer[]}? the latest batch that had a bad sample
---@field package packed string
---@field package shared any[]
---@field package ahead table<integer, data.Batch> this epoch's batches that the workers have been given
---@field package crew data.Crew?
---@field package planned data.Plan?
local Loader = require "data.source" "data.Loader"

local function is_sample(value, count)
  return math.type(value or false) == "integer" and value >= 1 and value <= count
end

local function check_batch(samples, number, count)
  if type(samples) ~= "table" or #samples == 0 then error(("the sampler's batch %d is empty"):format(number), 0) end
  for i = 1, #samples do
    local sample = samples[i]
    if not is_sample(sample, count) then
      error(("the sampler's batch %d has sample %s, outside 1 to %d"):format(number, sample, count), 0)
    end
  end
end

---@package
---@param epoch integer
---@return data.Plan
function Loader:plan(epoch)
  if self.planned and self.planned.epoch == epoch then return self.planned end
  local length, batch = plans.deal(self.sampler, self.count, torch.Generator(self.seed, epoch))
  local plan, place = { epoch = epoch, length = length, batch = batch, first_places = {}, largest = 0 }, 1
  for number = 1, length do
    local samples = batch(number)
    check_batch(samples, number, self.count)
    plan.first_places[number], place = samples.place or place, place + #samples
    plan.largest = math.max(plan.largest, #samples)
  end
  self.planned = plan
  return plan
end

function Loader:length(epoch) return self:plan(epoch).length end

function Loader:shareOf(epoch, number) return self:plan(epoch).batch(number).share end

---The numbers of the samples in the latest batch; none before the epoch's first.
---@return integer[]
function Loader:numbers()
  local epoch, position, rescued = self.current.epoch, self.current.position, self.rescued
  if rescued and rescued.epoch == epoch and rescued.number == position then return rescued.samples end
  local planned = position > 0 and self:plan(epoch).batch(position) or {}
  return table.move(planned, 1, #planned, 1, {})
end

function Loader:names()
  if self.current.position == 0 then return nil end
  local names = {}
  for i, number in ipairs(self:numbers()) do names[i] = self.name(number) end
  return names
end

---@param sample any
---@return any
local function default_name(sample)
  if type(sample) ~= "table" then return sample end
  for _, field in ipairs { "path", "file", "image", "name" } do
    if type(sample[field]) == "string" then return sample[field] end
  end
end

-- Threads beyond the budget would only take turns, and a batch has work for no more than its samples.
local function start_crew(self, plan)
  local threads = math.min(self.workers, torch.getnumthreads(), plan.largest)
  return core.Crew(threads, self.packed, self.shared, package.path, package.cpath)
end

---@return data.Batch # which the workers begin on, if there are any
local function start_batch(self, samples, epoch, place)
  local batch = core.Batch(samples, self.seed, epoch, place)
  if self.crew then self.crew:submit(batch) end
  return batch
end

---@return torch.Tensor[]
local function finish_batch(self, batch)
  local _ <close> = batch
  if not self.crew then return { batch:fill(self.produce) } end
  local fields
  repeat fields = { self.crew:take(batch) } until fields[1]
  return fields
end

---@return torch.Tensor[]
local function rescue_batch(self, plan, number)
  local before = plan.first_places[number] - 1
  local fields, samples = rescue({
    start = function(sample, slot)
      if not is_sample(sample, self.count) then error(("rescue gave %s, which is no sample"):format(sample), 0) end
      return start_batch(self, { sample }, plan.epoch, before + slot)
    end,
    finish = function(batch) return finish_batch(self, batch) end,
    random = function(slot) return torch.Generator(self.seed, plan.epoch, -(before + slot)) end,
    rescue = self.rescue,
  }, plan.batch(number))
  self.rescued = { epoch = plan.epoch, number = number, samples = samples }
  return fields
end

function Loader:fetch(epoch, number)
  local plan, ahead = self:plan(epoch), self.ahead
  self.crew, self.rescued = self.crew or self.workers > 0 and start_crew(self, plan) or nil, nil
  for due = number, math.min(plan.length, number + (self.crew and AHEAD or 0)) do
    ahead[due] = ahead[due] or start_batch(self, plan.batch(due), epoch, plan.first_places[due])
  end
  local batch = ahead[number]
  ahead[number] = nil -- after an error or an interrupt, it is made again
  if not self.rescue then return table.unpack(finish_batch(self, batch)) end
  local made, result = mistake.catch(finish_batch, self, batch)
  return table.unpack(made and result or rescue_batch(self, plan, number))
end

function Loader:discard()
  for _, batch in pairs(self.ahead) do batch:close() end
  self.ahead = {}
end

function Loader:close()
  self:discard()
  if self.crew then self.crew:close() end
  self.crew = nil
end

local function is_callable(value)
  return type(value) == "function" or type(value) == "table" and (debug.getmetatable(value) or {}).__call ~= nil
end

---@class data.LoaderOptions
---@field samples data.List|any[]|integer with a count, the transform is given the sample's number
---@field transform fun(sample: any): any returns tensors and numbers, each of which is stacked over the batch
---@field sampler data.Sampler
---@field name (fun(sample: any, number: integer): string)? for `names`; by default a string, or its field path, file,
---image or name
---@field rescue (fun(failure: data.Failure): integer?)? is called in order, in the caller, when the transform raises a
---mistake. It returns the number of a sample to take in its place, or nothing to leave it out
---@field workers integer? threads; with 0, the default, the transform runs in the caller
---@field seed integer? of the order and the transform's randomness; by default, from torch's seed

---Makes a sampler's batches, by running a transform on each sample, on worker threads if asked.
---@param given data.LoaderOptions
---@return data.Loader
return function(given)
  given = options.check("data.Loader", given, OPTIONS)
  local samples, transform, sampler = given.samples, given.transform, given.sampler
  local listed = type(samples) == "table" or core.isList(samples)
  if not listed and type(samples) ~= "number" then error("samples must be a data.List, an array or a count", 2) end
  if not is_callable(transform) then error("transform must be a function", 2) end
  if type(sampler) ~= "table" or not sampler.plan then
    error("a loader needs a sampler, such as data.ShuffleSampler { batchSize = 8 }", 2)
  end
  for _, key in ipairs { "name", "rescue" } do
    if given[key] and type(given[key]) ~= "function" then error(key .. " must be a function", 2) end
  end
  local name_of = given.name or default_name
  local loader = {
    name = function(number)
      local name = name_of(listed and samples[number] or number, number)
      return type(name) == "string" and name or "sample " .. number
    end,
    count = listed and #samples or options.integer(given, "samples", 0),
    sampler = sampler,
    seed = options.integer(given, "seed", math.mininteger, torch.getRNGState()[1]),
    workers = options.integer(given, "workers", 0, 0),
    produce = producer(samples, transform),
    rescue = given.rescue,
    ahead = {},
    current = { epoch = 1, position = 0 },
  }
  if loader.workers > 0 then
    loader.packed, loader.shared = parcel.pack {
      { name = "the samples", value = samples },
      { name = "the transform", value = transform },
    }
  end
  return setmetatable(loader, Loader)
end
