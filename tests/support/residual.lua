-- A small residual block and a training step, for the tests that run one network in two ways.
local Lambda = require "tests.support.lambda"
local nested = require "nn.nested"
local nn = require "nn"
local numbers = require "tests.support.numbers"
local parts = require "models.parts"

local residual = {}

-- Of 16 channels, with batch norm and dropout.
function residual.block()
  local layers = parts.unit(parts.conv(16, 16, 1), nn.ReLU()):add(nn.Dropout(0.1))
  parts.addUnit(layers, parts.conv(16, 16, 3), nn.ReLU())
  local block = Lambda(function(x, self) return self.relu:forward(x + self.layers:forward(x)) end)
  block.layers, block.relu = parts.addUnit(layers, parts.conv(16, 16, 1)), nn.ReLU()
  return block
end

-- All that one training step leaves behind.
function residual.step(model, x)
  local output = model:forward(x)
  local seen = { output = output, state = model:state(), gradients = model:gradients() }
  seen.input = model:backward(x, nested.map(output, function(y) return numbers.uniform(2, y:size()):float() end))
  return seen
end

return residual
