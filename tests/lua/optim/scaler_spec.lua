local nn = require "nn"
local numbers = require "tests.support.numbers"
local optim = require "optim"
local torch = require "torch"

describe("a scaler", function()
  local x, sgd
  before_each(function()
    x = nn.Parameter(torch.zeros(1))
    sgd = optim.SGD({ x }, { lr = 1 })
  end)

  -- The scale after each step, whose true gradient is given.
  local function scales(scaler, gradients)
    local list = {}
    for i, gradient in ipairs(gradients) do
      x:grad():fill(gradient * scaler.scale)
      assert.equal(gradient == 1, scaler:step(sgd))
      list[i] = scaler.scale
    end
    return list
  end

  it("halves at an overflow, and doubles after enough clean steps in a row", function()
    local scaler = optim.Scaler("dynamic", { initial = 8, interval = 2 })
    assert.same({ 8, 4, 4, 8, 8, 16, 8 }, scales(scaler, { 1, math.huge, 1, 1, 1, 1, 0 / 0 }))
    assert.equal(-5, x[1])
  end)

  it("stays from 1 to 2^24, or where it is fixed", function()
    assert.same({ 1, 1 }, scales(optim.Scaler("dynamic", { initial = 2 }), { math.huge, math.huge }))
    assert.same({ 2 ^ 24, 2 ^ 24 }, scales(optim.Scaler("dynamic", { initial = 2 ^ 23, interval = 1 }), { 1, 1 }))
    assert.same({ 64, 64 }, scales(optim.Scaler(64, { interval = 1 }), { math.huge, 1 }))
  end)

  it("saves its scale and its count of clean steps, which a fixed one does not take", function()
    local first, second, fixed = optim.Scaler(), optim.Scaler(nil, { interval = 2 }), optim.Scaler(64)
    scales(first, { math.huge, 1 })
    second:loadState(first:state())
    fixed:loadState(first:state())
    assert.same({ 2 ^ 15, 64 }, { second.scale, fixed.scale })
    assert.same({ 2 ^ 16 }, scales(second, { 1 }))
  end)

  it("unscales before any optimizer clips or decays, a criterion's parameters included", function()
    local function train(name, scaler)
      torch.manualSeed(1)
      local model, criterion = nn.Linear(3, 2), nn.CenterCriterion(2, 2)
      local inputs, labels = numbers.uniform(1, { 2, 3 }):float(), torch.LongTensor { 1, 2 }
      local settings = { weightDecay = 0.5, clipNorm = 0.75, clipValue = 0.5 }
      local of_model, of_centers = optim[name](model, settings), optim[name](criterion, settings)
      local output = model:forward(inputs)
      model:backward(inputs, criterion:backward(output, labels, scaler.scale))
      assert.is_true(scaler:step(of_model, nil, of_centers))
      return torch.cat(model.weight:view(-1), criterion.centers:view(-1))
    end
    for _, name in ipairs(optim.names()) do
      assert.is_true(train(name, optim.Scaler(1)):equal(train(name, optim.Scaler())), name)
    end
  end)

  it("skips a step whose statistics alone have overflowed, and puts them back", function()
    local norm, scaler = nn.BatchNormalization(1), optim.Scaler()
    scaler:keepStatistics(norm)
    norm:forward(torch.Tensor { { 1e30 }, { -1e30 } })
    assert.is_false(norm.running_var[1] < math.huge)
    assert.is_false(scaler:step(sgd))
    assert.same({ 1, 0 }, { norm.running_var[1], norm.num_batches_tracked:item() })
  end)

  it("refuses what it cannot use", function()
    assert.error_matches(function() optim.Scaler "large" end, "a scale is 'dynamic' or a number.*not large")
    assert.error_matches(function() optim.Scaler(0) end, "not 0")
    assert.error_matches(function() optim.Scaler(nil, { interval = 0 }) end, "interval cannot be 0")
    assert.error_matches(function() optim.Scaler():step(x) end, "takes optimizers")
  end)
end)
