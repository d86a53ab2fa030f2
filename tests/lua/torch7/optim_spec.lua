local numbers = require "tests.support.numbers"
local optim = require "optim"
local torch = require "torch"

describe("a Torch7 optimizer", function()
  local answers = torch.load "tests/oracle/ops.safetensors"

  -- Settings at which Torch7's formula is PyTorch's, but for where Adam adds its epsilon.
  for _, case in ipairs {
    { "SGD", "sgd", {} }, { "SGD with momentum", "sgd", { momentum = 0.9, dampening = 0.2 } },
    { "SGD with Nesterov", "sgd", { momentum = 0.9, dampening = 0, nesterov = true } },
    { "Adam", "adam", {} }, { "Adamax", "adamax", {} }, { "Adagrad", "adagrad", { learningRate = 1e-2 } },
    { "Adadelta", "adadelta", {} }, { "RMSprop", "rmsprop", {} }, { "ASGD", "asgd", { eta0 = 1e-2 } },
    { "Rprop", "rprop", { stepsize = 1e-2, weightDecay = 0 } },
  } do
    it("takes the steps of PyTorch's " .. case[1], function()
      local x, config = numbers.uniform(1, { 3, 4 }), case[3]
      config.weightDecay = config.weightDecay or 0.1
      for step = 1, 8 do
        local _, losses = optim[case[2]](function() return step, numbers.uniform(100 + step, { 3, 4 }) end, x, config)
        assert.same({ step }, losses)
      end
      numbers.assertClose(answers["optim/" .. case[1]], x - numbers.uniform(1, { 3, 4 }), 1e-5)
    end)
  end

  local function after_two_steps(name, config)
    local x, state = torch.DoubleTensor { 1 }, {}
    for _ = 1, 2 do optim[name](function() return 0, x:clone() end, x, config, state) end
    return x[1]
  end

  it("dampens by its momentum, decays its rate and looks ahead as Torch7's does", function()
    local config = { learningRate = 0.1, momentum = 0.5, learningRateDecay = 1 }
    assert.near(0.9 - 0.05 * 0.95, after_two_steps("sgd", config), 1e-12)
    assert.near((0.9 - 0.09) * 0.9, after_two_steps("nag", { learningRate = 0.1 }), 1e-12)
  end)

  local function rosenbrock(x)
    local a, gap = x[1], x[2] - x[1] ^ 2
    return (1 - a) ^ 2 + 100 * gap ^ 2, torch.DoubleTensor { 2 * (a - 1) - 400 * a * gap, 200 * gap }
  end

  it("finds the end of Rosenbrock's valley by line searches", function()
    for _, case in ipairs { { "cg" }, { "lbfgs" }, { "lbfgs", optim.lswolfe } } do
      local config = { maxIter = 200, maxEval = 600, lineSearch = case[2] }
      local x, losses = optim[case[1]](rosenbrock, torch.zeros(2):double(), config)
      assert(x:dist(torch.ones(2)) < 1e-3 and losses[1] == 1, case[1])
    end
  end)

  it("checks gradients and closures", function()
    local x = torch.DoubleTensor { 0.3, 2 }
    assert.is_true(optim.checkgrad(rosenbrock, x) < 1e-7)
    assert.near(1 / 3, optim.checkgrad(function() return x:sum(), x * 0 + 2 end, x), 1e-6)
    assert.error_matches(function() optim.sgd(function() return 1 end, x) end, "the loss and a gradient of 2 elements")
  end)
end)

describe("optim.ConfusionMatrix", function()
  it("counts labels and scores, and leaves out what has not come", function()
    local confusion = optim.ConfusionMatrix { "cat", "dog", "<b>" }
    confusion:add(torch.Tensor { 0.1, 0.9, 0 }, 1)
    confusion:add(1, torch.Tensor { 1, -1, -1 })
    confusion:batchAdd(torch.Tensor { 1, 2, 3 }, torch.LongTensor { 1, 2, 0 })
    assert.matches("\n  2  1  0   66.667%%  cat\n.*%-  <b>\n", tostring(confusion))
    assert.same({ { 2, 1, 0 }, { 0, 1, 0 }, { 0, 0, 0 } }, confusion.mat:totable())
    numbers.assertClose(torch.Tensor { 3 / 4, 5 / 6, 7 / 12 },
      torch.Tensor { confusion.totalValid, confusion.averageValid, confusion.averageUnionValid }, 1e-6)
    assert.error_matches(function() confusion:add(4, 1) end, "the class 4 is outside 1 to 3")
  end)
end)
