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

define.options = require "torch.options"

---@param name string
---@param value any
---@return integer
function define.count(name, value)
  local count = type(value) == "number" and math.tointeger(value)
  if not count or count < 1 then torch.fail("%s must be a positive whole number, not %s", name, value) end
  return count --[[@as integer]]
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
