-- An exponential moving average of a model's weights and running statistics.
local torch = require "torch"

---An exponential moving average of a model's weights.
---@class optim.Average
---@field decay number
---@field package own table<string, torch.Tensor> the model's
---@field package averages table<string, torch.Tensor> by name
---@field package of table<torch.Tensor, torch.Tensor> from each of the model's, so that a tied one comes once
---@field package updates integer
local Average = {}
Average.__index = Average

---Call it after each step of the optimizer. The decay rises as (1 + n) / (10 + n) until it reaches its setting, so that
---the starting weights are soon forgotten.
function Average:update()
  self.updates = self.updates + 1
  local share = 1 - math.min(self.decay, (1 + self.updates) / (10 + self.updates))
  for value, average in pairs(self.of) do
    if average:dtype() == "float" or average:dtype() == "double" then
      local gap <close> = value - average -- so that a frozen weight keeps its bits
      average:add(share, gap)
    else
      average:copy(value)
    end
  end
end

---The averages, by the names of `model:state()`.
---@return table<string, torch.Tensor>
function Average:weights() return self.averages end

---Exchanges the model's weights with the averages. Call it again before training goes on.
function Average:swap()
  for value, average in pairs(self.of) do
    local held <close> = average:clone()
    average:copy(value)
    value:copy(held)
  end
end

---What a checkpoint needs of it.
---@return {updates: integer, weights: table<string, torch.Tensor>}
function Average:state() return { updates = self.updates, weights = self.averages } end

---Restores what `state` gave.
---@param state {updates: integer, weights: table<string, torch.Tensor>}? without one, it starts again from the model
function Average:loadState(state)
  local weights = state and state.weights or self.own
  for name, average in pairs(self.averages) do
    if not (weights[name] and weights[name]:isSameSizeAs(average)) then torch.fail("no saved average fits %s", name) end
  end
  for name, average in pairs(self.averages) do average:copy(weights[name]) end
  self.updates = state and state.updates or 0
end

---@param model nn.Module
---@param decay number the share of the average that an update keeps
---@return optim.Average
return function(model, decay)
  if not torch.isTypeOf(model, "nn.Module") then torch.fail("Average takes a module, not a " .. torch.type(model)) end
  if type(decay) ~= "number" or not (decay >= 0 and decay < 1) then torch.fail("Average: decay cannot be %s", decay) end
  local self = setmetatable({ decay = decay, own = model:state(), averages = {}, of = {}, updates = 0 }, Average)
  for name, tensor in pairs(self.own) do
    self.of[tensor] = self.of[tensor] or tensor:clone()
    self.averages[name] = self.of[tensor]
  end
  return self
end
