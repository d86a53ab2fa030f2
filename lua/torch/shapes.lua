-- Views, joins and selections that are made of simpler ones.
local core = require "torch.core"
---@class torch
local torch = core.functions
---@class torch.Tensor
local Tensor = core.methods

Tensor.nDimension, Tensor.numel = Tensor.dim, Tensor.nElement

---Whether the two have the same sizes.
---@param other torch.Tensor
---@return boolean
function Tensor:isSameSizeAs(other) return table.concat(self:size(), "x") == table.concat(other:size(), "x") end

---`view`, with the sizes of another tensor.
---@param other torch.Tensor
---@return torch.Tensor
function Tensor:viewAs(other) return self:view(other:size()) end

---`expand`, to the sizes of another tensor.
---@param other torch.Tensor
---@return torch.Tensor
function Tensor:expandAs(other) return self:expand(other:size()) end

---`resize`, to the sizes of another tensor.
---@param other torch.Tensor
---@return torch.Tensor self
function Tensor:resizeAs(other) return self:resize(other:size()) end

---The tensor itself if it is contiguous, and otherwise a copy.
---@return torch.Tensor
function Tensor:contiguous() return self:isContiguous() and self or self:clone() end

---A matrix transposed, as a view.
---@return torch.Tensor
function Tensor:t()
  if self:dim() ~= 2 then torch.fail("t: expected a matrix, but got %d dimensions", self:dim()) end
  return self:transpose(1, 2)
end

---The view between a first and a last index, for each dimension in turn.
---@param ... integer
---@return torch.Tensor
function Tensor:sub(...)
  local bounds, ranges = { ... }, {}
  for i = 1, #bounds, 2 do
    ranges[#ranges + 1] = { bounds[i], bounds[i + 1] }
  end
  return self[ranges]
end

---Views of `size` slices each; the last may be shorter.
---@param size integer
---@param dim integer? 1
---@return torch.Tensor[]
function Tensor:split(size, dim)
  if size < 1 then torch.fail("split: a part cannot have size " .. size) end
  local parts, length = {}, self:size(dim or 1)
  for first = 1, length, size do
    parts[#parts + 1] = self:narrow(dim or 1, first, math.min(size, length - first + 1))
  end
  return parts
end

---Views that divide it into at most `count` parts; the last may be shorter.
---@param count integer
---@param dim integer? 1
---@return torch.Tensor[]
function Tensor:chunk(count, dim)
  if count < 1 then torch.fail("chunk: there cannot be %s parts", count) end
  return self:split(math.max(1, -(-self:size(dim or 1) // count)), dim)
end

---A copy, tiled so many times along each dimension.
---@param ... any counts, or a table of them
---@return torch.Tensor
function Tensor:repeatTensor(...)
  local times, result = { ... }, self
  if type(times[1]) == "table" then times = times[1] end
  if #times < self:dim() then torch.fail "repeatTensor: give a count for every dimension" end
  while result:dim() < #times do
    result = result:unsqueeze(1)
  end
  for dim, count in ipairs(times) do
    if count < 0 then torch.fail("repeatTensor: a count cannot be %s", count) end
    local apart, joined = result:size(), result:size()
    table.insert(apart, dim, count)
    joined[dim] = count * joined[dim]
    result = result:unsqueeze(dim):expand(apart):reshape(joined)
  end
  return result
end

local cat_list = torch.cat

---Joins a list of tensors, or two, along a dimension: the last unless told.
---@param first torch.Tensor[]|torch.Tensor
---@param second any
---@param dim any
---@return torch.Tensor
function torch.cat(first, second, dim, ...)
  if torch.isTensor(first) and (type(second) == "table" or torch.isTensor(dim)) then -- a destination
    local joined = torch.cat(second, dim, ...)
    return first:resizeAs(joined):copy(joined)
  end
  if torch.isTensor(first) then return cat_list({ first, second }, dim) end
  return cat_list(first, second)
end
Tensor.cat = torch.cat

---Joins tensors of one size along a new dimension.
---@param tensors torch.Tensor[]
---@param dim integer? 1
---@return torch.Tensor
function torch.stack(tensors, dim)
  local slices = {}
  for i, tensor in ipairs(tensors) do
    slices[i] = tensor:unsqueeze(dim or 1)
  end
  return torch.cat(slices, dim or 1)
end

---Where a mask holds, as indices into its flattened elements.
---@param mask torch.Tensor
---@return torch.Tensor
local function places(mask)
  local flat = mask:detach():ne(0):reshape(mask:nElement())
  return (select(2, flat:topk(flat:sum(1):item(), 1, true)))
end

---The subscripts of the elements that are not 0, one to a row.
---@return torch.Tensor
function Tensor:nonzero()
  local rest, columns = places(self):csub(1), {}
  for dim = self:dim(), 1, -1 do
    columns[dim] = torch.remainder(rest, self:size(dim)):add(1)
    rest:div(self:size(dim))
  end
  return torch.stack(columns, 2)
end

---A vector of the elements where the mask is not 0.
---@param mask torch.Tensor byte
---@return torch.Tensor
function Tensor:maskedSelect(mask) return self:reshape(self:nElement()):index(1, places(mask:expandAs(self))) end

---Sets the elements where the mask is not 0.
---@param mask torch.Tensor byte
---@param value number|torch.Tensor
---@return torch.Tensor self
function Tensor:maskedFill(mask, value)
  if type(value) == "number" then value = torch.tensor(value, self:dtype()) end
  return self:copy(torch.where(mask:expandAs(self), value:typeAs(self), self))
end

---Puts the elements of `source`, in order, where the mask holds.
---@param mask torch.Tensor byte
---@param source torch.Tensor
---@return torch.Tensor self
function Tensor:maskedCopy(mask, source)
  return self:copy(self:reshape(self:nElement()):indexCopy(1, places(mask:expandAs(self)), source:reshape(-1)))
end

---`x[key]`: the elements that a byte mask picks, or the rows that a long vector lists.
---@param key torch.Tensor
---@return torch.Tensor
function Tensor:take(key) return key:dtype() == "byte" and self:maskedSelect(key) or self:index(1, key) end

---`x[key] = value`
---@param key torch.Tensor
---@param value number|torch.Tensor
---@return torch.Tensor self
function Tensor:put(key, value)
  if key:dtype() ~= "byte" then return self:indexCopy(1, key, value) end
  if type(value) == "number" or value:dim() == 0 then return self:maskedFill(key, value) end
  return self:maskedCopy(key, value)
end
