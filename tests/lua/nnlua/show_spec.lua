local show = require "nnlua.show"
local torch = require "torch"

describe("show", function()
  it("lists the array and then the other keys in order", function()
    assert.equal('{1, "a\\n", [true] = {}, [9] = 0, ["a b"] = 2, z = false}',
      show { 1, "a\n", z = false, ["a b"] = 2, [9] = 0, [true] = {} })
  end)

  it("breaks what is too wide into lines", function()
    local long = ("x"):rep(78)
    assert.equal(('{\n  a = {\n    "%s"\n  },\n  b = {1, 2}\n}'):format(long), show { a = { long }, b = { 1, 2 } })
  end)

  it("shows a tensor whole, but as type and size within a table", function()
    local x = torch.LongTensor(2, 3):fill(7)
    assert.equal(tostring(x), show(x))
    assert.equal("{x = torch.LongTensor of size 2x3}", show { x = x })
  end)

  it("lets a value describe itself", function()
    local value = setmetatable({ 1 }, { __tostring = function() return "mine" end })
    assert.same({ "mine", "{mine}" }, { show(value), show { value } })
  end)

  it("cuts cycles, depth and length short, but not repeats", function()
    local cycle, leaf, long = {}, { 1 }, {}
    cycle.self = cycle
    for i = 1, 1000 do long[i] = i end
    assert.equal("{self = <cycle>}", show(cycle))
    assert.equal("{{1}, {1}}", show { leaf, leaf })
    assert.equal("{{{{{{...}}}}}}", show { { { { { { 1 } } } } } })
    assert.matches("100,\n  ... 900 more\n}$", show(long))
  end)
end)
