-- Inputs, outputs and gradients are tensors, or tables that nest them.
local torch = require "torch"

local nested = {}

---A plain table's array indices and then its string keys, sorted, so that nothing depends on the order of `pairs`.
---@param t table
---@return (integer|string)[]
function nested.keys(t)
  local keys, names = {}, {}
  for key in pairs(t) do
    table.insert(math.type(key) == "integer" and keys or names, key)
  end
  table.sort(keys)
  table.sort(names, function(a, b) return tostring(a) < tostring(b) end)
  return table.move(names, 1, #names, #keys + 1, keys)
end

---@param value any
---@return boolean
function nested.isPlainTable(value) return type(value) == "table" and getmetatable(value) == nil end

---Whether a tensor has a floating type, and so can have a gradient.
---@param x torch.Tensor
---@return boolean
function nested.isReal(x) return x:dtype() ~= "long" and x:dtype() ~= "int" and x:dtype() ~= "byte" end

---A copy of `value` with each tensor replaced by `fn(tensor, its counterpart in other)`.
---@param value any
---@param fn fun(tensor: torch.Tensor, counterpart: any): any
---@param other any
---@return any
function nested.map(value, fn, other)
  if torch.isTensor(value) then return fn(value, other) end
  if not nested.isPlainTable(value) then return value end
  if other ~= nil and type(other) ~= "table" then
    torch.fail("expected a table of tensors, not a " .. torch.type(other))
  end
  for _, key in ipairs(other and nested.keys(other) or {}) do
    if value[key] == nil then torch.fail("the gradient has an item [%s], but what it belongs to has none", key) end
  end
  local copy = {}
  for _, key in ipairs(nested.keys(value)) do
    copy[key] = nested.map(value[key], fn, other and other[key] or nil)
  end
  return copy
end

---New tables around new views of the same elements, which a later `set` or `resize` leaves alone.
---@param value any
---@return any
function nested.copy(value)
  return nested.map(value, function(tensor) return tensor:detach() end)
end

---The tensors of `value`, in order.
---@param value any
---@return torch.Tensor[]
function nested.flatten(value)
  local tensors = {}
  nested.map(value, function(tensor) tensors[#tensors + 1] = tensor end)
  return tensors
end

---What `other` has in the place of each tensor of `value`; false where it has nothing.
---@param value any
---@param other any
---@return (torch.Tensor|false)[]
function nested.counterparts(value, other)
  local found = {}
  nested.map(value, function(_, counterpart)
    if counterpart and not torch.isTensor(counterpart) then
      torch.fail("expected a tensor, not a " .. type(counterpart))
    end
    found[#found + 1] = counterpart or false
  end, other)
  return found
end

---`value` with its tensors replaced, in order, by `tensors`.
---@param value any
---@param tensors torch.Tensor[]
---@return any
function nested.refill(value, tensors)
  local taken = 0
  return nested.map(value, function()
    taken = taken + 1
    return tensors[taken]
  end)
end

---Whether the two have the same nesting and equal contents.
---@param a any
---@param b any
---@return boolean
function nested.equal(a, b)
  if rawequal(a, b) then return true end
  if torch.isTensor(a) and torch.isTensor(b) then return a:isSetTo(b) or a:equal(b) end
  if not (nested.isPlainTable(a) and nested.isPlainTable(b)) or #nested.keys(a) ~= #nested.keys(b) then return false end
  for key, value in pairs(a) do
    if not nested.equal(value, b[key]) then return false end
  end
  return true
end

return nested
