-- A name that has been public stays: see docs/limits.md.
local interface = require "tests.support.interface"

describe("the public names", function()
  local current, promised = interface.current(), interface.promised()

  it("include every one that was promised", function()
    assert.same({}, interface.missing(promised, current))
  end)

  it("are all promised, by ./run tests/fixtures/interface.lua", function()
    assert.same({}, interface.missing(current, promised))
  end)

  it("would be missed, of each kind", function()
    local gone = { "classify --gone", "nn.Gone", "nn.Linear:gone", "nnlua --gone", "nnlua_gone" }
    local names = { ["nn.Linear:forward"] = true, ["reid_center SOLVER.BASE_LR"] = true, ["nnlua --info"] = true }
    for _, name in ipairs(gone) do names[name] = true end
    assert.same(gone, interface.missing(names, current))
  end)
end)
