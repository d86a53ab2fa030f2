-- Makes a batch that has a bad sample again, a sample at a time, with a stand-in for each bad one or without it.
local mistake = require "nnlua.mistake"
local torch = require "torch"

---@class data.Failure
---@field problem nnlua.Mistake what the transform raised
---@field tried integer[] the sample that was planned, and then its stand-ins. The last is the one that failed
---@field random torch.Generator which depends only on the seed, the epoch and the place in it

---@class data.Workshop how a loader makes one slot of a batch
---@field start fun(number: integer, slot: integer): data.Batch
---@field finish fun(batch: data.Batch): torch.Tensor[]
---@field random fun(slot: integer): torch.Generator
---@field rescue fun(failure: data.Failure): integer?

---@param shop data.Workshop
---@param batch data.Batch
---@param number integer
---@param slot integer
---@return torch.Tensor[]? fields
---@return integer? number
local function settle(shop, batch, number, slot)
  local failure = { tried = { number }, random = shop.random(slot) }
  while true do
    local made, result = mistake.catch(shop.finish, batch)
    if made then return result, failure.tried[#failure.tried] end
    failure.problem = result
    local stand_in = shop.rescue(failure)
    if not stand_in then return nil end
    failure.tried[#failure.tried + 1], batch = stand_in, shop.start(stand_in, slot)
  end
end

---@param a torch.Tensor[]
---@param b torch.Tensor[]
---@return boolean
local function are_alike(a, b)
  for field, x in ipairs(a) do
    if not (b[field] and x:dtype() == b[field]:dtype() and x:isSameSizeAs(b[field])) then return false end
  end
  return #a == #b
end

---@param shop data.Workshop
---@param planned integer[]
---@return torch.Tensor[] fields none if every sample is left out
---@return integer[] numbers of the samples in them
return function(shop, planned)
  local batches, rows, numbers, fields = {}, {}, {}, {}
  for slot, number in ipairs(planned) do batches[slot] = shop.start(number, slot) end
  for slot, batch in ipairs(batches) do
    rows[#rows + 1], numbers[#numbers + 1] = settle(shop, batch, planned[slot], slot)
    if rows[1] and not are_alike(rows[1], rows[#rows]) then
      mistake.raise("samples of one batch differ: the values of sample %d have other sizes or types than those of "
        .. "sample %d", numbers[#rows], numbers[1])
    end
  end
  for field in ipairs(rows[1] or {}) do
    local parts = {}
    for i, row in ipairs(rows) do parts[i] = row[field] end
    fields[field] = torch.cat(parts, 1)
  end
  return fields, numbers
end
