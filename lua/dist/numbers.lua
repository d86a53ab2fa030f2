-- Allreduce of a number or of nested tables of numbers. A result is an integer if it is one on every rank, and exact.
local core = require "dist.core"
local plain = require "dist.plain"
local request = require "dist.request"
local torch = require "torch"

local MAX_DEPTH = 100

-- A copy of `value` with f(number, place) for each number, called in the same order on every rank.
local function map(value, f, place, depth)
  if type(value) == "number" then return f(value, place) end
  if type(value) ~= "table" then
    torch.fail("allreduce takes a tensor, a number or tables of numbers, not a %s%s",
      torch.isTensor(value) and "tensor" or type(value), place == "" and "" or " at " .. place)
  end
  if depth == MAX_DEPTH then torch.fail("cannot reduce a table that holds itself or is nested 100 deep") end
  local copy = {}
  for _, key in ipairs(plain.keys(value)) do copy[key] = map(value[key], f, plain.place(place, key), depth + 1) end
  return copy
end

---@param comm dist.Communicator
---@param value number|table
---@param op dist.Reduction
---@return dist.Request
return function(comm, value, op)
  local numbers, places = {}, {}
  local slots = map(value, function(number, place)
    numbers[#numbers + 1], places[#places + 1] = number, place
    return #numbers
  end, "", 0)

  -- The second half of `floats` ends up other than 0 where any rank has a float.
  local count, mark = #numbers, op == "min" and -1 or 1
  local floats, integers = torch.empty("double", { 2 * count }), torch.empty("long", { count })
  for slot, number in ipairs(numbers) do
    local is_float = math.type(number) == "float"
    floats[slot], floats[count + slot], integers[slot] = number, is_float and mark or 0, is_float and 0 or number
  end

  local label = type(value) == "number" and "allreduce of a number"
    or ("allreduce of {%s}"):format(table.concat(places, ", "))
  local function result(slot) return floats[count + slot] == 0 and integers[slot] or floats[slot] end
  return request(function() return map(slots, result, "", 0) end,
    core.reduce(comm, label, op, floats), core.reduce(comm, label, op, integers))
end
