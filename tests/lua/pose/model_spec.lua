local Loss = require "pose.loss"
local numbers = require "tests.support.numbers"
local openpose = require "models.openpose"
local torch = require "torch"
local trial = require "tests.support.openpose_trial"
local trials = require "tests.support.trials"

local joined = numbers.joined

describe("models.openpose", function()
  local answers = torch.load "tests/oracle/openpose.safetensors"

  for _, case in ipairs { "one", "eight", "epsilon", "value", "unclipped" } do
    it("takes the original's three steps in float64: " .. case, function()
      local exact = trial(case, 1 / 16, "double", 19, 26, 3)
      numbers.assertSketch(answers[case], exact)
      if case ~= "one" then return end
      local fast = trial(case, 1 / 16, "float", 19, 26, 1)
      numbers.assertClose(joined(exact, "outputs"), joined(fast, "outputs"), 1e-3, "outputs")
      assert.is_true(numbers.cosine(joined(exact, "gradients"), joined(fast, "gradients")) > 0.999)
    end)
  end

  it("has the original's parameters", function()
    local function count(options) return trials.parameterCount(trials.partlyFilled(0, openpose, options)) end
    assert.equal(52311446, count {})
    assert.equal(52311446 + 4864 - 5 * 8784825, count { batch_norm = true, stages = 1 })
  end)

  it("starts with a deviation of 0.01, or He's in all but the last layers", function()
    local function spread(init)
      local stage = openpose { width = 0.25, stages = 1, init = init }.stage_1
      assert.equal(0, stage.conv1_CPM_L1.bias:norm())
      return torch.Tensor { stage.conv1_CPM_L1.weight:std(), stage.conv5_CPM_L2.weight:std() }
    end
    torch.manualSeed(1)
    numbers.assertClose(torch.Tensor { 0.01, 0.01 }, spread "original", 0.05)
    numbers.assertClose(torch.Tensor { math.sqrt(2 / (32 * 9)), 0.01 }, spread "he", 0.03)
  end)

  it("has maps for any skeleton, and names what does not fit", function()
    local outputs = openpose { width = 1 / 16, stages = 2, joints = 3, limbs = 2 }:forward(torch.zeros(1, 3, 17, 8))
    assert.same({ 2, { 1, 4, 3, 1 }, { 1, 4, 3, 1 } }, { #outputs, outputs[2][1]:size(), outputs[2][2]:size() })
    local target = { torch.zeros(1, 38, 3, 1), torch.zeros(1, 19, 3, 1), torch.ones(1, 1, 3, 1) }
    assert.error_matches(function() Loss():forward(outputs, target) end, "1x4x3x1 maps, but their target is 1x38x3x1")
    assert.error_matches(function() openpose { stages = 0 } end, "stages is a whole number of at least 1, not 0")
    assert.error_matches(function() openpose { init = "zero" } end, "not 'zero'")
  end)
end)
