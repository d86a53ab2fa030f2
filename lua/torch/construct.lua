-- Constructors and element types.
local Sizes = require "torch.sizes"
local core = require "torch.core"
---@class torch
local torch = core.functions
---@class torch.Tensor
local Tensor = core.methods

local TORCH7_NAMES = {
  byte = "torch.ByteTensor",
  int = "torch.IntTensor",
  long = "torch.LongTensor",
  half = "torch.HalfTensor",
  bfloat16 = "torch.BFloat16Tensor",
  float = "torch.FloatTensor",
  double = "torch.DoubleTensor",
}

---A constructor that takes sizes, a nested table of numbers, a tensor or storage to share, or nothing.
---@param dtype torch.dtype
---@return fun(...: integer|table|torch.Tensor): torch.Tensor
local function constructor(dtype)
  ---@param first any a size, for zeros; a nested table of numbers; or a tensor to share
  ---@param ... integer further sizes
  ---@return torch.Tensor
  return function(first, ...)
    if type(first) == "number" then return torch.empty(dtype, first, ...):zero() end
    if getmetatable(first) == Sizes and dtype ~= "long" then -- which in Torch7 views it as the storage that it is
      return torch.empty(dtype, first):zero()
    end
    if torch.isTypeOf(first, "torch.Storage") then return first:view(...):to(dtype) end
    if type(first) == "table" then return torch.tensor(first, dtype) end
    if first == nil then return torch.empty(dtype, 0) end
    if not torch.isTensor(first) then torch.fail("expected sizes, a table or a tensor, not a " .. type(first)) end
    ---@cast first torch.Tensor
    return torch.empty(dtype, 0):set(first:to(dtype))
  end
end

---Makes tensors of bytes, from 0 to 255.
torch.ByteTensor = constructor "byte"
---Makes tensors of 32-bit integers.
torch.IntTensor = constructor "int"
---Makes tensors of 64-bit integers, as labels and indices are.
torch.LongTensor = constructor "long"
---Makes tensors of IEEE 16-bit floats.
torch.HalfTensor = constructor "half"
---Makes tensors of 16-bit floats with the range of float.
torch.BFloat16Tensor = constructor "bfloat16"
---Makes tensors of 32-bit floats.
torch.FloatTensor = constructor "float"
---Makes tensors of 64-bit floats.
torch.DoubleTensor = constructor "double"
---The same as `torch.IntTensor`.
torch.CharTensor = torch.IntTensor
---The same as `torch.IntTensor`.
torch.ShortTensor = torch.IntTensor

-- `x.new(...)` constructs a tensor of x's type.
Tensor.new = setmetatable({}, { __index = function(_, dtype) return constructor(dtype) end })

---Sets the type of `torch.Tensor`, of `torch.zeros` and its like, and of new modules.
---@param name string "torch.FloatTensor", as at the start, or "torch.DoubleTensor"
function torch.setdefaulttensortype(name)
  local dtype = torch.empty(name, 0):dtype()
  if dtype ~= "float" and dtype ~= "double" then torch.fail("the default type is float or double, not %s", dtype) end
  core.default, torch.Tensor = dtype, dtype == "float" and torch.FloatTensor or torch.DoubleTensor
end
torch.setdefaulttensortype "float"

---The name of the type that `torch.Tensor` makes.
---@return string
function torch.getdefaulttensortype() return TORCH7_NAMES[core.default] end

---Raises an error that says what to write instead: nnlua runs on CPUs.
function Tensor:cuda() require "torch.gpu" ":cuda()" end -- luacheck: no self

---Raises an error that says what to write instead: nnlua runs on CPUs.
function torch.CudaTensor() require "torch.gpu" "torch.CudaTensor" end

---The tensor as bytes. Floats truncate.
---@return torch.Tensor
function Tensor:byte() return self:to "byte" end
---The tensor as 32-bit integers. Floats truncate.
---@return torch.Tensor
function Tensor:int() return self:to "int" end
---The tensor as 64-bit integers. Floats truncate.
---@return torch.Tensor
function Tensor:long() return self:to "long" end
---The tensor in IEEE 16-bit floats, rounded to the nearest and ties to even.
---@return torch.Tensor
function Tensor:half() return self:to "half" end
---The tensor in bfloat16, rounded to the nearest and ties to even.
---@return torch.Tensor
function Tensor:bfloat16() return self:to "bfloat16" end
---The tensor as 32-bit floats: itself if it is.
---@return torch.Tensor
function Tensor:float() return self:to "float" end
---The tensor as 64-bit floats: itself if it is.
---@return torch.Tensor
function Tensor:double() return self:to "double" end

---The tensor with the type of another.
---@param other torch.Tensor
---@return torch.Tensor
function Tensor:typeAs(other) return self:to(other:dtype()) end

---Torch7's name for the type, or with a name the tensor as that type.
---@param name string?
---@return any
function Tensor:type(name) return name and self:to(name) or TORCH7_NAMES[self:dtype()] end

---Sets every element to 0.
---@return torch.Tensor self
function Tensor:zero() return self:fill(0) end

---A new tensor with the type and size of `x`.
---@param x torch.Tensor
---@param value number
---@return torch.Tensor
function torch.fullLike(x, value) return torch.empty(x:dtype(), x:size()):fill(value) end

---A new tensor of zeros.
---@param ... integer|integer[] sizes
---@return torch.Tensor
function torch.zeros(...) return torch.empty(core.default, ...):fill(0) end

---A new tensor of ones.
---@param ... integer|integer[] sizes
---@return torch.Tensor
function torch.ones(...) return torch.empty(core.default, ...):fill(1) end

---Uniform in [0, 1).
---@param ... integer|integer[] sizes
---@return torch.Tensor
function torch.rand(...) return torch.empty(core.default, ...):uniform() end

---Standard normal.
---@param ... integer|integer[] sizes
---@return torch.Tensor
function torch.randn(...) return torch.empty(core.default, ...):normal() end

---@param first number
---@param step number
---@param count integer
local function progression(first, step, count)
  return torch.empty("double", count):fill(1):cumsum():csub(1):mul(step):add(first):to(core.default)
end

---From `first` to `last` inclusive.
---@param first number
---@param last number
---@param step number? 1
---@return torch.Tensor
function torch.range(first, last, step)
  step = step or 1
  if step == 0 then torch.fail "range: the step is 0" end
  return progression(first, step, math.max(0, math.floor((last - first) / step + 1e-10) + 1))
end

---Evenly spaced numbers from `first` to `last` inclusive.
---@param first number
---@param last number
---@param count integer? 100
---@return torch.Tensor
function torch.linspace(first, last, count)
  count = count or 100
  return progression(first, (last - first) / math.max(1, count - 1), count)
end

---A matrix with ones on its diagonal and zeros elsewhere.
---@param rows integer
---@param columns integer?
---@return torch.Tensor
function torch.eye(rows, columns)
  return torch.range(1, rows):view(rows, 1):eq(torch.range(1, columns or rows)):to(core.default)
end

---1 to `count` in random order, as a long tensor.
---@param count integer
---@return torch.Tensor
function torch.randperm(count) return (select(2, torch.empty("double", count):uniform():sort())) end
