-- Torch7's other call shapes for functions that are defined elsewhere: a destination first, or a number for a tensor.
local core = require "torch.core"
---@class torch
local torch = core.functions
---@class torch.Tensor
---@field zeros torch.Refill # Resizes it and fills it with zeros.
---@field ones torch.Refill # Resizes it and fills it with ones.
---@field rand torch.Refill # Resizes it and fills it uniformly from [0, 1).
---@field randn torch.Refill # Resizes it and fills it from the standard normal distribution.
---@field range torch.Refill # Resizes it and fills it as `torch.range` does.
---@field linspace torch.Refill # Resizes it and fills it as `torch.linspace` does.
---@field eye torch.Refill # Resizes it and makes it an identity matrix.
---@field randperm torch.Refill # Resizes it and fills it with 1 to n in random order.
---@field mv torch.Refill # Resizes it and fills it with a matrix times a vector.
---@field ger torch.Refill # Resizes it and fills it with the outer product of two vectors.
---@field bmm torch.Refill # Resizes it and fills it with the products of two batches of matrices.
local Tensor = core.methods

---@alias torch.Refill fun(self: torch.Tensor, ...: any): torch.Tensor

---@param destination torch.Tensor
---@param value torch.Tensor
local function refill(destination, value) return destination:resizeAs(value):copy(value) end

local OPERANDS = {
  zeros = 0, ones = 0, rand = 0, randn = 0, range = 0, linspace = 0, eye = 0, randperm = 0, mv = 2, ger = 2, bmm = 2,
}
for name, operands in pairs(OPERANDS) do
  local make = torch[name]
  Tensor[name] = function(self, ...) return refill(self, make(...)) end
  torch[name] = function(...) return (torch.isTensor((select(operands + 1, ...))) and Tensor[name] or make)(...) end
end

for _, name in ipairs { "max", "min", "sort", "topk" } do
  local rank = torch[name]
  torch[name] = function(values, indices, x, ...)
    if not torch.isTensor(x) then return rank(values, indices, x, ...) end
    local found, places = rank(x, ...)
    return refill(values, found), refill(indices, places or torch.fail("%s: indices need a dimension", name))
  end
  Tensor[name] = torch[name]
end

local IS_WHOLE = { floor = true, ceil = true, round = true }
for name in ("abs sign floor ceil round exp log log1p sqrt sin cos tan tanh sigmoid"):gmatch "%S+" do
  local of_tensor = torch[name]
  torch[name] = function(x, ...)
    if type(x) ~= "number" then return of_tensor(x, ...) end
    local result = of_tensor(torch.tensor(x, "double")):item()
    return IS_WHOLE[name] and math.tointeger(result) or result
  end
end
