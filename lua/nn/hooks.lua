-- Functions that run around a module's forward and backward. Module:addForwardHook and its siblings describe them.
local core = require "nn.core"
local nested = require "nn.nested"
local torch = require "torch"

local hooks = {}

---The key, among a module's fields, of its hooks. The array is replaced and never changed, so one may remove itself.
hooks.KEY = {}

---A hook on a module. It is also removed when a `<close>` variable that holds it goes out of scope.
---@class nn.Hook
---@field package module nn.Module
---@field package kind "input"|"forward"|"backward"
---@field package fn function
local Hook = { __name = "nn.Hook" }
Hook.__index = Hook

---Takes the hook off its module. Doing so twice is harmless.
function Hook:remove()
  local fields, others = core.fields(self.module), {}
  for _, hook in ipairs(fields[hooks.KEY] or {}) do others[#others + 1] = hook ~= self and hook or nil end
  fields[hooks.KEY] = others[1] and others
end

Hook.__close = Hook.remove

---@param module nn.Module
---@param kind "input"|"forward"|"backward"
---@param fn function
---@return nn.Hook
function hooks.add(module, kind, fn)
  if type(fn) ~= "function" then torch.fail("a hook is a function, not a %s", torch.type(fn)) end
  local fields, hook = core.fields(module), setmetatable({ module = module, kind = kind, fn = fn }, Hook)
  local all = { table.unpack(fields[hooks.KEY] or {}) }
  all[#all + 1] = hook
  fields[hooks.KEY] = all
  return hook
end

---Passes `value` through the hooks of one kind. Each sees what the one before returned, unless that was nil.
---@param all nn.Hook[]
---@param kind string
---@param value any
---@param call fun(fn: function, value: any): any
local function chain(all, kind, value, call)
  for _, hook in ipairs(all) do
    local replacement = hook.kind == kind and call(hook.fn, value)
    if replacement and not torch.isTensor(replacement) and not nested.isPlainTable(replacement) then
      torch.fail("a hook returns nothing, or tensors to use instead, not a %s", torch.type(replacement))
    end
    value = replacement or value
  end
  return value
end

local function clone(tensor) return tensor:clone() end

---Records a node that hands `value` on unchanged, and whose gradient goes through `on_gradient`.
---@param value any
---@param on_gradient fun(gradient: any): any
local function tap(value, on_gradient)
  local handles = nested.flatten(value)
  local function forward() return nested.map(handles, function(handle) return handle:detach():clone() end) end
  local function backward(_, gradients)
    return nested.counterparts(value, on_gradient(nested.refill(value, nested.map(gradients, clone))))
  end
  return nested.refill(value, core.foreign(handles, forward, backward))
end

---@param value any
local function takes_gradient(value)
  for _, tensor in ipairs(nested.flatten(value)) do
    if nested.isReal(tensor) then return true end
  end
  return false
end

---Runs the hooks that come before a module.
---@param module nn.Module
---@param input any
---@return any input for the module
---@return fun(output: any): any finish runs those that come after it
function hooks.enter(module, input)
  local all, has_backward = core.fields(module)[hooks.KEY], false
  for _, hook in ipairs(all) do has_backward = has_backward or hook.kind == "backward" end
  input = chain(all, "input", input, function(fn, value) return fn(module, value) end)

  local output_gradient
  local function run_backward_hooks(input_gradient)
    return chain(all, "backward", input_gradient, function(fn, value) return fn(module, value, output_gradient) end)
  end
  local taps_input = has_backward and takes_gradient(input)
  if taps_input then input = tap(input, run_backward_hooks) end

  return input, function(output)
    output = chain(all, "forward", output, function(fn, value) return fn(module, input, value) end)
    if not has_backward then return output end
    return tap(output, function(gradient)
      output_gradient = nested.map(gradient, clone)
      if not taps_input then run_backward_hooks(nil) end
      return gradient
    end)
  end
end

return hooks
