local program = require "tests.support.program"
local ranks = require "tests.support.ranks"

local script = program.home .. "/tests/lua/dist/collectives.lua"

describe("the collectives", function()
  it("work without a launcher", function()
    assert.same({ 0, "checked\n", "" }, { program.run { script } })
  end)

  for count = 2, 3 do
    it(("work on %d ranks"):format(count), function()
      assert.same({ 0, ("checked\n"):rep(count), "" }, { ranks.run(count, { script }) })
    end)
  end

  it("work over TCP, and the job then ends", function()
    local env = { UCX_TLS = "tcp,self", UCX_NET_DEVICES = "lo" }
    assert.same({ 0, ("checked\n"):rep(4), "" }, { ranks.run(4, { script, env = env }) })
  end)
end)
