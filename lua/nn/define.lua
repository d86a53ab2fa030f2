-- What the built-in classes use to define themselves.
local nn = require "nn.namespace"
local torch = require "torch"
local torch_core = require "torch.core"

local define = {}

---The classes that the library itself defines.
---@type table<table, true>
define.builtIn = {}

---Defines nn[name].
---@param name string
---@param parent string? "Module"
---@return any class
---@return any parent
function define.class(name, parent)
  local class, parent_class = torch.class("nn." .. name, "nn." .. (parent or "Module"), nn)
  define.builtIn[class] = true
  return class, parent_class
end

---Defines a module that is a function and has no settings. Torch7's `inplace` flag is the one argument it lets pass.
---@param name string
---@param fn fun(input: any): any
function define.plain(name, fn)
  local class = define.class(name)
  function class.__init(_, setting)
    if setting and setting ~= true then torch.fail("nn.%s takes no settings, but got %s", name, setting) end
  end
  function class.updateOutput(_, input) return fn(input) end
end

define.options = require "torch.options"

---@param name string
---@param value any
---@param may_be_zero boolean?
---@return integer
function define.count(name, value, may_be_zero)
  local count = type(value) == "number" and math.tointeger(value)
  if not count or count < (may_be_zero and 0 or 1) then
    torch.fail("%s must be a %swhole number, not %s", name, may_be_zero and "" or "positive ", value)
  end
  return count --[[@as integer]]
end

---@param name string
---@param value any
---@return number
function define.number(name, value)
  return type(value) == "number" and value or torch.fail("%s must be a number, not %s", name, value)
end

---A tensor of the default type, for a new weight.
---@param ... integer|integer[] sizes
---@return torch.Tensor
function define.empty(...) return torch.empty(torch_core.default, ...) end

---@param input any
---@return table
function define.inputs(input)
  if type(input) ~= "table" then torch.fail("expected a table of inputs, not a " .. torch.type(input)) end
  return input
end

---A target in the input's shape. It never broadcasts, as Nx1 against N is a classic slip; only a number does.
---@param input torch.Tensor
---@param target any
---@return torch.Tensor
function define.targetFor(input, target)
  if type(target) == "number" then return torch.fullLike(input, target) end
  if not torch.isTensor(target) then torch.fail("expected a tensor of targets, not a " .. torch.type(target)) end
  return target:reshape(input:size())
end

---The input's dimension that is `dim` of a sample. Those that the input has beyond a sample's come first.
---@param dim integer negative counts from the end
---@param sample_dims integer?
---@param input torch.Tensor
---@return integer
function define.dimension(dim, sample_dims, input)
  return dim > 0 and sample_dims and dim + math.max(input:dim() - sample_dims, 0) or dim
end

---log(1 + exp(x)), without overflow.
---@param x torch.Tensor
---@return torch.Tensor
function define.softPlus(x) return torch.cmax(x, 0) + torch.abs(x):neg():exp():log1p() end

---Lets an op on N x C x H x W take one C x H x W image too.
---@param input torch.Tensor
---@param op fun(batch: torch.Tensor, ...): torch.Tensor
---@return torch.Tensor
function define.onBatch(input, op, ...)
  if not torch.isTensor(input) then torch.fail("expected a tensor, not a " .. torch.type(input)) end
  local rank = input:dim()
  if rank == 3 then return op(input:unsqueeze(1), ...):select(1, 1) end
  if rank ~= 4 then
    torch.fail("expected a batch of images, NxCxHxW, but got size " .. table.concat(input:size(), "x"))
  end
  return op(input, ...)
end

---PyTorch's default for weights and biases: uniform within 1 / sqrt(inputs to each output).
---@param module nn.Module
---@param deviation number? Torch7's way to set the spread
function define.initialise(module, deviation)
  local bound = deviation and deviation * math.sqrt(3) or (module.weight:nElement() / module.weight:size(1)) ^ -0.5
  module.weight:uniform(-bound, bound)
  if module.bias then module.bias:uniform(-bound, bound) end
end

return define
