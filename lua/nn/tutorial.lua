-- The trainer and the gradient test that Torch7's manual teaches with.
local nn = require "nn.namespace"
local torch = require "torch"

---Trains on one example at a time by plain gradient descent. Its fields are its settings.
---@class nn.StochasticGradient
---@field learningRate number 0.01
---@field learningRateDecay number 0
---@field maxIteration integer passes over the data, 25; 0 never stops
---@field shuffleIndices boolean true
---@field verbose boolean true
---@field hookExample fun(trainer: nn.StochasticGradient, example: table)?
---@field hookIteration fun(trainer: nn.StochasticGradient, iteration: integer, loss: number)?
local Trainer = torch.class("nn.StochasticGradient", nil, nn)

---@param module nn.Module
---@param criterion nn.Criterion
function Trainer:__init(module, criterion)
  self.module, self.criterion = module, criterion
  self.learningRate, self.learningRateDecay, self.maxIteration = 0.01, 0, 25
  self.shuffleIndices, self.verbose = true, true
end

---Runs every pass.
---@param dataset any `dataset:size()` examples, each `dataset[i] = {input, target}`
function Trainer:train(dataset)
  local module, criterion, count = self.module, self.criterion, dataset:size()
  local order = (self.shuffleIndices and torch.randperm(count) or torch.range(1, count):long()):totable()
  for iteration = 1, self.maxIteration > 0 and self.maxIteration or math.maxinteger do
    local rate, total = self.learningRate / (1 + (iteration > 1 and iteration or 0) * self.learningRateDecay), 0
    for _, index in ipairs(order) do
      local example = dataset[index]
      local input, target = example[1], example[2]
      total = total + criterion:forward(module:forward(input), target)
      module:zeroGradParameters()
      module:backward(input, criterion:backward(module.output, target))
      module:updateParameters(rate)
      if self.hookExample then self:hookExample(example) end
    end
    if self.hookIteration then self:hookIteration(iteration, total / count) end
    if self.verbose then print(("# pass %d: mean loss %g"):format(iteration, total / count)) end
  end
end

nn.Jacobian = {}

---The largest difference between backward's Jacobian and that of finite differences.
---@param module nn.Module
---@param input torch.Tensor
---@param varied torch.Tensor
---@param gradient fun(): torch.Tensor of `varied`, after a backward
---@param step number?
local function jacobian_error(module, input, varied, gradient, step)
  step = step or (varied:dtype() == "double" and 1e-6 or 1e-2)
  local elements, columns, rows = varied:view(-1), {}, {}
  for i, value in ipairs(elements:totable()) do
    local function output_at(shift)
      elements[i] = value + shift
      return module:forward(input):reshape(-1)
    end
    columns[i] = (output_at(step) - output_at(-step)) / (2 * step)
    elements[i] = value
  end
  local output = module:forward(input)
  for i, row in ipairs(torch.eye(output:nElement()):typeAs(output):split(1)) do
    module:zeroGradParameters()
    module:backward(input, row:viewAs(output))
    rows[i] = gradient():reshape(-1)
  end
  return (torch.stack(columns, 2) - torch.stack(rows)):norm(math.huge)
end

---Fills the input at random, and gives the largest error of the input's gradient. Use double for errors under 1e-3.
---@param module nn.Module
---@param input torch.Tensor
---@param low number? -2
---@param high number? 2
---@param step number?
---@return number
function nn.Jacobian.testJacobian(module, input, low, high, step)
  input:uniform(low or -2, high or 2)
  return jacobian_error(module, input, input, function() return module.gradInput end, step)
end

---Fills the input and a parameter at random, and gives the largest error of the parameter's gradient.
---@param module nn.Module
---@param input torch.Tensor
---@param parameter torch.Tensor
---@param gradient torch.Tensor
---@param low number? -2
---@param high number? 2
---@param step number?
---@return number
function nn.Jacobian.testJacobianParameters(module, input, parameter, gradient, low, high, step)
  input:uniform(low or -2, high or 2)
  return jacobian_error(module, input, parameter:uniform(low or -2, high or 2), function() return gradient end, step)
end
