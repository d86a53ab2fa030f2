-- What the built-in classes use to define themselves.
local nn = require "nn.namespace"
local torch = require "torch"

local define = {}

---Defines nn[name].
---@param name string
---@param parent string? "Module"
---@return any class
---@return any parent
function define.class(name, parent) return torch.class("nn." .. name, "nn." .. (parent or "Module"), nn) end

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
