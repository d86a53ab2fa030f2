-- What `x:size()` gives.

---An array of sizes. It is a Lua array that `torch.Tensor` takes for a shape, and not for elements.
---@class torch.Sizes
---@field [integer] integer
local Sizes = setmetatable(require("torch.core").sizes, {})
Sizes.__index, Sizes.__typename = Sizes, "torch.LongStorage"

---How many sizes there are.
---@return integer
function Sizes:size() return #self end

---The sizes as a plain array.
---@return integer[]
function Sizes:totable() return table.move(self, 1, #self, 1, {}) end

---Sets every size.
---@param size integer
---@return self
function Sizes:fill(size)
  for i = 1, #self do self[i] = size end
  return self
end

---Drops the last sizes, or adds zeros.
---@param count integer
---@return self
function Sizes:resize(count)
  for i = 1, math.max(count, #self) do self[i] = i <= count and (self[i] or 0) or nil end
  return self
end

---Takes another array's sizes.
---@param other integer[]
---@return self
function Sizes:copy(other) return table.move(other, 1, #other, 1, self) end

function Sizes:__tostring() return "{" .. table.concat(self, ", ") .. "}" end

return Sizes
