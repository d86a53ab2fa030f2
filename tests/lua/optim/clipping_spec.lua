local nn = require "nn"
local numbers = require "tests.support.numbers"
local optim = require "optim"
local torch = require "torch"

-- Their norms are 5 and 12, and together 13.
local GRADIENTS = { { 3, -4 }, { 0, 12 } }
local SHARE = 6.5 / (13 + 1e-6)
local CASES = {
  { { clipNorm = 6 }, { { 3, -4 }, { 0, 6 } } },
  { { clipValue = 3.5 }, { { 3, -3.5 }, { 0, 3.5 } } },
  { { clipGlobalNorm = 6.5 }, { { 3 * SHARE, -4 * SHARE }, { 0, 12 * SHARE } } },
  { { clipGlobalNorm = 14 }, GRADIENTS },
  { { clipGlobalNorm = 6.5, clipNorm = 3, clipValue = 2.5 }, { { 3 * SHARE, -4 * SHARE }, { 0, 2.5 } } },
}

local function parameters(dtype, gradients)
  local list = {}
  for i, gradient in ipairs(gradients) do
    list[i] = nn.Parameter(torch.ones(2):to(dtype))
    list[i]:grad():copy(torch.DoubleTensor(gradient))
  end
  return list
end

-- The second step's gradient is small and fixed, as many rules are blind to the size of their first.
local function two_steps(name, dtype, gradients, clipping)
  local list, settings = parameters(dtype, gradients), { lr = 0.5, weightDecay = 0.25 }
  for key, value in pairs(clipping) do settings[key] = value end
  local optimizer = optim[name]({ { params = { list[1] } }, { params = { list[2] } } }, settings)
  optimizer:step()
  for _, parameter in ipairs(list) do parameter:grad():fill(0.5) end
  optimizer:step()
  return torch.cat(list[1], list[2])
end

describe("clipping", function()
  for _, name in ipairs(optim.names()) do
    it("gives the steps of gradients clipped beforehand: " .. name, function()
      for _, case in ipairs(CASES) do
        local wanted = two_steps(name, "double", case[2], {})
        numbers.assertClose(wanted, two_steps(name, "double", GRADIENTS, case[1]), 1e-12)
        numbers.assertClose(wanted, two_steps(name, "float", GRADIENTS, case[1]), 1e-5)
      end
    end)
  end

  it("is set for each group, passes a gradient of zero, and leaves the gradients as they are", function()
    local a, b, c = table.unpack(parameters("float", { { 3, -4 }, { 0, 12 }, { 0, 0 } }))
    optim.SGD({ { params = { a, c }, clipNorm = 2.5 }, { params = { b } } }, { lr = 1 }):step()
    assert.same({ { -0.5, 3 }, { 1, -11 }, { 1, 1 } }, { a:totable(), b:totable(), c:totable() })
    assert.same({ 3, -4 }, a:grad():totable())
  end)

  it("measures what is not frozen, however large", function()
    local list = parameters("float", { { 3 * 2 ^ 100, 0 }, { 0, 2 ^ 102 } })
    local model = nn.Sequential()
    model.a, model.b = list[1], list[2]
    local sgd = optim.SGD(model)
    assert.equal(5 * 2 ^ 100, sgd:gradientNorm())
    model:freeze "^b"
    assert.equal(3 * 2 ^ 100, sgd:gradientNorm())
  end)

  it("refuses a limit below 0", function()
    local list = parameters("float", GRADIENTS)
    assert.error_matches(function() optim.Adam(list, { clipNorm = -1 }) end, "clipNorm cannot be %-1")
  end)
end)
