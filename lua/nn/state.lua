-- A module's parameters and buffers, by PyTorch's names.
local core = require "nn.core"
local members = require "nn.members"
local nested = require "nn.nested"
local torch = require "torch"

---@class nn.Module
local Module = require("nn.namespace").Module

---Each parameter once, frozen ones too, in order of definition.
---@return {name: string, value: torch.Tensor}[]
function Module:namedParameters()
  local list, seen = {}, {}
  for _, member in ipairs(members.all(self)) do
    if member.kind == "parameter" and not seen[member.value] then
      list[#list + 1], seen[member.value] = { name = member.name, value = member.value }, true
    end
  end
  return list
end

---Its parameters, each once, and their gradients. Listing them changes nothing.
---@return torch.Tensor[] parameters
---@return torch.Tensor[] gradients
function Module:parameters()
  local named, values, gradients = self:namedParameters(), {}, {}
  for i = 2, #named do -- as in Torch7, a weight comes before its bias, whichever was assigned first
    local owner = named[i].name:match "^(.*)weight$"
    if owner and named[i - 1].name == owner .. "bias" then named[i - 1], named[i] = named[i], named[i - 1] end
  end
  for i, parameter in ipairs(named) do
    values[i], gradients[i] = parameter.value, parameter.value:grad()
  end
  return values, gradients
end

---Sets the gradients to 0, since `backward` adds to them.
function Module:zeroGradParameters()
  for _, parameter in ipairs(self:namedParameters()) do
    core.zeroGradient(parameter.value)
  end
end

---One step of plain gradient descent.
---@param rate number
function Module:updateParameters(rate)
  for _, parameter in ipairs(self:namedParameters()) do
    if core.needsUpdate(parameter.value) then parameter.value:add(-rate, parameter.value:grad()) end
  end
end

---Freezes the parameters whose names match a Lua pattern, or all.
---@param pattern string?
---@param frozen boolean? false thaws them
---@return self
function Module:freeze(pattern, frozen)
  local matched = false
  for _, member in ipairs(members.all(self)) do
    if member.kind == "parameter" and member.name:find(pattern or "") then
      member.value:freeze(frozen)
      matched = true
    end
  end
  if pattern and not matched then torch.fail("no parameter's name matches '%s'", pattern) end
  return self
end

---Parameters and buffers by name. They are the module's own tensors, not copies.
---@return table<string, torch.Tensor>
function Module:state()
  local state = {}
  for _, member in ipairs(members.all(self)) do
    if state[member.name] then torch.fail("two members are named '%s'", member.name) end
    if member.kind ~= "child" then state[member.name] = member.value end
  end
  return state
end

---The gradient of each parameter that is not frozen, by name.
---@return table<string, torch.Tensor>
function Module:gradients()
  local gradients = {}
  for _, parameter in ipairs(self:namedParameters()) do
    if not parameter.value:isFrozen() then gradients[parameter.name] = parameter.value:grad() end
  end
  return gradients
end

---@param from table
---@param other table
---@return string[]
local function names_only_in(from, other)
  local names = {}
  for name in pairs(from) do
    -- PyTorch's older files lack these counts, and it does not miss them either.
    if other[name] == nil and not tostring(name):find "num_batches_tracked$" then names[#names + 1] = tostring(name) end
  end
  table.sort(names)
  return names
end

---@param what string
---@param names string[]
local function refuse_any(what, names)
  if #names == 0 then return end
  torch.fail("loadState: '%s' is %s%s", names[1], what, #names > 1 and (", as are %d more"):format(#names - 1) or "")
end

---@param value any
---@return string
local function describe_size(value)
  if not torch.isTensor(value) then return "a " .. type(value) end
  return value:dim() == 0 and "a scalar" or table.concat(value:size(), "x")
end

---Copies `state` in. If anything is wrong with it, nothing is copied.
---@param state table<string, torch.Tensor>
---@param options {strict: boolean?}? unless strict is false, the names must match exactly
---@return string[] missing
---@return string[] unexpected
function Module:loadState(state, options)
  if type(state) ~= "table" then
    torch.fail("loadState takes a table of tensors, such as torch.load gives, not %s", torch.type(state))
  end
  local own = self:state()
  local missing, unexpected = names_only_in(own, state), names_only_in(state, own)
  if not options or options.strict ~= false then
    refuse_any("missing", missing)
    refuse_any("not in the model", unexpected)
  end
  local loaded = {}
  for _, member in ipairs(members.all(self)) do
    local value = member.kind ~= "child" and state[member.name]
    local wanted = value and describe_size(member.value)
    if value and describe_size(value) ~= wanted then
      torch.fail("loadState: '%s' is %s, but the model's is %s", member.name, describe_size(value), wanted)
    end
    loaded[#loaded + 1] = value and member or nil
  end
  for _, member in ipairs(loaded) do
    member.value:copy(state[member.name])
  end
  return missing, unexpected
end

---Converts the floating-point parameters and buffers. They stay the same objects, so optimizers still find them.
---@param dtype torch.dtype
---@return self
function Module:type(dtype)
  dtype = torch.empty(dtype, 0):dtype()
  if dtype ~= "float" and dtype ~= "double" then
    torch.fail("a module is float or double, not %s; autocast gives it 16-bit activations", dtype)
  end
  for _, module in ipairs(self:listModules()) do
    members.renewOutput(core.fields(module), dtype)
    module.gradInput = nested.map(module.gradInput, function() return torch.empty(dtype, 0) end)
  end
  local views, parameters = require "nn.views", {}
  for i, parameter in ipairs(self:namedParameters()) do parameters[i] = parameter.value end
  local ties = views.find(parameters)
  for _, tensor in pairs(self:state()) do
    if tensor:dtype() == "float" or tensor:dtype() == "double" then tensor:set(tensor:to(dtype)) end
  end
  for parameter, tie in pairs(ties) do parameter:set(views.over(tie.owner, tie.layout)) end
  if package.loaded["nn.flat"] then require("nn.flat").rejoin(self) end
  return self
end

---Converts its parameters and buffers to float32.
---@return self
function Module:float() return self:type "float" end

---Converts its parameters and buffers to float64.
---@return self
function Module:double() return self:type "double" end
