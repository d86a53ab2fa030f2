-- Modules with a backward of their own, as in Torch7.
local core = require "nn.core"
local members = require "nn.members"
local nested = require "nn.nested"
local nn = require "nn.namespace"
local torch = require "torch"

---@alias nn.HandWrittenCall {module: nn.Module, target: any}
---@alias nn.Dependency {module: nn.Module, tensor: torch.Tensor, view: torch.Tensor, version: integer}

---@class nn.handwritten
---@field scale number? of the running backward; nil if it leaves parameters alone
---@field calls nn.HandWrittenCall[] those of the forward that is recording
local handwritten = { calls = {} }

local running = members.running

---@param module nn.Module
---@param name string
---@return boolean
function handwritten.overrides(module, name)
  local method = module[name]
  return method ~= nn.Module[name] and method ~= nn.Criterion[name]
end

---@param module nn.Module
---@return boolean
function handwritten.is(module) return handwritten.overrides(module, "updateGradInput") end

---@param module nn.Module
---@param input any
---@param gradient any of the output; for a criterion, the target
---@param weight number of a criterion's loss; 1 for a module
local function module_backward(module, input, gradient, weight)
  local input_gradient = module:updateGradInput(input, gradient)
  if handwritten.overrides(module, "accGradParameters") then
    if handwritten.scale then module:accGradParameters(input, gradient, handwritten.scale * weight) end
  elseif #module:namedParameters() > 0 then
    torch.fail(torch.type(module) .. " has parameters and its own updateGradInput, so it needs accGradParameters too")
  end
  return input_gradient
end

---Records a module with its own backward as one node. It sees ordinary tensors, and keeps its `output` to itself.
---@param module nn.Module
---@param input any
---@param target any
function handwritten.record(module, input, target)
  local inputs, output = nested.flatten(input), nil
  local function detach(tensor) return tensor:detach() end
  local function clone(tensor) return tensor:clone() end
  local values, is_criterion = nested.map(input, detach), torch.isTypeOf(module, "nn.Criterion")
  target = nested.map(target, detach)

  local function forward()
    output = members.checkedOutput(module, module:updateOutput(values, target))
    if type(output) == "number" then output = torch.tensor(output, inputs[1] and inputs[1]:dtype()) end
    output = nested.map(output, clone)
    return nested.flatten(output)
  end

  local function backward(given, gradients)
    local same_input = nested.refill(values, given)
    gradients = nested.map(gradients, clone) -- it may write to them, and other branches may share them
    running[#running + 1] = module
    local result
    if is_criterion then
      local weight = gradients[1]:item()
      result = nested.map(module_backward(module, same_input, target, weight), function(g) return g * weight end)
    else
      module.output = nested.map(output, clone) -- of this call, though the module may have run again since
      result = module_backward(module, same_input, nested.refill(output, gradients), 1)
    end
    running[#running] = nil
    return nested.counterparts(values, result)
  end

  local handles = core.foreign(inputs, forward, backward)
  table.insert(handwritten.calls, { module = module, target = target })
  return nested.refill(output, handles)
end

---What the calls' backwards may read that the record cannot see: parameters and targets, as they are now.
---@param calls nn.HandWrittenCall[]
---@return nn.Dependency[]
function handwritten.dependencies(calls)
  local list = {}
  for _, call in ipairs(calls) do
    local tensors = nested.flatten(call.target)
    for _, parameter in ipairs(call.module:namedParameters()) do tensors[#tensors + 1] = parameter.value end
    for _, tensor in ipairs(tensors) do
      table.insert(list, {
        module = call.module, tensor = tensor, view = tensor:detach(), version = core.version(tensor),
      })
    end
  end
  return list
end

---@param dependencies nn.Dependency[]
---@return nn.Module? # the first for which one has changed
function handwritten.outdated(dependencies)
  for _, each in ipairs(dependencies) do
    if not each.tensor:isSetTo(each.view) or core.version(each.view) ~= each.version then return each.module end
  end
end

return handwritten
