-- A residual network of ConcatTable and CAddTable, with the calls that Torch7's ResNet programs train it by.
local nn = require 'nn'
local optim = require 'optim'
local torch = require 'torch'

local function block(from, to, stride)
   local body = nn.Sequential()
   body:add(nn.SpatialConvolution(from, to, 3, 3, stride, stride, 1, 1))
   body:add(nn.SpatialBatchNormalization(to))
   body:add(nn.ReLU(true))
   body:add(nn.SpatialConvolution(to, to, 3, 3, 1, 1, 1, 1))
   body:add(nn.SpatialBatchNormalization(to))
   local skip = from == to and nn.Identity() or nn.Sequential()
      :add(nn.SpatialAveragePooling(1, 1, stride, stride))
      :add(nn.Concat(2):add(nn.Identity()):add(nn.MulConstant(0)))
   return nn.Sequential():add(nn.ConcatTable():add(body):add(skip)):add(nn.CAddTable(true)):add(nn.ReLU(true))
end

local model = nn.Sequential()
model:add(nn.SpatialConvolution(3, 16 / 2, 3, 3, 1, 1, 1, 1))
model:add(block(8, 8, 1)):add(block(8, 16, 2))
model:add(nn.SpatialAveragePooling(4, 4, 1, 1))
model:add(nn.View(16):setNumInputDims(3))
model:add(nn.Linear(16, 3))
for _, layer in pairs(model:findModules('nn.SpatialConvolution')) do
   layer.weight:normal(0, math.sqrt(2 / (layer.kW * layer.kH * layer.nOutputPlane)))
   layer.bias = nil
   layer.gradBias = nil
end
model:type('torch.FloatTensor')
model:get(1).gradInput = nil
local criterion = nn.CrossEntropyCriterion():type('torch.FloatTensor')

local M = {}
local Trainer = torch.class('example.Trainer', M)

function Trainer:__init()
   self.params, self.gradParams = model:getParameters()
   self.state = {learningRate = 0.1, momentum = 0.9, nesterov = true, dampening = 0.0, weightDecay = 1e-4}
   self.input, self.target = torch.FloatTensor(), torch.LongTensor()
end

function Trainer:sample(count) -- the class is the brightest channel
   local target = torch.IntTensor(count):random(1, 3)
   local input = torch.randn(count, 3, 8, 8)
   for i = 1, count do input[i][target[i]]:add(1) end
   self.input:resize(input:size()):copy(input)
   self.target:resize(target:size()):copy(target)
end

function Trainer:step()
   self:sample(16)
   model:forward(self.input)
   criterion:forward(model.output, self.target)
   model:zeroGradParameters()
   criterion:backward(model.output, self.target)
   model:backward(self.input, criterion.gradInput)
   optim.sgd(function() return criterion.output, self.gradParams end, self.params, self.state)
   assert(self.params:storage() == model:parameters()[1]:storage())
end

local trainer = M.Trainer()
model:training()
for _ = 1, 30 do trainer:step() end

model:evaluate()
trainer:sample(64)
local _, predictions = model:forward(trainer.input):float():topk(2, 2, true, true)
local correct = predictions:eq(trainer.target:long():view(64, 1):expandAs(predictions))
print('score', correct:narrow(2, 1, 1):sum() / 64)
