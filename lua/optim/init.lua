-- Optimizers, learning-rate schedules, weight averaging and loss scaling.
local Optimizer = require "optim.optimizer"
local rules = require "optim.rules"
local torch = require "torch"

---@class optim
---@field [string] fun(parameters: optim.Parameters, settings: table?): optim.Optimizer
local optim = {
  Optimizer = Optimizer,
  Average = require "optim.average",
  Scaler = require "optim.scaler",
  schedule = require "optim.schedule",
}

for name, rule in pairs(rules) do
  torch.class("optim." .. name, "optim.Optimizer", optim).rule = rule
end

---The optimizer that PyTorch has under this name, if there is one here.
---@param name string
---@return any # its class, or nil
function optim.named(name) return rules[name] and optim[name] or nil end

---The names that `optim.named` takes, sorted.
---@return string[]
function optim.names()
  local names = {}
  for name in pairs(rules) do
    names[#names + 1] = name
  end
  table.sort(names)
  return names
end

require "torch.lazy" (optim, {
  ["optim.closures"] = "sgd nag asgd adam adamax adagrad adadelta rmsprop rprop",
  ["optim.searches"] = "lbfgs cg lswolfe checkgrad",
  ["optim.confusion"] = "ConfusionMatrix",
  ["optim.logger"] = "Logger",
})

return optim
