-- Checks functions of tensors against what PyTorch recorded of them, and against finite differences.
local Lambda = require "tests.support.lambda"
local numbers = require "tests.support.numbers"
local torch = require "torch"

local ops = {}

-- Lets a module take its weight and bias from the case's inputs.
function ops.with(module, weight, bias)
  module:double()
  module.weight, module.bias = weight, bias
  return module
end

local function finite_differences(module, inputs, which, output_gradient)
  local STEP, flat = 1e-6, inputs[which]:view(-1)
  local slopes = flat:clone()
  for i = 1, flat:size(1) do
    local value, sides = flat[i], {}
    for side, shift in ipairs { STEP, -STEP } do
      flat[i] = value + shift
      sides[side] = module:forward(inputs):dot(output_gradient)
    end
    flat[i], slopes[i] = value, (sides[1] - sides[2]) / (2 * STEP)
  end
  return slopes:viewAs(inputs[which])
end

-- Adds a test for each case, with busted's `it`.
function ops.check(cases, recording, it)
  local answers = torch.load(recording)

  it("has a case here for each that PyTorch recorded", function()
    for key in pairs(answers) do
      local name = key:match "^(.*)/output$"
      assert(not name or cases[name], name)
    end
  end)

  for _, name in ipairs(require("nn.nested").keys(cases)) do
    it("matches PyTorch and finite differences: " .. name, function()
      local module, inputs = Lambda(function(x) return cases[name](table.unpack(x)) end), {}
      while answers[name .. "/" .. #inputs + 1] do
        inputs[#inputs + 1] = numbers.uniform(#inputs + 1, answers[name .. "/" .. #inputs + 1]:size())
      end
      local expected = answers[name .. "/output"]
      local output_gradient = numbers.uniform(100, expected:size())

      for _, mode in ipairs { "training", "evaluate" } do -- the second keeps nothing, and so replays
        numbers.assertClose(expected, module[mode](module):forward(inputs), 1e-12, "output")
        for i, gradient in ipairs(module:backward(inputs, output_gradient)) do
          numbers.assertClose(answers[name .. "/" .. i], gradient, 1e-10, "gradient " .. i)
        end
      end
      for i, gradient in ipairs(module.gradInput) do
        numbers.assertClose(finite_differences(module, inputs, i, output_gradient), gradient, 1e-6, "slope " .. i)
      end
    end)
  end
end

return ops
