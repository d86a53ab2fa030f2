local classifiers = require "tests.support.classifiers"
local nested = require "nn.nested"
local numbers = require "tests.support.numbers"
local trial = require "tests.support.reid_trial"
local torch = require "torch"

describe("float64 steps match PyTorch:", function()
  local answers = torch.load "tests/oracle/reid_models.safetensors"

  for _, case in ipairs(nested.keys(answers)) do
    it(case, function()
      local backbone, optimizer = case:match "(%S+) (%S+)"
      numbers.assertSketch(answers[case], trial(backbone, optimizer, "double", { 4, 3, 48, 16 }, 3))
    end)
  end

  for _, answer in ipairs(classifiers.recorded "trial") do
    it(answer[1], function() numbers.assertSketch(answer[2], classifiers.repeatTrial(answer[1], "double")) end)
  end
end)
