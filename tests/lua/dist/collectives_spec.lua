local program = require "tests.support.program"
local ranks = require "tests.support.ranks"

local script = program.home .. "/tests/lua/dist/collectives.lua"

describe("the collectives", function()
  it("work without a launcher", function()
    assert.same({ 0, "checked\n", "" }, { program.run { script } })
  end)

  for count = 2, 4 do
    it(("work on %d ranks"):format(count), function()
      assert.same({ 0, ("checked\n"):rep(count), "" }, { ranks.run(count, { script }) })
    end)
  end
end)
