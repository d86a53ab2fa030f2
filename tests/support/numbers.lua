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

return numbers
