-- nn.Module and nn.Criterion: forward, backward, modes and printing.
local autocast = require "nn.autocast"
local core = require "nn.core"
local execute = require "nn.execute"
local members = require "nn.members"
local nn = require "nn.namespace"
local torch = require "torch"

---A layer or a network. A class of your own defines `updateOutput`, and its gradient is derived. Modules, parameters
---and tensors assigned to its fields become its children, parameters and buffers.
---@class nn.Module
---@field output any the latest result; a child's is computed again when it is read
---@field gradInput any set it to nil to skip the input's gradient
---@field train boolean
---@field parallel dist.Parallel? set by dist.parallelize on the modules that it is given
---@field peers dist.Parallel? set by it on those and all below them, if batches are to span the ranks
---@field [string] any
local Module = torch.class("nn.Module", nil, nn)
Module.__factory, Module.__index, Module.__newindex = members.newModule, members.get, members.set

function Module:__init() end -- luacheck: no self

---What a module must define: its output, from tensor operations and the `forward` of its children.
---@param input any
---@param target any
---@return any
function Module:updateOutput(input, target) -- luacheck: no unused args
  torch.fail(torch.type(self) .. " does not define updateOutput")
end

---Computes the output. In training it keeps what `backward` will need.
---@param input any a tensor, or tables of them
---@return any
function Module:forward(input)
  if input == nil then torch.fail "forward needs an input; call it with a colon, as in model:forward(x)" end
  return execute.forward(self, input)
end

---@param self nn.Module
---@param input any
---@param gradient any
local function check_backward(self, input, gradient)
  if gradient == nil then torch.fail "backward takes the input and the gradient of the output" end
  if execute.isLatest(self, input) then return end
  if self.forward ~= Module.forward and self.updateOutput == Module.updateOutput then
    torch.fail("%s defines forward, which records nothing for backward; name it updateOutput", torch.type(self))
  end
  torch.fail("backward needs the input of the latest forward that was called on this %s itself", torch.type(self))
end

---Adds to the parameters' gradients, and returns the input's.
---@param input any that of the latest `forward`
---@param gradient any of the output; a table may leave out outputs that have none
---@param scale number? of the parameters' gradients; 1
---@return any
function Module:backward(input, gradient, scale)
  check_backward(self, input, gradient)
  return execute.backward(self, gradient, self.gradInput ~= nil, scale or 1)
end

---The input's gradient alone. A class that defines this has a hand-written backward.
---@param input any
---@param gradient any
---@return any
function Module:updateGradInput(input, gradient)
  check_backward(self, input, gradient)
  return execute.backward(self, gradient, self.gradInput ~= nil)
end

---The parameters' gradients alone.
---@param input any
---@param gradient any
---@param scale number?
function Module:accGradParameters(input, gradient, scale)
  check_backward(self, input, gradient)
  execute.backward(self, gradient, false, scale or 1)
end

---This module and all below it, each once.
---@return nn.Module[]
function Module:listModules()
  local modules, seen = { self }, {}
  for _, member in ipairs(members.all(self)) do
    if member.kind == "child" and not seen[member.value] then
      modules[#modules + 1], seen[member.value] = member.value, true
    end
  end
  return modules
end

---Calls `fn` on this module and all below it.
---@param fn fun(module: nn.Module)
---@return self
function Module:apply(fn)
  for _, module in ipairs(self:listModules()) do
    fn(module)
  end
  return self
end

---Through each child's own method, so that a class can override it, say to keep its batch norms fixed.
---@param self nn.Module
---@param method "training"|"evaluate"
local function switch_mode(self, method)
  self.train = method == "training"
  for _, member in ipairs(members.of(self)) do
    if member.kind == "child" then member.value[method](member.value) end
  end
  return self
end

---Switches it and all below it to training, as they are at first.
---@return self
function Module:training() return switch_mode(self, "training") end

---Switches it and all below it to evaluation: no dropout, and batch norm by its running statistics.
---@return self
function Module:evaluate() return switch_mode(self, "evaluate") end

---Has backward compute most activations again, in blocks that the runtime chooses. No result changes.
---@param on boolean? true
---@return self
function Module:recompute(on)
  execute.setRecomputing(self, on ~= false)
  return self
end

---Stores the activations from each convolution on, and their gradients, in 16 bits. Weights and outputs stay float.
---@param mode "bf16"|"fp16"|"off"|false with "off", the module stays in float inside a model that does not
---@return self
function Module:autocast(mode)
  autocast.set(self, mode)
  return self
end

---This rank's share of the batch, if statistics and mining are to span all ranks now.
---@return dist.Share?
function Module:syncedShare() return self.train and self.peers and self.peers:share() or nil end

---The settings to print after the class name.
---@return string?
function Module:describe() end -- luacheck: no self

---The modules whose trees are being drawn, so that one that holds its parent ends.
local drawing = {}

---@return string
function Module:__tostring__()
  local settings, children = self:describe(), {}
  local lines = { torch.type(self) .. (settings and "(" .. settings .. ")" or "") }
  if drawing[self] then return lines[1] .. " (above)" end
  drawing[self] = true
  local _ <close> = setmetatable({}, { __close = function() drawing[self] = nil end })
  for _, member in ipairs(members.of(self)) do children[#children + 1] = member.kind == "child" and member or nil end
  for i, child in ipairs(children) do
    local branch, trunk = i < #children and "├─" or "└─", i < #children and "\n│  " or "\n   "
    lines[i + 1] = ("%s %s: %s"):format(branch, child.name, tostring(child.value):gsub("\n", trunk))
  end
  return table.concat(lines, "\n")
end

function Module.__tostring(self) return self:__tostring__() end
function Module.__call(self, ...) return self:__call__(...) end
function Module:__call__(...) return self:forward(...) end

---A loss: a module whose `forward` takes an input and a target, and gives a number.
---@class nn.Criterion: nn.Module
local Criterion = torch.class("nn.Criterion", "nn.Module", nn)

---@param input any
---@param target any
---@return any # a number; inside another `forward`, a tensor
function Criterion:forward(input, target)
  local loss = execute.forward(self, input, target)
  if core.isRecording() then return loss end
  if not torch.isTensor(loss) or loss:nElement() ~= 1 then
    local got = torch.isTensor(loss) and "size " .. table.concat(loss:size(), "x") or "a " .. type(loss)
    torch.fail("%s:updateOutput must return a tensor of one element, not %s", torch.type(self), got)
  end
  self.output = loss:item()
  return self.output
end

---Returns the input's gradient, and adds to those of the criterion's own parameters. It needs no `forward` before it.
---@param input any
---@param target any
---@param scale number? multiplies the loss, and so every gradient; 1
---@return any
function Criterion:backward(input, target, scale)
  if not execute.isCurrent(self, input, target) then self:forward(input, target) end
  return execute.backward(self, torch.fullLike(execute.latestOutput(self), scale or 1), true, 1)
end

Criterion.updateGradInput = Criterion.backward
