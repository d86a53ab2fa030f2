local nn = require "nn"
local numbers = require "tests.support.numbers"
local optim = require "optim"
local scratch = require "tests.support.scratch"
local torch = require "torch"

local VARIANTS = {
  ["SGD with momentum"] = { momentum = 0.9, dampening = 0.2 },
  ["SGD with Nesterov"] = { momentum = 0.9, nesterov = true },
  ["RMSprop with momentum"] = { momentum = 0.9 },
}

local function start(case, dtype)
  local x = nn.Parameter(numbers.uniform(1, { 3, 4 }):to(dtype))
  local settings = { weightDecay = case ~= "Rprop" and 0.1 or nil }
  for key, value in pairs(VARIANTS[case] or {}) do settings[key] = value end
  return x, optim.named(case:match "%S+")({ x }, settings)
end

local function take_steps(x, optimizer, first, last)
  for step = first, last do
    x:grad():copy(numbers.uniform(100 + step, { 3, 4 }))
    optimizer:step()
  end
  return x
end

describe("an optimizer", function()
  local answers, cases = torch.load "tests/oracle/ops.safetensors", optim.names()
  for case in pairs(VARIANTS) do cases[#cases + 1] = case end

  for _, case in ipairs(cases) do
    it("takes PyTorch's steps, also across a save: " .. case, function()
      local x, optimizer = start(case, "double")
      local path = scratch.folder() .. "/state.safetensors"
      take_steps(x, optimizer, 1, 3)
      torch.save(path, optimizer:state())
      local y, resumed = start(case, "double")
      y:copy(x)
      resumed:loadState(torch.load(path))
      assert.is_true(take_steps(x, optimizer, 4, 8):equal(take_steps(y, resumed, 4, 8)))
      numbers.assertClose(answers["optim/" .. case], x - numbers.uniform(1, { 3, 4 }), 1e-9)
      local single, fused = start(case, "float")
      numbers.assertClose(x, take_steps(single, fused, 1, 8), 1e-6)
    end)
  end

  it("is userdata, with a rate for each group", function()
    local a, b = nn.Parameter(torch.zeros(1)), nn.Parameter(torch.zeros(1))
    local sgd = optim.SGD({ { params = { a } }, { params = { b }, lr = 4 } }, { lr = 1 })
    a:grad():fill(1)
    b:grad():fill(1)
    sgd:setRateFactor(0.5)
    sgd:step()
    assert.equal("userdata", type(sgd))
    assert.same({ -0.5, -2, 2 }, { a[1], b[1], sgd:rate(2) })
  end)

  it("leaves alone what is frozen or had no gradient, weight decay included", function()
    local model = nn.Sequential():add(nn.Linear(2, 2)):add(nn.Linear(2, 2)):freeze "^0%."
    model.unused = nn.Parameter(torch.ones(2))
    local before, x = { model:get(1).weight:clone(), model:get(2).weight:clone() }, torch.ones(1, 2)
    model:parameters() -- makes every gradient
    model:zeroGradParameters()
    model:backward(x, model:forward(x))
    optim.Adam(model, { weightDecay = 1 }):step()
    assert.is_true(before[1]:equal(model:get(1).weight))
    assert.is_false(before[2]:equal(model:get(2).weight))
    assert.same({ 1, 1 }, model.unused:totable())
  end)

  it("refuses what it cannot use", function()
    local x = nn.Parameter(torch.ones(2))
    assert.error_matches(function() optim.SGD({ x }, { learning_rate = 1 }) end, "has no option 'learning_rate'")
    assert.error_matches(function() optim.SGD({ x }, { lr = -1 }) end, "lr cannot be %-1")
    assert.error_matches(function() optim.Adam({ x }, { beta2 = 1 }) end, "beta2 cannot be 1")
    assert.error_matches(function() optim.SGD { x, x } end, "listed twice")
    assert.error_matches(function() optim.SGD { torch.ones(1) } end, "item 1 is not a parameter")
    assert.error_matches(function() optim.SGD({ x }):loadState(optim.Adam({ x }):state()) end, "state is of optim.Adam")
    assert.is_nil(optim.named "schedule")
  end)
end)

describe("a schedule", function()
  it("warms up and then steps down", function()
    local schedule = optim.schedule
    local factor = schedule.product(schedule.warmup(10, 0.01), schedule.steps({ 40, 70 }, 0.1))
    for epoch, rate in pairs { [1] = 3.815e-5, [10] = 3.5e-4, [39] = 3.5e-4, [40] = 3.5e-5, [70] = 3.5e-6 } do
      assert.near(rate, 3.5e-4 * factor(epoch), 1e-12)
    end
    assert.equal(0.25, schedule.warmup(3, 0.25, "constant")(2))
  end)

  it("decays as a polynomial or a cosine, and stays at its end", function()
    local polynomial, cosine = optim.schedule.polynomial(8, 0.9), optim.schedule.cosine(6, 0.2)
    for step, factor in pairs { [0] = 1, [4] = 0.53588673, [8] = 0, [9] = 0 } do
      assert.near(factor, polynomial(step), 1e-8)
    end
    for step, factor in pairs { [0] = 1, [2] = 0.8, [3] = 0.6, [6] = 0.2, [9] = 0.2 } do
      assert.near(factor, cosine(step), 1e-12)
    end
  end)
end)
