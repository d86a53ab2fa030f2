-- Where two pieces of plain data first differ.
local plain = require "dist.plain"
local torch = require "torch"

local LONGEST_TEXT = 200

local function show(value)
  if value == nil then return "nothing" end
  if torch.isTensor(value) then
    return ("a %s tensor of size %s"):format(value:dtype(), table.concat(value:size(), "x"))
  end
  if type(value) == "table" then return "a table" end
  if type(value) == "string" then
    return ("'%s%s'"):format(value:sub(1, LONGEST_TEXT), #value > LONGEST_TEXT and "..." or "")
  end
  return tonumber(tostring(value)) == value and tostring(value)
    or math.type(value) == "float" and ("%.17g"):format(value) or tostring(value)
end

local function same(a, b) return a == b or a ~= a and b ~= b end

---@param a any
---@param b any
---@param place string
---@return string? place nil if they are equal
---@return string? in_a
---@return string? in_b
local function difference(a, b, place)
  if torch.isTensor(a) and torch.isTensor(b) then
    if show(a) ~= show(b) then return place, show(a), show(b) end
    if a:equal(b) then return nil end
    a, b = a:reshape(-1), b:reshape(-1)
    for i = 1, a:nElement() do
      if not same(a[i], b[i]) then return plain.place(place, i), show(a[i]), show(b[i]) end
    end
  elseif type(a) == "table" and type(b) == "table" then
    for _, key in ipairs(plain.keys(a, b)) do
      local found, in_a, in_b = difference(a[key], b[key], plain.place(place, key))
      if found then return found, in_a, in_b end
    end
  elseif not same(a, b) then
    return place, show(a), show(b)
  end
  return nil
end

return difference
