-- Reproducible inputs, and the one measure of error.
local assert = require "luassert"
local torch = require "torch"

local numbers = {}

-- The doubles that tests/oracle/philox.py gives for the same arguments.
function numbers.uniform(seed, size, low, high)
  torch.manualSeed(seed)
  return torch.empty("double", size):uniform(low or -1, high or 1)
end

local function flat(x) return type(x) == "number" and torch.DoubleTensor { x } or x:double():reshape(x:nElement()) end

-- The norm of the difference, relative to the norm of `expected` unless that is 0.
function numbers.error(expected, actual)
  local length = flat(expected):norm()
  return flat(actual):dist(flat(expected)) / (length > 0 and length or 1)
end

function numbers.assertClose(expected, actual, limit, what)
  if torch.isTensor(expected) then assert.same(expected:size(), actual:size(), what) end
  local error = numbers.error(expected, actual)
  assert(error <= limit, ("%s: an error of %g is over %g"):format(what or "the value", error, limit))
end

-- Checks the results of tests.support.reid_trial against a sketch from tests/oracle/reid_models.py.
function numbers.assertSketch(sketch, results)
  local names, probe = require("nn.nested").keys(results), numbers.uniform(30000, { 2400001 })
  assert.equal(sketch:size(1), #names)
  for row, name in ipairs(names) do
    local x, expected = results[name], sketch[row]
    local function product(first) return x:dot(probe:narrow(1, first, x:size(1))) end
    -- The floor is for gradients that are 0 but for rounding, such as a bias's before a batch norm.
    assert(torch.DoubleTensor { x:norm(), product(1), product(2) }:dist(expected) <= 1e-7 * expected[1] + 1e-10, name)
  end
end

-- Those of its results whose names start with `group`, end to end.
function numbers.joined(results, group)
  local parts = {}
  for _, name in ipairs(require("nn.nested").keys(results)) do
    if name:find("^" .. group) then parts[#parts + 1] = results[name] end
  end
  return torch.cat(parts, 1)
end

function numbers.cosine(a, b) return a:dot(b) / (a:norm() * b:norm()) end

return numbers
