-- Recording, replay, fusion and the life of buffers.
local Lambda = require "tests.support.lambda"
local nn = require "nn"
local numbers = require "tests.support.numbers"
local optim = require "optim"
local torch = require "torch"

local function unit(channels)
  return nn.Sequential()
    :add("conv", nn.SpatialConvolution(channels, channels, { kernel = 3, pad = 1, bias = false }))
    :add("bn", nn.SpatialBatchNormalization(channels))
    :add("relu", nn.ReLU())
end

local function chain(count, channels)
  local model = nn.Sequential()
  for _ = 1, count do model:add(unit(channels)) end
  return model:add(nn.GlobalAveragePooling())
end

describe("the record", function()
  local x = numbers.uniform(1, { 2, 4, 5, 5 }):float()

  it("replays a child's output with the bits that backward saw, and moves statistics once", function()
    local model = chain(2, 4)
    local first = model:get(1)
    model:backward(x, model:forward(x))
    local mean, late = first.bn.running_mean:clone(), first.relu.output:clone()
    assert.same({ 1, true }, { first.bn.num_batches_tracked:item(), mean:equal(first.bn.running_mean) })
    assert.is_true(late:isContiguous())
    assert.is_true(late:equal(first:forward(x)))
  end)

  it("allows a second backward, with the same dropout mask", function()
    local model = nn.Sequential():add(unit(4)):add(nn.Dropout(0.5))
    local output = model:forward(x)
    local first, weight_gradient = model:backward(x, x), model:get(1).conv.gradWeight:clone()
    assert.is_true(first:equal(model:backward(x, x)))
    assert.is_true((weight_gradient * 2):equal(model:get(1).conv.gradWeight))
    assert.is_false(output:equal(model:forward(x)))
  end)

  it("never overwrites a result, and is not misled when Lua does", function()
    local model = nn.Sequential():add(nn.Sigmoid())
    local first = model:forward(x)
    local copy, gradient = first:clone(), model:backward(x, x)
    model:forward(x):zero()
    assert.is_true(first:equal(copy))
    assert.is_true(gradient:equal(model:backward(x, x)))
    Lambda(function(y) return y:clone() end):forward(copy):zero()
    Lambda(function(y) return y:mul(0) end):forward(copy)
    nn.Identity():forward(copy):zero()
    assert.is_true(first:equal(copy))
    local scratch = torch.zeros(1)
    local counter = Lambda(function() return scratch:add(1) end)
    assert.same({ 1, 2 }, torch.cat(counter(x), counter(x)):totable())
  end)

  it("lets a module fill its output in place, as Torch7 teaches", function()
    local child = Lambda(function(y, self) return self.output:resizeAs(y):copy(y):mul(2) end)
    local model, one = nn.Sequential():add(nn.Linear(1, 1)):add(child):add(child):double(), torch.ones(1):double()
    for _ = 1, 2 do
      assert.equal("double", model:forward(one):dtype())
      assert.equal(4 * model:get(1).weight:item(), model:backward(one, one):item())
      model:updateParameters(0.1)
    end
    local first = child:forward(one)
    assert.same({ 6, 2 }, { child:forward(one * 3):item(), first:item() })
  end)

  it("gives deviations and norms PyTorch's slope of 0 at 0", function()
    local zeros, one = torch.zeros(2), torch.tensor(1)
    for _, fn in ipairs { torch.std, torch.norm, function(y) return y:norm(0.5) end } do
      local model = Lambda(function(y) return fn(y) end)
      model:forward(zeros)
      assert.same({ 0, 0 }, model:backward(zeros, one):totable())
    end
  end)

  it("refuses to go back over a storage that has changed, and names the op", function()
    local model, input = chain(1, 4), x:clone()
    local output = model:forward(input)
    input:add(1)
    assert.error_matches(function() model:backward(input, output) end, "an input of convolution .* changed in place")
    assert.equal(0, model:get(1).bn.gradBias:norm())
    model:backward(input, model:forward(input))
    optim.SGD(model):step()
    assert.error_matches(function() model:get(1).conv.output:sum() end, "an input of convolution .* changed in place")
  end)

  it("refuses a backward that is not of the latest forward", function()
    local model = chain(1, 4)
    assert.error_matches(function() model:backward(x, x) end, "latest forward")
    local output = model:forward(x)
    assert.error_matches(function() model:backward(x + 1, output) end, "latest forward")
    assert.error_matches(function() model:backward(x, x) end, "size 2x4x5x5 does not fit an output of size 2x4")
    assert.same(x:size(), model:backward(x:clone(), output):size())
  end)

  it("gives a criterion's gradient for what its input holds now", function()
    local criterion, input, target = nn.MSECriterion(), torch.Tensor { 1 }, torch.Tensor { 0 }
    criterion:forward(input, target)
    assert.equal(6, criterion:backward(input:fill(3), target):item())
    assert.equal(8, criterion:backward(input:set(torch.Tensor { 4 }), target):item())
  end)

  it("runs early when Lua reads a value", function()
    local model = Lambda(function(y)
      local square = y ^ 2
      return square:sum() > 4 and square * square:detach() or square * square[1]
    end)
    local large, small = torch.Tensor { 1, 2 }:view(2, 1, 1), torch.Tensor { 1, 0.5 }
    model:forward(large)
    assert.same({ 2, 16 }, model:backward(large, torch.ones(2, 1, 1)):view(2):totable())
    model:forward(small)
    assert.same({ 4.5, 1 }, model:backward(small, torch.ones(2)):totable())
  end)

  it("lets a module update a buffer that it has already used", function()
    local model = Lambda(function(y, self)
      local scaled = torch.cmul(y, self.level)
      self.level:add(1)
      self.total:add(y:sum())
      return scaled
    end)
    model.level, model.total = torch.Tensor { 2 }, torch.Tensor { 10 }
    local input = torch.Tensor { 1, 3 }
    assert.same({ 2, 6 }, model:forward(input):totable())
    assert.same({ 2, 2 }, model:backward(input, torch.ones(2)):totable())
    assert.same({ 3, 14 }, { model.level[1], model.total[1] })
  end)

  it("refuses to change a parameter in place", function()
    local model = Lambda(function(y, self) return y + self.weight:view(-1):mul(2) end)
    model.weight = torch.ones(1)
    assert.error_matches(function() model:forward(x) end, "a parameter cannot be changed in place")
  end)

  it("survives an error in a coroutine, and a chain of any length", function()
    assert.is_false(coroutine.resume(coroutine.create(function() Lambda(coroutine.yield):forward(x) end)))
    assert.equal("number", type(x:sum()))
    local model = Lambda(function(y)
      for _ = 1, 20000 do y = -y end
      return y
    end)
    local one = torch.ones(1)
    assert.same({ 1, 1 }, { model:forward(one)[1], model:backward(one, one)[1] })
  end)
end)

describe("buffers", function()
  local COUNT, x = 6, torch.randn(8, 16, 64, 64)
  local MAP = x:nElement() * 4
  local INPUT = 1 -- its channels-last copy waits for the first weight gradient

  -- In maps: what `work` leaves in use, and the most it used.
  local function maps_used(work)
    collectgarbage()
    collectgarbage "stop"
    local before = torch.memory(true).used
    work()
    local after = torch.memory()
    collectgarbage "restart"
    return (after.used - before) / MAP, (after.peak - before) / MAP
  end

  it("are one for each convolution, batch norm and ReLU, and go with backward", function()
    local model = chain(COUNT, 16)
    model.gradInput = nil
    local held = maps_used(function() model:forward(x) end)
    assert.near(COUNT + INPUT, held, 0.5)
    assert.near(-COUNT - INPUT, maps_used(function() model:backward(x, model.output) end), 0.5)
    assert.is_nil(model.gradInput)
  end)

  it("are one more for a residual sum", function()
    local block = require("models.resnet").basic(16, 16, 1)
    local model = nn.Sequential():add(block):add(nn.GlobalAveragePooling())
    assert.near(3 + INPUT, maps_used(function() model:forward(x) end), 0.5)
  end)

  it("are not kept in evaluation, or for frozen layers", function()
    local model = chain(COUNT, 16):evaluate()
    assert.near(0, maps_used(function() model:forward(x) end), 0.5)
    model:training():freeze():add(nn.Linear(16, 2)).gradInput = nil
    assert.near(0, maps_used(function() model:forward(x) end), 0.5)
  end)

  it("map no new memory in a steady step", function()
    local model = chain(2, 16)
    local function step() model:backward(x, model:forward(x)) end
    for _ = 1, 4 do step() end
    local mapped = torch.memory().mapped
    for _ = 1, 8 do step() end
    assert.equal(mapped, torch.memory().mapped)
  end)
end)
