local data = require "data"

describe("data.List", function()
  local list = data.List { path = { "a.jpg", "", "b\0c" }, id = { 7, -1, math.maxinteger } }

  it("reads like an array of rows", function()
    local rows = {}
    for i, row in ipairs(list) do rows[i] = row end
    assert.equal(3, #list)
    assert.same({ { path = "a.jpg", id = 7 }, { path = "", id = -1 }, { path = "b\0c", id = math.maxinteger } }, rows)
    assert.is_nil(list[0])
  end)

  it("gives its columns", function()
    assert.same({ "a.jpg", "", "b\0c" }, list:column "path")
    assert.equal("long", list:column("id"):dtype())
    assert.same({ 7, -1, math.maxinteger }, list:column("id"):totable())
    assert.error_matches(function() list:column "camera" end, "no column 'camera'")
  end)

  it("cannot be changed", function()
    list[1].id = 0
    list:column("id"):fill(0)
    assert.equal(7, list[1].id)
    assert.error_matches(function() list[1] = {} end, "cannot be changed")
  end)

  it("may be empty", function() assert.equal(0, #data.List { path = {} }) end)

  it("can be gathered a row at a time, and is closed afterwards", function()
    local kept
    local rows = data.gatherList({ "name", "size" }, function(add)
      for i = 0, 99 do add(("x"):rep(i), i) end
      assert.error_matches(function() add("y", "z") end, "column 'size' .* element 101 is z")
      assert.error_matches(function() add "y" end, "needs 2 values, not 1")
      kept = add
    end)
    assert.same({ 100, { name = "", size = 0 }, { name = ("x"):rep(99), size = 99 } }, { #rows, rows[1], rows[100] })
    assert.error_matches(function() kept("y", 1) end, "cannot be changed")
  end)

  it("names a bad column", function()
    assert.error_matches(function() data.List { id = { 1, 2.5 } } end, "column 'id' .* element 2 is 2.5")
    assert.error_matches(function() data.List { path = { "a", 2 } } end, "column 'path' .* element 2 is 2")
    assert.error_matches(function() data.List { a = { 1 }, b = { 1, 2 } } end, "elements, but column")
    assert.error_matches(function() data.List { "a.jpg" } end, "name = array")
    assert.error_matches(function() data.List {} end, "needs a column")
  end)
end)
