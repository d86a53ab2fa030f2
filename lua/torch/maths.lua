-- Arithmetic that is made of simpler arithmetic, and so has its gradient derived like any other Lua code.
local core = require "torch.core"
---@class torch
local torch = core.functions

---It takes `[result,] [keep,] x, [factor,] a, b`. As a method it works in place.
---@alias torch.AddProduct fun(x: torch.Tensor, ...: torch.Operand): torch.Tensor

---@class torch.Tensor
---@field addcmul torch.AddProduct # x + factor * a * b, element by element.
---@field addcdiv torch.AddProduct # x + factor * a / b, element by element.
---@field addmm torch.AddProduct # keep * x + factor * the product of two matrices.
---@field addmv torch.AddProduct # keep * x + factor * a matrix times a vector.
---@field baddbmm torch.AddProduct # Adds the products of two batches of matrices.
---@field addr torch.AddProduct # keep * x + factor * the outer product of two vectors.
local Tensor = core.methods

---Whether no element is 0.
---@return boolean
function Tensor:all() return not self:detach():eq(0):any() end

---Whether any element is not 0.
---@return boolean
function Tensor:any() return self:detach():ne(0):reshape(self:nElement()):sum(1):item() > 0 end

---Whether the sizes and all elements are equal.
---@param other torch.Tensor
---@return boolean
function Tensor:equal(other) return self:isSameSizeAs(other) and not self:ne(other):any() end

---@param x torch.Tensor
local function widened(x) return (x:dtype() == "byte" or x:dtype() == "int") and x:long() or x end

---The sum of the products of the two's elements.
---@param other torch.Tensor with as many elements
---@return any # a number, or a tensor inside `forward`
function Tensor:dot(other) return torch.cmul(widened(self), other:reshape(self:size())):sum() end

---The p-norm of the difference.
---@param other torch.Tensor
---@param p number? 2
---@return any # a number, or a tensor inside `forward`
function Tensor:dist(other, p) return torch.csub(widened(self), other):norm(p) end

---The sum of a matrix's diagonal.
---@return any # a number, or a tensor inside `forward`
function Tensor:trace() return torch.where(torch.eye(self:size(1), self:size(2)):byte(), self, 0):sum() end

---A matrix times a vector.
---@param matrix torch.Tensor
---@param vector torch.Tensor
---@return torch.Tensor
function torch.mv(matrix, vector) return torch.mm(matrix, vector:unsqueeze(2)):select(2, 1) end

---The outer product of two vectors.
---@param a torch.Tensor
---@param b torch.Tensor
---@return torch.Tensor
function torch.ger(a, b) return torch.mm(a:unsqueeze(2), b:unsqueeze(1)) end

---The products of two equally long batches of matrices.
---@param a torch.Tensor
---@param b torch.Tensor
---@return torch.Tensor
function torch.bmm(a, b)
  if a:size(1) ~= b:size(1) then torch.fail("bmm: batches of %d and %d differ", a:size(1), b:size(1)) end
  local products = {}
  for i = 1, a:size(1) do
    products[i] = torch.mm(a[i], b[i])
  end
  return torch.stack(products)
end

---@param value any
local function is_factor(value) return type(value) == "number" or torch.isTensor(value) and value:dim() == 0 end

---Torch7's `[result,] [keep,] x, [factor,] a, b`, for keep * x + factor * product(a, b). Where x is also the result, it
---may stand first: `x, keep, factor, a, b`.
---@param name string
---@param product function
---@param in_place boolean whether x is the result if none is named
local function adding(name, product, in_place)
  return function(...)
    local rest = { ... }
    local function pop_factor() return #rest > 1 and is_factor(rest[#rest]) and table.remove(rest) or 1 end
    local b, a = table.remove(rest), table.remove(rest)
    local factor = pop_factor()
    local keep, x = pop_factor(), table.remove(rest)
    if is_factor(rest[#rest]) then keep = table.remove(rest) end
    if #rest > 1 or not torch.isTensor(x) then torch.fail("%s takes [result,] [keep,] x, [factor,] a, b", name) end
    local term = torch.mul(product(a, b), factor)
    local kept = keep == 1 and x or keep == 0 and torch.fullLike(x, 0) or torch.mul(x, keep) -- 0 also drops a NaN
    if rest[1] then return torch.add(rest[1], kept, term) end
    if not in_place then return torch.add(kept, term) end
    return (keep == 1 and x or x:copy(kept)):add(term)
  end
end

for name, product in pairs {
  addcmul = "cmul", addcdiv = "cdiv", addmm = "mm", addmv = "mv", addr = "ger", baddbmm = "bmm",
} do
  Tensor[name], torch[name] = adding(name, torch[product], true), adding(name, torch[product], false)
end

---Replaces each element by what `fn` returns for it, unless that is nil. The gradient does not pass.
---@param fn fun(element: number): number?
---@return torch.Tensor self
function Tensor:apply(fn)
  local elements = self:reshape(self:nElement()):totable()
  for i, element in ipairs(elements) do
    elements[i] = fn(element) or element
  end
  return self:copy(torch.tensor(elements, self:dtype()))
end
