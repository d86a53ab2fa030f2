-- What all optimizers share: groups of parameters, rates, and state that can be saved.
local Gradients = require "optim.gradients"
local core = require "optim.core"
local nested = require "nn.nested"
local nn = require "nn"
local nn_core = require "nn.core"
local options = require "torch.options"
local profiler = require "profiler"
local torch = require "torch"

local GLOBAL_NORM_EPS = 1e-6 -- as in PyTorch's clip_grad_norm_

---@alias optim.Parameters nn.Module|torch.Tensor[]|{params: nn.Module|torch.Tensor[], [string]: any}[]

---What all optimizers share. Each takes a module, parameters or groups of them, and its settings.
---@class optim.Optimizer
---@field rule optim.Rule
---@field groups table[] each group's `params` and settings, which may be changed between steps
---@field factor number
local Optimizer = torch.class("optim.Optimizer", nil, {})

function Optimizer.__index(self, key)
  local value = core.fields(self)[key]
  if value == nil then return getmetatable(self)[key] end
  return value
end

function Optimizer.__newindex(self, key, value)
  if self.rule.defaults[key] ~= nil then torch.fail("'%s' is a setting of each group: set groups[1].%s", key, key) end
  core.fields(self)[key] = value
end

Optimizer.__gc = core.__gc

---@param list table
---@return table
local function only_array(list)
  local keys = nested.keys(list)
  if #keys > #list then torch.fail("a list of parameters or groups cannot have the key '%s'", keys[#keys]) end
  return list
end

---@param source any
---@return torch.Tensor[]
local function parameters_of(source)
  local is_module, list = torch.isTypeOf(source, "nn.Module"), {}
  if not is_module and type(source) ~= "table" then
    torch.fail("an optimizer takes a module, or an array of parameters or of groups, not a " .. torch.type(source))
  end
  for i, item in ipairs(is_module and source:namedParameters() or only_array(source)) do
    list[i] = is_module and item.value or item
    if not nn.isParameter(list[i]) then torch.fail("item %d is not a parameter; make it one with nn.Parameter", i) end
  end
  return list
end

---@param name string
---@param group table
---@param defaults table
local function check_settings(name, group, defaults)
  for key, default in pairs(defaults) do
    local value = group[key]
    local fits = type(value) == type(default) and (type(value) ~= "number" or value >= 0 and value < math.huge)
    if not fits or (key:find "^beta%d" and value >= 1) then torch.fail("%s: %s cannot be %s", name, key, value) end
  end
end

---@param class table
---@param source optim.Parameters a module, an array of parameters, or of groups with `params` and their own settings
---@param settings table?
---@return optim.Optimizer
function Optimizer.__factory(class, source, settings)
  local name, groups, seen, count = class.__typename, {}, {}, 0
  local defaults = options(name, settings, class.rule.defaults)
  defaults.params = false
  local is_grouped = type(source) == "table" and type(source[1]) == "table"
  for i, given in ipairs(is_grouped and only_array(source --[[@as table]]) or { { params = source } }) do
    groups[i] = options(name, given, defaults)
    groups[i].params = parameters_of(given.params)
    check_settings(name, groups[i], class.rule.defaults)
    for _, parameter in ipairs(groups[i].params) do
      if seen[parameter] then torch.fail(name .. ": a parameter is listed twice, and would be updated twice") end
      seen[parameter], count = true, count + 1
    end
  end
  if count == 0 then torch.fail(name .. ": there are no parameters to optimize") end
  local self = core.newOptimizer(class, count)
  self.groups, self.factor = groups, 1
  return self
end

---Calls `visit` with each parameter's slot number, the parameter and its group.
---@param self optim.Optimizer
---@param visit fun(slot: integer, parameter: torch.Tensor, group: table)
local function each_parameter(self, visit)
  local slot = 0
  for _, group in ipairs(self.groups) do
    for _, parameter in ipairs(group.params) do
      slot = slot + 1
      visit(slot, parameter, group)
    end
  end
  return slot
end

---@param limit number?
---@return boolean
local function is_on(limit) return limit ~= nil and limit > 0 end

---The norm of all its parameters' gradients as one vector, before any clipping. It is not finite if an element is not.
---@param gradients optim.Gradients? their loss scale, and the norms already found
---@return number
function Optimizer:gradientNorm(gradients)
  local measured, squares = gradients or Gradients(), 0
  each_parameter(self, function(_, parameter) squares = squares + measured:norm(parameter) ^ 2 end)
  return math.sqrt(squares)
end

---Updates every parameter that is not frozen and has had a gradient since its gradient was zeroed. Unscaling and
---clipping happen as the gradients are read, and leave them as they are.
---@param gradients optim.Gradients? their loss scale, and the norms already found
function Optimizer:step(gradients)
  local _ <close> = profiler.span "update"
  local measured, global_norm = gradients or Gradients(), nil
  each_parameter(self, function(slot, parameter, group)
    if not nn_core.needsUpdate(parameter) then return end
    local share = 1
    if is_on(group.clipGlobalNorm) then
      global_norm = global_norm or self:gradientNorm(measured)
      share = math.min(group.clipGlobalNorm / (global_norm + GLOBAL_NORM_EPS), 1)
    end
    if is_on(group.clipNorm) then share = math.min(share, group.clipNorm / measured:norm(parameter)) end
    local bound = is_on(group.clipValue) and group.clipValue or math.huge
    self.rule.update(self, slot, parameter, group.lr * self.factor, group, share / measured.scale, bound)
  end)
end

---Sets its parameters' gradients to 0.
function Optimizer:zeroGradParameters()
  each_parameter(self, function(_, parameter) nn_core.zeroGradient(parameter) end)
end

---From now on every group runs at its `lr` times this. A schedule gives the factor.
---@param factor number
function Optimizer:setRateFactor(factor) self.factor = factor end

---A group's learning rate, with the schedule's factor.
---@param group integer? 1
---@return number
function Optimizer:rate(group) return self.groups[group or 1].lr * self.factor end

---What it has learnt, as plain data and its own tensors. Settings are not part of it.
---@return {rule: string, factor: number, slots: table[]}
function Optimizer:state()
  local slots = {}
  each_parameter(self, function(slot)
    slots[slot] = { step = core.steps(self, slot) }
    for index, name in ipairs(self.rule.tensors) do
      slots[slot][name] = core.tensor(self, slot, index)
    end
  end)
  return { rule = torch.type(self), factor = self.factor, slots = slots }
end

---@param self optim.Optimizer
---@param state table
local function check_state(self, state)
  local name = torch.type(self)
  if state.rule ~= name then torch.fail("the state is of %s, not of %s", state.rule, name) end
  local count = each_parameter(self, function(slot, parameter)
    for _, key in ipairs(self.rule.tensors) do
      local saved = (state.slots[slot] or {})[key]
      if saved and not saved:isSameSizeAs(parameter) then
        torch.fail("%s: the saved %s of parameter %d has another size", name, key, slot)
      end
    end
  end)
  if count ~= #state.slots then torch.fail("%s has %d parameters, but the state has %d", name, count, #state.slots) end
end

---Restores what `state` gave.
---@param state {rule: string, factor: number, slots: table[]}
function Optimizer:loadState(state)
  check_state(self, state)
  core.clear(self)
  each_parameter(self, function(slot, parameter)
    core.steps(self, slot, state.slots[slot].step)
    for index, name in ipairs(self.rule.tensors) do
      local saved = state.slots[slot][name]
      if saved then core.tensor(self, slot, index, parameter):copy(saved) end
    end
  end)
  self.factor = state.factor
end

function Optimizer.__tostring(self) return ("%s(lr %g)"):format(torch.type(self), self:rate()) end

return Optimizer
