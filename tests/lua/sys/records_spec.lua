local json = require "sys.json"
local mistake = require "nnlua.mistake"
local records = require "sys.records"
local scratch = require "tests.support.scratch"

local path = scratch.folder() .. "/records.json"

local function read(text)
  local lists = {}
  records(scratch.write(path, text), function(entry, place, member)
    lists[member or 1] = lists[member or 1] or {}
    lists[member or 1][place] = entry
  end)
  return lists
end

describe("a JSON file read an entry at a time", function()
  it("gives what decoding it whole does, whatever its strings hold", function()
    local lists = { a = { { s = "}" }, { s = '{"\\' }, "]", 1.5, false, { { 1 }, { t = {} } } }, b = { 7 } }
    assert.same(lists, read('\xEF\xBB\xBF {"info": {"x": [1]}, "n" :3,"none":[ ],\n' .. json.encode(lists):sub(2)))
  end)

  it("gives entries that straddle what it reads at once", function()
    local tail = '12345,{"s":"a\\"}"},-1.5e+3,false,"\\ud83d\\ude00"]'
    for padding = 65536 - #tail, 65536 do
      assert.same({ { 12345, { s = 'a"}' }, -1500, false, "😀" } }, read("[" .. (" "):rep(padding) .. tail))
    end
  end)

  it("may be in UTF-16, but only with a mark", function()
    local wide = ('{"a":\r\n["\xE9", 1e-4]}'):gsub(".", "%0\0")
    assert.same({ a = { "é", 0.0001 } }, read("\xFF\xFE" .. wide))
    assert.matches("records.json:1: this is not UTF-8", tostring(select(2, pcall(read, wide))), 1, true)
  end)

  it("says where it is not JSON", function()
    for text, message in pairs {
      [""] = "at byte 1: it ends too early",
      ['{"a":[{"b":1},{"b"'] = "at byte 19: it ends too early",
      ['{"a":[{"b":1}'] = "at byte 14: it ends too early",
      ['[{"b":1} {"b":2}]'] = "at byte 10: expected ']'",
      ['[{"id":8,"b":NaN}]'] = "at byte 14: expected a value, in the entry with id 8",
      ["[[1,]]"] = "at byte 5",
      ["[[01]]"] = "at byte 3",
      ["[{1:2}]"] = "at byte 3",
      [("["):rep(2000)] = "at byte 1002: it is nested too deeply",
      ['["val\\1.jpg"]'] = "at byte 7: expected an escape; a path's backslashes must be doubled",
      ["[1,]"] = "at byte 4",
      ["[] []"] = "at byte 4: more follows its end",
    } do
      local _, raised = pcall(read, text)
      assert.is_true(mistake.is(raised), text)
      assert.matches(path .. " is not valid JSON " .. message, raised.message, 1, true)
    end
  end)
end)
