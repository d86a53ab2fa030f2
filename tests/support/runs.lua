-- Runs a recipe as a user would, and reads what it leaves.
local json = require "sys.json"
local program = require "tests.support.program"
local scratch = require "tests.support.scratch"
local assert = require "luassert"

local runs = {}

-- Returns two functions of a recipe's arguments. The first expects success and returns the output; the second expects
-- a mistake of one line and returns it. The arguments may have `program.run`'s fields.
function runs.of(recipe)
  local function run(words)
    return program.run { cwd = words.cwd, env = words.env, program.home .. "/" .. recipe, table.unpack(words) }
  end
  return function(words) return program.output(run(words)) end, function(words)
    local status, _, err = run(words)
    assert.equal(1, status, err)
    assert.matches("^nnlua: [^\n]*\n$", err)
    return err
  end
end

-- The lines of a run's metrics.jsonl that have `field` (all, without it), less their timings.
function runs.metrics(folder, field)
  local lines = {}
  for line in scratch.read(folder .. "/metrics.jsonl"):gmatch("[^\n]+") do
    local fields = assert(json.decode(line))
    if not field or fields[field] then lines[#lines + 1] = fields end
    fields.seconds = nil
  end
  return lines
end

-- A copy of a recipe's arguments with some more.
function runs.with(words, ...) return table.move({ ... }, 1, select("#", ...), #words + 1, { table.unpack(words) }) end

-- Asserts that a run has the metrics and the weights of another, bit for bit.
function runs.assertSame(expected, folder)
  assert.same(runs.metrics(expected), runs.metrics(folder))
  for _, name in ipairs { "/model.safetensors", "/best.safetensors" } do
    assert.is_true(scratch.read(expected .. name) == scratch.read(folder .. name), name)
  end
end

return runs
