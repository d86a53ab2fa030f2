-- Random networks give the same results whole, in either type, as with their modules run apart in double.
local nested = require "nn.nested"
local numbers = require "tests.support.numbers"
local random_graph = require "tests.support.random_graph"

local GRAPHS = 60
local LIMITS = { double = 1e-9, float = 3e-4 }

-- All that can be seen of one forward pass and, for most seeds, two backward ones. A child's output is read too.
local function observe(seed, dtype, whole)
  local graph, seen = random_graph(seed, dtype), {}
  local function uniform(offset, size)
    local x = numbers.uniform(seed + offset, size):float()
    return x[dtype](x)
  end
  local model, child, input = graph.model, graph.modules[math.random(#graph.modules)], uniform(1, graph.size)
  local output, values = (whole and model or graph):forward(input)
  if seed % 3 == 0 then seen["a child's output"] = child.output end
  model:zeroGradParameters()
  for pass = 1, (graph.trains or seed % 2 == 0) and 2 or 0 do
    local g = { uniform(2 * pass, output[1]:size()), uniform(2 * pass + 1, output[2]:size()) }
    seen["input gradient " .. pass] = whole and model:backward(input, g) or graph:backward(values, g)
  end
  if seed % 3 == 1 then seen["a child's output"] = child.output end
  for name, value in pairs(model:gradients()) do seen["the gradient of " .. name] = value end
  for name, value in pairs(model:state()) do seen[name] = value end
  seen["the input"], seen["output 1"], seen["output 2"] = input, output[1], output[2]
  return seen
end

describe("random networks", function()
  it("give the results of their modules run apart", function()
    for seed = 1, GRAPHS do
      local apart = observe(seed, "double", false)
      for dtype, limit in pairs(LIMITS) do
        local whole = observe(seed, dtype, true)
        assert.same(nested.keys(apart), nested.keys(whole))
        for name, value in pairs(apart) do
          local expected = value:double()
          local distance = whole[name]:double():dist(expected)
          -- The 1 is for gradients that are 0 but for rounding, such as a bias's before a batch norm.
          assert(distance <= limit * (1 + expected:norm()),
            ("graph %d in %s: %s is off by %g"):format(seed, dtype, name, distance))
        end
      end
    end
  end)
end)
