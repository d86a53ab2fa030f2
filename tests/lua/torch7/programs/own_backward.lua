-- A module with a hand-written backward, tested and trained as Torch7's manual teaches it.
-- luacheck: allow defined top, globals torch nn, no self
require 'nn'
torch.setdefaulttensortype('torch.DoubleTensor')

local Swish, parent = torch.class('nn.LearntSwish', 'nn.Module')

function Swish:__init(size)
   parent.__init(self)
   self.weight = torch.Tensor(size)
   self.gradWeight = torch.Tensor(size)
   self.gate = torch.Tensor()
   self:reset()
end

function Swish:reset()
   self.weight:uniform(0.5, 1.5)
end

function Swish:updateOutput(input)
   self.gate:resizeAs(input):copy(input):cmul(self.weight):sigmoid()
   self.output:resize(input:size()):copy(input):cmul(self.gate)
   return self.output
end

function Swish:slope(input, gradOutput)
   return input.new(input:size()):fill(1):add(-1, self.gate):cmul(self.gate):cmul(input):cmul(gradOutput)
end

function Swish:updateGradInput(input, gradOutput)
   self.gradInput:cmul(gradOutput, self.gate):addcmul(self:slope(input, gradOutput), self.weight)
   return self.gradInput
end

function Swish:accGradParameters(input, gradOutput, scale)
   self.gradWeight:addcmul(scale or 1, self:slope(input, gradOutput), input)
end

local module = nn.LearntSwish(4)
assert(nn.Jacobian.testJacobian(module, torch.Tensor(4)) < 1e-7)
assert(nn.Jacobian.testJacobianParameters(module, torch.Tensor(4), module.weight, module.gradWeight) < 1e-7)

dataset = {}
function dataset:size() return 30 end
for i = 1, dataset:size() do
   local input = torch.randn(2)
   dataset[i] = {input, torch.Tensor{input[1] * input[2]}}
end

mlp = nn.Sequential()
mlp:add(nn.Linear(2, 8))
mlp:add(nn.LearntSwish(8))
mlp:add(nn.Linear(8, 1))
local before = mlp:get(2).weight:clone()

trainer = nn.StochasticGradient(mlp, nn.MSECriterion())
trainer.learningRate = 0.03
trainer.maxIteration = 12
local losses = {}
trainer.hookIteration = function(_, iteration, loss) losses[iteration] = loss end
trainer:train(dataset)

assert(mlp:get(2).weight:dist(before) > 0.01)
print('score', 1 - losses[#losses] / losses[1])
