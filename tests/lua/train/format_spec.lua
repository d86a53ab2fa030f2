-- Checkpoints of format 1 resume in every later nnlua, on any processor.
local cases = require "tests.fixtures.format1.cases"
local checkpoint = require "train.checkpoint"
local json = require "sys.json"
local nested = require "nn.nested"
local recipe = require "tests.support.recipe"
local runs = require "tests.support.runs"
local safetensors = require "torch.safetensors"
local scratch = require "tests.support.scratch"
local sys = require "sys"

-- Instruction sets differ by 3e-7 at most. Losing the optimizer's slots changes a loss by 3e-4 or more.
local TOLERANCE = 5e-5

-- A later nnlua may store more, but nothing less.
local function assert_holds(old, new, place)
  if not nested.isPlainTable(old) then return assert.is_true(nested.equal(old, new), place) end
  assert.is_table(new, place)
  for key, value in pairs(old) do assert_holds(value, new[key], place .. "." .. key) end
end

for _, case in ipairs(cases.list) do
  describe(("%s's checkpoint of format 1"):format(case.recipe), function()
    local succeed, fixture, data = recipe.commands(case.recipe), cases.checkpoint(case), nil
    setup(function() data = cases.data(case) end)

    it("gives all of its state to the run", function()
      local out = scratch.folder()
      succeed { "--resume", fixture, "--data", data, "--out", out, "--max-steps", case.step }
      local old, about = safetensors.read(fixture)
      assert.same({ 1, case.step }, { about.version, old.run.step })
      old.run.metric_lines, old.run.best = nil, nil -- it has come without its metrics and its best weights
      assert_holds(old, (safetensors.read(checkpoint.find(out))), "state")
    end)

    it("resumes to the steps that followed it, on this processor's kernels and on the baseline", function()
      local expected = json.decode(scratch.read(cases.sequel(case)))
      for _, env in ipairs { {}, { NNLUA_ISA = "baseline" } } do
        local out = scratch.folder()
        recipe.has(succeed { "--resume", fixture, "--data", data, "--out", out, env = env }, "Finished after step 6")
        local steps = runs.metrics(out, "loss")
        assert.equal(#expected, #steps)
        for i, fields in ipairs(expected) do
          for name, value in pairs(fields) do assert.near(value, steps[i][name], TOLERANCE * value, name) end
        end
      end
    end)
  end)
end

describe("a checkpoint of a newer format", function()
  it("is refused, and is not taken for a damaged one", function()
    local case, out = cases.list[1], scratch.folder()
    local _, fail = recipe.commands(case.recipe)
    local state, about = safetensors.read(cases.checkpoint(case))
    safetensors.write(out .. "/checkpoint-00000003.safetensors", state, about)
    about.version = 2
    local newer = out .. "/checkpoint-00000004.safetensors"
    safetensors.write(newer, { laid_out = "otherwise" }, about)
    local before = sys.list(out)
    local refusal = newer .. " has format version 2, and this nnlua reads version 1; it needs a newer nnlua"
    recipe.has(fail { "--out", out, "--resume", "auto" }, refusal)
    recipe.has(fail { "--weights", newer, "--export", out .. "/weights.pth" }, refusal)
    assert.same(before, sys.list(out))
  end)
end)
