-- Reproducible inputs, and the one measure of error.
local assert = require "luassert"
local nested = require "nn.nested"
local torch = require "torch"
local trials = require "tests.support.trials"

local numbers = { uniform = trials.uniform }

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

-- A trial's names, and what tests/oracle/trials.py records of each: its length and its products with two probes.
local function sketch_of(results, rows)
  local names, longest, sketch = nested.keys(results), 0, {}
  assert.equal(rows, #names)
  for _, x in pairs(results) do longest = math.max(longest, x:size(1)) end
  local probe = numbers.uniform(30000, { longest + 1 })
  for row, name in ipairs(names) do
    local x = results[name]
    sketch[row] = { x:norm(), x:dot(probe:narrow(1, 1, x:size(1))), x:dot(probe:narrow(1, 2, x:size(1))) }
  end
  return names, torch.DoubleTensor(sketch)
end

-- Checks the results of a float64 trial, one by one, against PyTorch's sketch.
function numbers.assertSketch(sketch, results)
  local names, own = sketch_of(results, sketch:size(1))
  for row, name in ipairs(names) do
    -- The floor is for gradients that are 0 but for rounding, such as a bias's before a batch norm.
    assert(own[row]:dist(sketch[row]) <= 1e-7 * sketch[row][1] + 1e-10, name)
  end
end

-- Estimates the error of each group of results, end to end. A probe's elements have a variance of 1/3.
function numbers.sketchErrors(sketch, results)
  local names, own = sketch_of(results, sketch:size(1))
  local missed, whole, errors = {}, {}, {}
  for row, name in ipairs(names) do
    local group = name:match "^%a+"
    missed[group] = (missed[group] or 0) + 1.5 * own[row]:dist(sketch[row]) ^ 2
    whole[group] = (whole[group] or 0) + sketch[row][1] ^ 2
    errors[group] = math.sqrt(missed[group] / whole[group])
  end
  return errors
end

-- Those of its results whose names start with `group`, end to end.
function numbers.joined(results, group)
  local parts = {}
  for _, name in ipairs(nested.keys(results)) do
    if name:find("^" .. group) then parts[#parts + 1] = results[name] end
  end
  return torch.cat(parts, 1)
end

function numbers.cosine(a, b) return a:dot(b) / (a:norm() * b:norm()) end

return numbers
