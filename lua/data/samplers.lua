-- Samplers decide which samples make up each batch of an epoch.
local core = require "data.core"
local mistake = require "nnlua.mistake"
local options = require "data.options"
local plans = require "data.plans"
local torch = require "torch"

local samplers = {}

---Any table with this method is a sampler. It returns the epoch's batches, each an array of sample numbers from 1 to
---`count`, and takes all its randomness from `random`, which the loader seeds from its seed and the epoch.
---@class data.Sampler
---@field plan fun(self: data.Sampler, count: integer, random: torch.Generator): table[] # The epoch's batches.

local function cut(numbers, size)
  local parts = {}
  for first = 1, #numbers - size + 1, size do
    parts[#parts + 1] = table.move(numbers, first, first + size - 1, 1, {})
  end
  return parts
end

local function count_batches(count, size) return -(-count // size) end

---Every sample once, in order. The last batch may be short. Several ranks each take a run of the same batches, so
---their results in rank order are those of one.
---@param given {batchSize: integer, rank: integer?, ranks: integer?}
---@return data.Sampler
function samplers.SequentialSampler(given)
  given = options.check("data.SequentialSampler", given, { "batchSize", "rank", "ranks" })
  local size = options.integer(given, "batchSize", 1)
  local rank, ranks = options.integer(given, "rank", 0, 0), options.integer(given, "ranks", 1, 1)
  return plans.sampler(function(count)
    local all = count_batches(count, size)
    local earlier = all * rank // ranks
    return all * (rank + 1) // ranks - earlier, function(number)
      local batch, before = {}, (earlier + number - 1) * size
      for i = 1, math.min(size, count - before) do batch[i] = before + i end
      return batch
    end
  end)
end

---Every sample once, in a new order each epoch. `dropLast` leaves out a short last batch.
---@param given {batchSize: integer, dropLast: boolean?}
---@return data.Sampler
function samplers.ShuffleSampler(given)
  given = options.check("data.ShuffleSampler", given, { "batchSize", "dropLast" })
  local size, drop_last = options.integer(given, "batchSize", 1), given.dropLast
  return plans.sampler(function(count, random)
    if drop_last and count < size then mistake.raise("%d samples are too few for a batch of %d", count, size) end
    local part = core.permutation(count, random)
    return drop_last and count // size or count_batches(count, size), function(number)
      local before = (number - 1) * size
      return part(before + 1, math.min(size, count - before))
    end
  end)
end

-- The sample numbers of each identity, in order of first appearance.
local function group_by_label(labels)
  local identities, by_label = {}, {}
  for number, label in ipairs(labels) do
    if not by_label[label] then
      by_label[label] = {}
      identities[#identities + 1] = by_label[label]
    end
    table.insert(by_label[label], number)
  end
  return identities
end

local function draw_groups(members, instances, random)
  local order = table.move(members, 1, #members, 1, {})
  if #members < instances then
    for i = 1, instances do order[i] = members[random:random(1, #members)] end
  end
  random:shuffle(order)
  return cut(order, instances)
end

-- Takes a group from each of `count` identities, and removes those that have no more.
local function draw_batch(available, count, random)
  local batch, chosen = {}, {}
  for i = 1, count do
    local place = random:random(1, #available)
    chosen[i], available[place] = available[place], available[#available]
    available[#available] = nil
  end
  for _, groups in ipairs(chosen) do
    local group = table.remove(groups)
    table.move(group, 1, #group, #batch + 1, batch)
    if #groups > 0 then available[#available + 1] = groups end
  end
  return batch
end

---Batches of `batchSize // instances` different identities with `instances` samples each, for triplet mining. An
---identity with too few samples repeats some. The epoch ends when too few identities have samples left, so its length
---varies.
---@param given {labels: torch.Tensor|integer[], batchSize: integer, instances: integer}
---@return data.Sampler
function samplers.IdentitySampler(given)
  given = options.check("data.IdentitySampler", given, { "labels", "batchSize", "instances" })
  local size, instances = options.integer(given, "batchSize", 1), options.integer(given, "instances", 1)
  local labels = given.labels --[[@as any]]
  if torch.isTensor(labels) and labels:dim() == 1 then labels = labels:totable() end
  if type(labels) ~= "table" then error("labels must be a tensor of one dimension, or an array", 2) end
  local identities, label_count, per_batch = group_by_label(labels), #labels, size // instances
  if per_batch == 0 then mistake.raise("a batch of %d cannot hold %d instances of an identity", size, instances) end
  if #identities < per_batch then
    mistake.raise("a batch of %d with %d instances of each identity needs %d identities, but the data has %d",
      size, instances, per_batch, #identities)
  end
  return {
    plan = function(_, count, random)
      if count ~= label_count then mistake.raise("the sampler has %d labels for %d samples", label_count, count) end
      local available, batches = {}, {}
      for i, members in ipairs(identities) do available[i] = draw_groups(members, instances, random) end
      while #available >= per_batch do batches[#batches + 1] = draw_batch(available, per_batch, random) end
      return batches
    end,
  }
end

return samplers
