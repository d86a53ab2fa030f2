local classifiers = require "tests.support.classifiers"
local numbers = require "tests.support.numbers"
local trial = require "tests.support.reid_trial"
local torch = require "torch"

local joined = numbers.joined

describe("a whole float32 model", function()
  for _, backbone in ipairs { "resnet50/8", "se_resnext50/4" } do
    it("agrees with float64, which matches PyTorch: " .. backbone, function()
      local size = { 4, 3, 48, 32 }
      local exact, fast = trial(backbone, "SGD", "double", size, 1), trial(backbone, "SGD", "float", size, 1)
      numbers.assertClose(joined(exact, "outputs"), joined(fast, "outputs"), 1e-3, "outputs")
      numbers.assertClose(joined(exact, "evaluation"), joined(fast, "evaluation"), 1e-3, "evaluation")
      assert.is_true(numbers.cosine(joined(exact, "gradients"), joined(fast, "gradients")) > 0.999)
    end)
  end

  for _, answer in ipairs(classifiers.recorded "trial") do
    it("agrees with PyTorch's float64: " .. answer[1], function()
      local errors = numbers.sketchErrors(answer[2], classifiers.repeatTrial(answer[1], "float", 1))
      assert.near(0, errors.outputs, 1e-3)
      assert.near(0, errors.gradients, 0.04) -- which keeps their cosine above 0.999
    end)
  end

  it("has the same bits at any thread count", function()
    local threads, first = torch.getnumthreads(), nil
    finally(function() torch.setnumthreads(threads) end)
    for _, count in ipairs { 1, 2, 5 } do
      torch.setnumthreads(count)
      local steps = joined(trial("tiny", "Adam", "float", { 16, 3, 96, 48 }, 2), "steps")
      first = first or steps
      assert.is_true(first:equal(steps))
    end
  end)
end)
