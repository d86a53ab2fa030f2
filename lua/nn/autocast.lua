-- Mixed precision: which part of a forward records in 16 bits. Floats are what cross the borders of such a part.
local core = require "nn.core"
local nested = require "nn.nested"
local torch = require "torch"

local autocast = {}

---The key, among a module's fields, of the type that its convolutions take.
autocast.KEY = {}

local TYPES =
  { bf16 = "bfloat16", bfloat16 = "bfloat16", fp16 = "half", half = "half", off = "float", [false] = "float" }

local suspended = false

---@param module nn.Module
---@param mode any
function autocast.set(module, mode)
  core.fields(module)[autocast.KEY] = TYPES[mode]
    or torch.fail("autocast takes 'bf16', 'fp16' or 'off', not %s", mode)
end

---@param value any tensors, perhaps nested
---@return any # the same, with float for the 16-bit types
function autocast.widen(value)
  local function is_narrow(tensor) return tensor:dtype() == "half" or tensor:dtype() == "bfloat16" end
  for _, found in ipairs(nested.flatten(value)) do
    if is_narrow(found) then return nested.map(value, function(x) return is_narrow(x) and x:float() or x end) end
  end
  return value
end

---Records a module that has a type of its own.
---@param dtype torch.dtype
---@param module nn.Module
---@param input any
---@param target any
---@return any output
function autocast.record(dtype, module, input, target)
  local outer = core.autocast(suspended and "float" or dtype)
  local _ <close> = setmetatable({}, { __close = function() core.autocast(outer) end })
  local output = module:updateOutput(outer ~= "float" and dtype == "float" and autocast.widen(input) or input, target)
  return outer == "float" and dtype ~= "float" and autocast.widen(output) or output
end

---What a module with its own backward is given: such code expects float.
---@param input any
---@return any
function autocast.forHandWritten(input)
  local dtype = core.autocast "float"
  core.autocast(dtype)
  return dtype == "float" and input or autocast.widen(input)
end

---Every module records in float until the result is closed.
---@return table
function autocast.suspend()
  local was = suspended
  suspended = true
  return setmetatable({}, { __close = function() suspended = was end })
end

return autocast
