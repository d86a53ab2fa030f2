-- What shares a kernel with a convolution, and that sharing changes no result.
local Lambda = require "tests.support.lambda"
local nn = require "nn"
local numbers = require "tests.support.numbers"
local profiler = require "profiler"
local torch = require "torch"

local SIZE = { 2, 20, 7, 6 }

-- How many times each op, changes of layout aside, ran as a kernel of its own on maps.
local function kernels(work)
  local counts = {}
  for _, row in ipairs(profiler.run(work):rows(true)) do
    if row.detail:find(table.concat(SIZE, "x"), 1, true) and row.name ~= "change of layout" then
      counts[row.name] = (counts[row.name] or 0) + row.calls
    end
  end
  return counts
end

local function layers(groups)
  local bn = nn.SpatialBatchNormalization(SIZE[2])
  for seed, name in ipairs { "weight", "bias", "running_mean", "running_var" } do
    bn[name]:copy(numbers.uniform(seed, { SIZE[2] }, 0.5, 1.5))
  end
  return nn.SpatialConvolution(SIZE[2], SIZE[2], { kernel = 3, pad = 1, groups = groups, bias = false }), bn
end

local function residual(groups, last)
  local block = Lambda(function(y, self) return self.last:forward(y + self.bn:forward(self.conv:forward(y))) end)
  block.conv, block.bn = layers(groups)
  block.last = last
  return block
end

-- The same block, with each module in a record of its own.
local function forward_apart(block, x) return block.last:forward(x + block.bn:forward(block.conv:forward(x))) end

local function backward_apart(block, x, g)
  g = block.last:backward(x + block.bn.output, g)
  return g + block.conv:backward(x, block.bn:backward(block.conv.output, g))
end

for _, groups in ipairs { 1, 5, SIZE[2] } do
  for _, last in ipairs { "ReLU6", "Identity" } do
    describe(("two residual blocks with %d groups, ending in %s,"):format(groups, last), function()
      local x, g = numbers.uniform(5, SIZE):float(), numbers.uniform(6, SIZE):float()
      local first, second = residual(groups, nn[last]()), residual(groups, nn[last]())
      local model = nn.Sequential():add(first):add(second)

      it("are a kernel each in evaluation, with the same bits", function()
        model:evaluate()
        assert.same({ convolution = 2 }, kernels(function() model:forward(x) end))
        assert.is_true(model.output:equal(forward_apart(second, forward_apart(first, x))))
      end)

      it("sum and gate a gradient as its convolution writes it", function()
        model:training()
        assert.same({ convolution = 2, [last == "ReLU6" and "activation" or "normalisation"] = 2 },
          kernels(function() model:forward(x) end))
        model:zeroGradParameters()
        local counts = kernels(function() model:backward(x, g) end)
        assert.equal(1, (counts["activation's gradient"] or 0) + (counts["normalisation's gradient sums"] or 0))
        assert.is_nil(counts["binary op"])

        local fused = { model.gradInput, first.bn.gradWeight:clone(), first.bn.gradBias:clone() }
        model:zeroGradParameters()
        local middle = forward_apart(first, x)
        forward_apart(second, middle)
        numbers.assertClose(backward_apart(first, x, backward_apart(second, middle, g)), fused[1], 1e-5)
        numbers.assertClose(first.bn.gradWeight, fused[2], 1e-5)
        numbers.assertClose(first.bn.gradBias, fused[3], 1e-4)
      end)
    end)
  end
end

it("batch norm's gradient is made as a pointwise convolution's gradients load it, with the same bits", function()
  local x, g = numbers.uniform(5, SIZE):float(), numbers.uniform(6, SIZE):float()
  local conv, _, bn = nn.SpatialConvolution(SIZE[2], SIZE[2], { kernel = 1, bias = false }), layers(1)
  local model = nn.Sequential():add(conv):add(bn):evaluate()
  model:forward(x)
  assert.is_nil(kernels(function() model:backward(x, g) end)["normalisation's gradient"])
  local fused = conv.gradWeight:clone()
  model:zeroGradParameters()
  bn:forward(conv:forward(x))
  assert.is_true(model.gradInput:equal(conv:backward(x, bn:backward(conv.output, g))))
  assert.is_true(fused:equal(conv.gradWeight))
end)

describe("a convolution's store stage", function()
  local x = numbers.uniform(5, SIZE):float()

  it("leaves alone an addend that is read again", function()
    local model = Lambda(function(y, self)
      local addend = self.conv:forward(y)
      return torch.cmul(self.conv:forward(addend * 2) + addend, addend)
    end)
    model.conv = layers(1)
    local addend = model.conv:forward(x)
    local expected = torch.cmul(model.conv:forward(addend * 2) + addend, addend)
    assert.is_true(expected:equal(model:evaluate():forward(x)))
  end)

  it("is not given a destination that is not a map", function()
    local model = Lambda(function(y, self)
      self.seen:copy(self.conv:forward(y) + y)
      return y
    end)
    model.conv, model.seen = layers(1), torch.zeros(SIZE)
    model:forward(x)
    assert.is_true(model.seen:equal(model.conv:forward(x) + x))
  end)
end)

it("a depthwise layer's two gradients and batch norm's are one pass", function()
  local x, g = numbers.uniform(5, SIZE):float(), numbers.uniform(6, SIZE):float()
  local conv, bn = layers(SIZE[2])
  local model = nn.Sequential():add(conv):add(bn)
  model:forward(x)
  assert.same({ ["convolution's data gradient"] = 1, ["normalisation's gradient sums"] = 1, copy = 1 },
    kernels(function() model:backward(x, g) end))
  local fused = conv.gradWeight:clone()
  model:zeroGradParameters()
  bn:forward(conv:forward(x))
  conv.gradInput = nil
  conv:backward(x, bn:backward(conv.output, g))
  numbers.assertClose(conv.gradWeight, fused, 1e-5)
end)

describe("a convolution's packed weights", function()
  local function held(work)
    collectgarbage()
    local before = torch.memory().used
    work()
    collectgarbage()
    return torch.memory().used - before
  end
  local conv, x = nn.SpatialConvolution(256, 256, { kernel = 1, bias = false }), torch.ones(1, 256, 1, 1)
  local BYTES = 256 * 256 * 4

  it("are kept from the second forward on, until a backward", function()
    conv:backward(x, conv:forward(x))
    assert.is_true(held(function() conv:forward(x) end) < BYTES / 2)
    assert.is_true(held(function() conv:forward(x) end) > BYTES / 2)
    assert.is_true(held(function() conv:backward(x, x) end) < -BYTES / 2)
  end)

  it("follow every way of changing the weights", function()
    local changes = {
      function() conv.weight:fill(1) end,
      function() conv.weight[{ 1, 2, 1, 1 }] = 5 end,
      function() conv.weight:narrow(1, 1, 1):mul(3) end,
      function() conv.weight:uniform() end,
      function() conv:loadState { weight = torch.rand(256, 256, 1, 1) } end,
      function() require "optim".SGD(conv, { lr = 1 }):step() end,
    }
    for _, change in ipairs(changes) do
      for _ = 1, 3 do conv:forward(x) end
      change()
      numbers.assertClose(conv.weight:view(256, 256):sum(2):view(x:size()), conv:forward(x), 1e-5)
    end
  end)

  it("follow computed weights that take over one another's memory", function()
    local window = nn.SpatialConvolution(1, 1, { kernel = 1 })
    local model = Lambda(function(y, self)
      local weight = self.weight
      for _ = 1, 4 do
        weight = weight * 2
        y = require("nn.core").conv(y, weight, nil, window)
      end
      return y
    end)
    model.weight = torch.ones(1, 1, 1, 1)
    assert.equal(2 * 4 * 8 * 16, model:evaluate():forward(torch.ones(1, 1, 1, 1)):item())
  end)

  it("follow the type of the maps", function()
    local expected = {}
    for _, mode in ipairs { "off", "bf16", "fp16" } do expected[mode] = conv:clone():autocast(mode):forward(x) end
    for _, mode in ipairs { "off", "bf16", "fp16", "bf16", "off" } do
      for _ = 1, 3 do assert.is_true(expected[mode]:equal(conv:autocast(mode):forward(x))) end
    end
  end)
end)
