-- Lua's operators on tensors. Each gives a new tensor.
local core = require "torch.core"
local torch, metatable = core.functions, core.metatable

metatable.__add, metatable.__sub = torch.add, torch.csub
metatable.__div, metatable.__mod, metatable.__pow = torch.div, torch.remainder, torch.pow
metatable.__len = function(x) return x:size() end
metatable.__unm = function(x) return torch.neg(x) end

-- Between vectors and matrices, * is the matrix product, as in Torch7. Torch7 has it for nothing else.
function metatable.__mul(a, b)
  local left, right = torch.isTensor(a) and a:dim() or 0, torch.isTensor(b) and b:dim() or 0
  if left == 0 or right == 0 or left > 2 or right > 2 then return torch.mul(a, b) end
  if left == 2 then return right == 2 and torch.mm(a, b) or torch.mv(a, b) end
  if right == 2 then torch.fail "a vector times a matrix: use torch.mm for their product, or torch.cmul by element" end
  return a:dot(b)
end

---@param x any a number, or a tensor of one
---@return number
local function number(x)
  return type(x) == "number" and x or x:item()
end

-- Inside `forward` a sum is a tensor, and these let it be compared all the same.
function metatable.__lt(a, b) return number(a) < number(b) end
function metatable.__le(a, b) return number(a) <= number(b) end
