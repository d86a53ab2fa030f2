-- The pool and the loader's workers at once. It is small, for ThreadSanitizer, but large enough to be shared out.
local data = require "data"
local image = require "image"
local nested = require "nn.nested"
local nn = require "nn"
local optim = require "optim"
local torch = require "torch"

local function convolution(inputs, outputs, kernel, groups)
  return nn.SpatialConvolution(inputs, outputs, { kernel = kernel, pad = kernel // 2, groups = groups })
end

local function train(threads)
  torch.setnumthreads(threads)
  torch.manualSeed(1)
  local model = nn.Sequential():add(convolution(3, 16, 3)):add(nn.SpatialBatchNormalization(16)):add(nn.ReLU())
    :add(convolution(16, 16, 3, 16)):add(nn.SpatialMaxPooling { kernel = 2 }):add(convolution(16, 16, 1))
    :add(convolution(16, 16, 3)):add(nn.Dropout(0.1)):add(nn.GlobalAveragePooling()):add(nn.Linear(16, 300))
  local picture, blur = torch.ByteTensor(3, 20, 20):random(0, 255), torch.randn(3, 3, 3, 3)
  local loader <close> = data.Loader {
    samples = 8, sampler = data.ShuffleSampler { batchSize = 4 }, workers = threads - 1, seed = 1,
    transform = function(number)
      local x = image.normalize(image.scale(picture, 32, 32)):add(torch.randn(3, 32, 32))
      local layer = convolution(3, 3, 3)
      layer.weight:set(blur) -- whose packed form the workers share
      return (layer:evaluate():forward(x):view(-1, 32) * torch.eye(32)):view(3, 32, 32), number
    end,
  }
  local criterion, sgd = nn.CrossEntropyCriterion(), optim.SGD(model, { lr = 0.1, momentum = 0.9 })
  for x, labels in loader:batches() do
    model:backward(x, criterion:backward(model:forward(x), labels))
    sgd:step()
  end
  return model:state()
end

it("training from a loader gives the same bits on one thread and on four", function()
  local threads = torch.getnumthreads()
  finally(function() torch.setnumthreads(threads) end)
  assert.is_true(nested.equal(train(1), train(4)))
end)

it("denormals are flushed by kernels and BLAS, in a worker too, and not in Lua's own arithmetic", function()
  local function quarters()
    local x, layer = torch.Tensor(2, 1):fill(1.2e-38), convolution(1, 1, 1)
    layer:loadState { weight = torch.Tensor(1, 1, 1, 1):fill(0.25), bias = torch.zeros(1) }
    local results = { x * 0.25, x * torch.Tensor { { 0.25 } }, layer:forward(x:view(2, 1, 1, 1)) }
    for i, result in ipairs(results) do results[i] = result:view(2)[1] end
    return torch.DoubleTensor(results)
  end
  local loader <close> = data.Loader {
    samples = 1, sampler = data.SequentialSampler { batchSize = 1 }, workers = 1, transform = quarters,
  }
  assert.same({ { 0, 0, 0 }, { 0, 0, 0 } }, { quarters():totable(), loader:batches()()[1]:totable() })
  assert.equal("0x0.4p-1022", ("%a"):format(tonumber "0x1p-1022" / 4))
end)
