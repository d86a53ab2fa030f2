-- Torch7's methods for copying, sharing, searching and flattening modules.
local core = require "nn.core"
local members = require "nn.members"
local nested = require "nn.nested"
local torch = require "torch"

---@class nn.Module
local Module = require("nn.namespace").Module

---@param module nn.Module
---@return nn.Module[]
local function children_of(module)
  local children = {}
  for _, member in ipairs(members.of(module)) do
    children[#children + 1] = member.kind == "child" and member.value or nil
  end
  return children
end

---Takes the named tensors of `other` for its own, as does each module below it from its counterpart. A parameter's
---gradient comes with it, named or not.
---@param other nn.Module built alike
---@param ... string fields, such as "weight" and "bias"
---@return self
function Module:share(other, ...)
  if not core.isModule(other) then torch.fail("share: expected a module, not a %s", torch.type(other)) end
  local own, theirs = children_of(self), children_of(other)
  if #own ~= #theirs then
    torch.fail("share: an %s of %d children is unlike an %s of %d", torch.type(self), #own, torch.type(other), #theirs)
  end
  for _, name in ipairs { ... } do
    if core.fields(self)[name] ~= nil then
      self[name] = other[name] or torch.fail("share: the other %s has no %s", torch.type(other), name)
    end
  end
  for i, child in ipairs(own) do child:share(theirs[i], ...) end
  return self
end

---@param parameter torch.Tensor
---@param owner torch.Tensor? the parameter that it views, whose gradient may hold its own
local function has_own_gradient(parameter, owner)
  if not core.needsUpdate(parameter) then return false end
  return not owner or core.storageIdentity(parameter:grad()) ~= core.storageIdentity(owner:grad())
end

---A deep copy, with the same ties inside it. The tensors in the fields that are named are shared and not copied.
---@param ... string fields, as for `share`
---@return self
function Module:clone(...)
  local objects = require "nn.objects"
  local nodes, originals = objects.pack(self, function() end)
  for _, node in ipairs(nodes) do node.tensor = node.tensor and node.tensor:clone() end
  local copies = objects.unpack(nodes)
  for place, node in ipairs(nodes) do
    if node.traits then members.copySwitches(copies[place], originals[place]) end
    if node.parameter and has_own_gradient(originals[place], originals[node.owner]) then
      copies[place]:grad():copy(originals[place]:grad())
    end
  end
  return ... and copies[1]:share(self, ...) or copies[1]
end

---One vector of all parameters that are not frozen, and one of their gradients, which the modules view from now on.
---A tied parameter is in them once. Asking again gives the same two.
---@return torch.Tensor parameters
---@return torch.Tensor gradients
function Module:getParameters() return require("nn.flat").of(self) end

---The modules of exactly this class, at any depth, and the parent of each.
---@param class string such as "nn.Linear"
---@return nn.Module[] modules
---@return nn.Module[] parents this module is its own
function Module:findModules(class)
  local found, parents, parent_of = {}, {}, { [self] = self }
  for _, module in ipairs(self:listModules()) do
    for _, child in ipairs(children_of(module)) do parent_of[child] = parent_of[child] or module end
    if torch.type(module) == class then found[#found + 1], parents[#found + 1] = module, parent_of[module] end
  end
  return found, parents
end

---Puts what `fn` returns for this module, and for each in its containers, in that module's place.
---@param fn fun(module: nn.Module): nn.Module
---@return nn.Module # what stands for this one
function Module:replace(fn)
  local result = fn(self)
  if not core.isModule(result) then torch.fail("replace: expected a module back, not a " .. torch.type(result)) end
  for i, child in ipairs(self.modules or {}) do self.modules[i] = child:replace(fn) end
  return result
end

---Draws the weights of every module below it afresh.
---@param deviation number? in place of each one's usual spread
function Module:reset(deviation)
  for _, child in ipairs(children_of(self)) do child:reset(deviation) end
end

---Empties `output` and `gradInput`, here and below. `torch.save` leaves them out anyway.
---@return self
function Module:clearState()
  return self:apply(function(module)
    members.renewOutput(core.fields(module))
    module.gradInput = nested.map(module.gradInput, function(gradient) return gradient.new() end)
  end)
end

---A step of plain gradient descent on this one gradient, which leaves the accumulated gradients as they were.
---@param input any
---@param gradient any of the output
---@param rate number
function Module:accUpdateGradParameters(input, gradient, rate)
  local _, gradients = self:parameters()
  local kept = nested.map(gradients, function(each) return each:clone() end)
  self:zeroGradParameters()
  self:accGradParameters(input, gradient)
  self:updateParameters(rate)
  for i, each in ipairs(gradients) do each:copy(kept[i]) end
end

---Raises an error that says what to write instead: nnlua runs on CPUs.
function Module:cuda() require "torch.gpu" ":cuda()" end -- luacheck: no self
