-- What the specs of the four recipes share: ways to run one, and the cases that each must pass alike.
local assert = require "luassert"
local it = require("busted").it
local program = require "tests.support.program"
local ranks = require "tests.support.ranks"
local runs = require "tests.support.runs"
local scratch = require "tests.support.scratch"
local sys = require "sys"

local output_of = program.output

local recipe = {}

function recipe.sameFile(a, b) return scratch.read(a) == scratch.read(b) end

function recipe.has(text, part) assert.matches(part, text, 1, true) end

-- Three functions of a recipe's arguments. They expect success and return the output; expect a mistake of one line and
-- return it; and expect success on two ranks. Success is on one thread, as others would mostly spin at these sizes.
function recipe.commands(name)
  local function succeed(words)
    return output_of(program.run { cwd = words.cwd, env = words.env, "--threads", 1, name, table.unpack(words) })
  end
  local function on_two_ranks(words) return output_of(ranks.run(2, { name, table.unpack(words) })) end
  return succeed, select(2, runs.of("recipes/" .. name .. ".lua")), on_two_ranks
end

-- The output of a recipe's demo, with less data: `size` is for the `write` of `module`.
function recipe.smallDemo(name, module, size, words)
  local code = [[
    local demo = require %q
    local write = demo.write
    function demo.write(folder) write(folder, %s) end
    require("nnlua.script").run(%q, { ... })]]
  local script = scratch.write(scratch.folder() .. "/small.lua", code:format(module, size, name))
  return output_of(program.run { "--threads", 1, script, table.unpack(words) })
end

-- Declares the shared cases. `given.words(...)` are the arguments of the finished run in `given.whole`, with more after
-- them, and its data lies beside it in the folder `data`. `given.resume(out)` are the original's words for --resume,
-- and `given.resumed(out, log)` checks what else a resumed run must have.
function recipe.sharedCases(name, given)
  local succeed = recipe.commands(name)
  local function steps(count, ...)
    local out = scratch.folder()
    succeed(given.words("--out", out, "--max-steps", count, ...))
    return runs.metrics(out, "loss")
  end

  it("takes nearly the same steps in mixed precision, and the very same with recomputation too", function()
    local mixed, plain = steps(2, "--amp", "bf16"), runs.metrics(given.whole, "loss")
    assert.is_true(mixed[1].loss ~= plain[1].loss and math.abs(mixed[1].loss / plain[1].loss - 1) < 0.05)
    assert.equal(mixed[2].loss, steps(2, "--amp", "bf16", "--recompute")[2].loss)
  end)

  it("takes the same steps with a loss scale and recomputation", function()
    local scaled = steps(3, "--loss-scale", "dynamic", "--recompute")[3]
    assert.same({ runs.metrics(given.whole, "loss")[3].loss, 65536 }, { scaled.loss, scaled.loss_scale })
  end)

  it("resumes bit for bit within and after an epoch, in any folder, with any threads and workers", function()
    local out, first_epoch = scratch.folder(), 0
    for step, line in ipairs(runs.metrics(given.whole, "loss")) do
      first_epoch = line.epoch == 1 and step or first_epoch
    end
    local words = given.words("--data", "data", "--out", out, "--max-steps", 2, "--workers", 3)
    words.cwd = sys.parent(given.whole)
    succeed(words)
    output_of(program.run { "--threads", 3, name, "--resume", out, "--max-steps", first_epoch, "--workers", 1 })
    words = given.resume and given.resume(out) or { "--resume", out }
    words.cwd = "/"
    local log = succeed(words)
    assert.same(runs.metrics(given.whole), runs.metrics(out))
    assert.is_true(recipe.sameFile(given.whole .. "/model.safetensors", out .. "/model.safetensors"))
    given.resumed(out, log)
  end)
end

return recipe
