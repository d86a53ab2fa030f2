local nested = require "nn.nested"
local numbers = require "tests.support.numbers"
local trial = require "tests.support.reid_trial"
local torch = require "torch"

describe("three float64 steps match PyTorch:", function()
  local answers = torch.load "tests/oracle/reid_models.safetensors"
  local probe = numbers.uniform(30000, { 2400001 })

  for _, case in ipairs(nested.keys(answers)) do
    it(case, function()
      local backbone, optimizer = case:match "(%S+) (%S+)"
      local results = trial(backbone, optimizer, "double", { 4, 3, 48, 32 }, 3)
      local names = nested.keys(results)
      assert.equal(answers[case]:size(1), #names)
      for row, name in ipairs(names) do
        local x, expected = results[name], answers[case][row]
        local function product(first) return x:dot(probe:narrow(1, first, x:size(1))) end
        local sketch = torch.DoubleTensor { x:norm(), product(1), product(2) }
        -- The floor is for gradients that are 0 but for rounding, such as a bias's before a batch norm.
        assert(sketch:dist(expected) <= 1e-7 * expected[1] + 1e-10, name)
      end
    end)
  end
end)
