-- Builds an ONNX graph as values that point at their operators. Whatever no output reaches is never written.
local refuse = require "onnx.refuse"
local sizes = require "onnx.sizes"
local torch = require "torch"

---@class onnx.Operator
---@field type string
---@field inputs (onnx.Value|false)[]
---@field attributes table<string, any> integers, floats, strings and lists of integers
---@field outputs onnx.Value[]

---An operator's result, an initializer or an input.
---@class onnx.Value
---@field name string a wish, until the file is written
---@field operator onnx.Operator?
---@field tensor torch.Tensor?
---@field isState boolean? whether the name is a key of the model's state
---@field mask onnx.Value? a comparison's bytes as booleans
---@field fromZero onnx.Value? a sort's indices as ONNX counts them
---@field sorted onnx.Value? the values that go with those indices

---@class onnx.Graph
---@field node onnx.Node the one being translated
---@field private shared table<any, onnx.Value>
---@field private known onnx.FreeSize[]
---@field private holders table<onnx.FreeSize, {value: onnx.Value, axis: integer}>
local Graph = {}
Graph.__index = Graph

Graph.TYPES = { float = 1, byte = 2, int = 6, long = 7, bool = 9, double = 11 }

---@return onnx.Graph
function Graph.new() return setmetatable({ shared = {}, known = {}, holders = {} }, Graph) end

---@param type string
---@param inputs (onnx.Value|false)[]
---@param attributes table?
---@param count integer? of outputs; 1
---@return onnx.Value ...
function Graph:add(type, inputs, attributes, count)
  local operator = { type = type, inputs = inputs, attributes = attributes or {}, outputs = {} }
  local module = self.node.place and self.node.place.name or ""
  for i = 1, count or 1 do
    operator.outputs[i] = { name = module == "" and type or module .. "/" .. type, operator = operator }
  end
  return table.unpack(operator.outputs)
end

---@param value onnx.Value
---@param dtype torch.dtype|"bool"
---@return onnx.Value
function Graph:cast(value, dtype) return (self:add("Cast", { value }, { to = self.TYPES[dtype] })) end

---@param tensor torch.Tensor
---@param key string? in the model's state
---@return onnx.Value
function Graph:initializer(tensor, key)
  if not key then return { name = "constant", tensor = tensor } end
  self.shared["state " .. key] = self.shared["state " .. key] or { name = key, tensor = tensor, isState = true }
  return self.shared["state " .. key]
end

---@param numbers number|number[]
---@param dtype torch.dtype? long
---@return onnx.Value
function Graph:constant(numbers, dtype)
  dtype = dtype or "long"
  local key = dtype .. (type(numbers) == "table" and "[" .. table.concat(numbers, " ") or (" %q"):format(numbers))
  self.shared[key] = self.shared[key] or self:initializer(torch.tensor(numbers, dtype))
  return self.shared[key]
end

---Notes that the free sizes in `shape` can be read from `value`.
---@param value onnx.Value
---@param shape onnx.Size[]
function Graph:note(value, shape)
  for d, size in ipairs(shape) do
    if sizes.isFree(size) and not self.holders[size] then
      self.known[#self.known + 1], self.holders[size] = size, { value = value, axis = d - 1 }
    end
  end
end

---@private
---@param size onnx.FreeSize
---@return onnx.Value
function Graph:compute(size)
  local holder = self.holders[size]
  if holder then return (self:add("Shape", { holder.value }, { start = holder.axis, ["end"] = holder.axis + 1 })) end
  local formula = sizes.explain(size, self.known)
    or refuse(self.node.place, "%s uses a number that follows the input's size by no simple rule", self.node.label)
  local value = self:size(formula.factors[1])
  for i = 2, #formula.factors do value = self:add("Mul", { value, self:size(formula.factors[i]) }) end
  if formula.times ~= 1 then value = self:add("Mul", { value, self:constant(formula.times) }) end
  if formula.plus ~= 0 then value = self:add("Add", { value, self:constant(formula.plus) }) end
  if formula.over ~= 1 then value = self:add("Div", { value, self:constant(formula.over) }) end
  return value
end

---@param size onnx.Size
---@return onnx.Value # a long vector of one element
function Graph:size(size)
  if not sizes.isFree(size) then return self:constant { size } end
  self.shared[size] = self.shared[size] or self:compute(size)
  return self.shared[size]
end

---@param size onnx.Size
---@return onnx.Value # a long of rank 0
function Graph:scalar(size)
  return sizes.isFree(size) and self:add("Squeeze", { self:size(size) }) or self:constant(size)
end

---@param list onnx.Size[]
---@return onnx.Value # a long vector
function Graph:sizes(list)
  if not sizes.anyFree(list) then return self:constant(list) end
  local parts = {}
  for i, size in ipairs(list) do parts[i] = self:size(size) end
  return #parts == 1 and parts[1] or self:add("Concat", parts, { axis = 0 })
end

---@param size onnx.Size
---@return onnx.Value # longs from 0 to size - 1
function Graph:range(size) return (self:add("Range", { self:constant(0), self:scalar(size), self:constant(1) })) end

return Graph
