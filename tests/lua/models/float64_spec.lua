local nested = require "nn.nested"
local numbers = require "tests.support.numbers"
local trial = require "tests.support.reid_trial"
local torch = require "torch"

describe("three float64 steps match PyTorch:", function()
  local answers = torch.load "tests/oracle/reid_models.safetensors"

  for _, case in ipairs(nested.keys(answers)) do
    it(case, function()
      local backbone, optimizer = case:match "(%S+) (%S+)"
      numbers.assertSketch(answers[case], trial(backbone, optimizer, "double", { 4, 3, 48, 16 }, 3))
    end)
  end
end)
