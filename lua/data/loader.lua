-- The loader: a sampler's batches, made by a transform on worker threads.
local core = require "data.core"
local options = require "data.options"
local parcel = require "data.parcel"
local plans = require "data.plans"
local producer = require "data.producer"
local torch = require "torch"

local AHEAD = 2 -- batches that workers prepare while the caller has one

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
---@field package packed string
---@field package shared any[]
---@field package ahead table<integer, data.Batch> this epoch's batches that the workers have been given
---@field package crew data.Crew?
---@field package planned data.Plan?
local Loader = require "data.source" "data.Loader"

local function check_batch(samples, number, count)
  if type(samples) ~= "table" or #samples == 0 then error(("the sampler's batch %d is empty"):format(number), 0) end
  for i = 1, #samples do
    local sample = samples[i]
    if math.type(sample or false) ~= "integer" or sample < 1 or sample > count then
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

function Loader:names()
  local names, current = {}, self.current
  if current.position == 0 then return nil end
  for i, number in ipairs(self:plan(current.epoch).batch(current.position)) do names[i] = self.name(number) end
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

local function new_batch(self, plan, number)
  return core.Batch(plan.batch(number), self.seed, plan.epoch, plan.first_places[number])
end

-- Threads beyond the budget would only take turns, and a batch has work for no more than its samples.
local function start_crew(self, plan)
  local threads = math.min(self.workers, torch.getnumthreads(), plan.largest)
  return core.Crew(threads, self.packed, self.shared, package.path, package.cpath)
end

local function submit(self, plan, first, last)
  for number = first, math.min(last, plan.length) do
    if not self.ahead[number] then
      local batch = new_batch(self, plan, number)
      self.crew:submit(batch)
      self.ahead[number] = batch
    end
  end
end

function Loader:fetch(epoch, number)
  local plan = self:plan(epoch)
  if self.workers == 0 then return new_batch(self, plan, number):fill(self.produce) end
  self.crew = self.crew or start_crew(self, plan)
  submit(self, plan, number, number + AHEAD)
  local batch <close> = self.ahead[number] -- after an error or an interrupt, it is made again
  self.ahead[number] = nil
  local fields
  repeat fields = { self.crew:take(batch) } until fields[1]
  return table.unpack(fields)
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
---@field name (fun(sample: any): string)? for `names`; by default a string, or its field path, file, image or name
---@field workers integer? threads; with 0, the default, the transform runs in the caller
---@field seed integer? of the order and the transform's randomness; by default, from torch's seed

---Makes a sampler's batches, by running a transform on each sample, on worker threads if asked.
---@param given data.LoaderOptions
---@return data.Loader
return function(given)
  options.check(given, { "samples", "transform", "sampler", "workers", "seed", "name" })
  local samples, transform, sampler = given.samples, given.transform, given.sampler
  local listed = type(samples) == "table" or core.isList(samples)
  if not listed and type(samples) ~= "number" then error("samples must be a data.List, an array or a count", 2) end
  if not is_callable(transform) then error("transform must be a function", 2) end
  if type(sampler) ~= "table" or not sampler.plan then error("sampler must be one, such as data.ShuffleSampler", 2) end
  if given.name and type(given.name) ~= "function" then error("name must be a function", 2) end
  local name_of = producer(samples, given.name or default_name)
  local loader = {
    name = function(number)
      local name = name_of(number)
      return type(name) == "string" and name or "sample " .. number
    end,
    count = listed and #samples or options.integer(given, "samples", 0),
    sampler = sampler,
    seed = options.integer(given, "seed", math.mininteger, torch.getRNGState()[1]),
    workers = options.integer(given, "workers", 0, 0),
    produce = producer(samples, transform),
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
