-- Torch7's storages. Each is a vector that views the whole of one.
local Sizes = require "torch.sizes"
local strided = require("sys.core").strided
---@class torch
---@field ByteStorage torch.NewStorage # A storage of so many zero bytes, or of an array's numbers.
---@field IntStorage torch.NewStorage # A storage of so many zero ints, or of an array's numbers.
---@field FloatStorage torch.NewStorage # A storage of so many zero floats, or of an array's numbers.
---@field DoubleStorage torch.NewStorage # A storage of so many zero doubles, or of an array's numbers.
local torch = require "torch"
---@class torch.Tensor
local Tensor = require("torch.core").methods

---@alias torch.NewStorage fun(contents: integer|number[]|nil): torch.Storage

---The elements that tensors view, by their place from 1. Two are equal if they are the same memory.
---@class torch.Storage
---@field elements torch.Tensor
---@field [integer] number
local Storage = torch.class("torch.Storage", nil, {})

function Storage.__index(self, key) return type(key) == "number" and self.elements[key] or Storage[key] end
function Storage.__newindex(self, place, value) self.elements[place] = value end
function Storage.__len(self) return self:size() end
function Storage.__eq(a, b)
  return torch.isTypeOf(a, Storage) and torch.isTypeOf(b, Storage) and a.elements:isSetTo(b.elements)
end
function Storage.__tostring(self) return (tostring(self.elements):gsub("Tensor of size", "Storage of size")) end

---The number of elements.
---@return integer
function Storage:size() return self.elements:nElement() end

---The elements as an array.
---@return number[]
function Storage:totable() return self.elements:totable() end

---Sets every element.
---@param value number
---@return self
function Storage:fill(value)
  self.elements:fill(value)
  return self
end

---Takes the elements of another storage of its size.
---@param other torch.Storage
---@return self
function Storage:copy(other)
  self.elements:copy(other.elements)
  return self
end

---The elements as the bytes of a string.
---@return string
function Storage:string()
  local characters = self.elements:byte():totable()
  for i, code in ipairs(characters) do characters[i] = string.char(code) end
  return table.concat(characters)
end

---A tensor that views the storage, which is what `torch.Tensor(storage, ...)` gives.
---@param offset integer? 1
---@param sizes any an array; all that follows the offset
---@param strides any an array; contiguous
---@param ... integer more sizes and strides in turn, if those two are numbers
---@return torch.Tensor
function Storage:view(offset, sizes, strides, ...)
  offset = offset or 1
  if type(sizes) ~= "table" then
    local listed = { sizes or self:size() - offset + 1, strides or 1, ... }
    sizes, strides = {}, {}
    for i = 1, #listed, 2 do sizes[#sizes + 1], strides[#strides + 1] = listed[i], listed[i + 1] or 1 end
  elseif not strides then
    strides = { [#sizes] = 1 }
    for dim = #sizes - 1, 1, -1 do strides[dim] = strides[dim + 1] * sizes[dim + 1] end
  end
  return strided(self.elements, offset - 1, sizes, strides)
    or torch.fail("a view of size %s at %s reaches outside a storage of %d", table.concat(sizes, "x"), offset, #self)
end

---The storage that the tensor views.
---@return torch.Storage
function Tensor:storage() return setmetatable({ elements = self:wholeStorage() }, Storage) end

for _, name in ipairs { "Byte", "Int", "Float", "Double" } do
  torch[name .. "Storage"] = function(contents) return torch[name .. "Tensor"](contents):storage() end
end

---An array of sizes, as `x:size()` gives.
---@param contents any how many zeros, or an array of sizes
---@return torch.Sizes
function torch.LongStorage(contents)
  local sizes = setmetatable({}, Sizes)
  return type(contents) == "table" and sizes:copy(contents) or sizes:resize(contents or 0)
end
