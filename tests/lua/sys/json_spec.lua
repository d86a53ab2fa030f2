local json = require "sys.json"
local program = require "tests.support.program"
local torch = require "torch"

describe("reading JSON", function()
  it("gives each number the bits that strtod does", function()
    local texts = { "0", "-0.0", "1e-4", "2.5E+3", "999999999999999", "9007199254740993", "5e-324", ("7"):rep(30) }
    local random = torch.Generator(1)
    for _ = 1, 2000 do
      local digits = (random:random(10, 1 << 30) .. random:random(1, 1 << 30)):sub(1, random:random(2, 19))
      local point = random:random(1, #digits - 1)
      texts[#texts + 1] = digits:sub(1, point) .. "." .. digits:sub(point + 1)
    end
    local numbers = json.decode("[" .. table.concat(texts, ",") .. "]")
    assert.equal(#texts, #numbers)
    for i, text in ipairs(texts) do
      assert.equal(("%a"):format(tonumber(text:find("[eE]") and text or text .. "e0")), ("%a"):format(numbers[i]))
    end
  end)

  it("knows every escape and word", function()
    assert.same({ '"\\/\b\f\n\r\t', "\0é€😀", "caf\xE9", true, false, json.null, {}, {} },
      json.decode [=[ ["\"\\\/\b\f\n\r\t", "\u0000\u00e9\u20AC\ud83d\ude00", "caf\udce9", true,false ,null,[ ],{ }] ]=])
  end)

  it("keeps all members of a large object, and of two with one name the later", function()
    local object = {}
    for i = 1, 700 do object["key " .. i] = { i } end
    assert.same(object, json.decode('{"key 700":0,' .. json.encode(object):sub(2)))
  end)

  it("nests 1000 levels of long lists", function()
    local value, depth = json.decode(("[" .. ("0,"):rep(255)):rep(1000) .. "0" .. ("]"):rep(1000)), 0
    while value ~= 0 do value, depth = value[256], depth + 1 end
    assert.equal(1000, depth)
  end)

  it("says what is wrong, and where", function()
    for text, reason in pairs {
      ["[1,"] = "it ends too early at byte 4",
      ['"a'] = "it ends too early at byte 3",
      ["[1.]"] = "expected a digit at byte 4",
      ["[1e+]"] = "expected a digit at byte 5",
      ["[-]"] = "expected a value at byte 3",
      ["[True]"] = "expected a value at byte 2",
      ["[nul]"] = "expected a value at byte 2",
      ["[1 2]"] = "expected ',' or ']' at byte 4",
      ["[1}"] = "expected ',' or ']' at byte 3",
      ["{'a':1}"] = "expected a name in double quotes at byte 2",
      ['{"a":1,}'] = "expected a name in double quotes at byte 8",
      ['{"a" 1}'] = "expected ':' at byte 6",
      ['"\0"'] = "a string cannot hold a zero byte at byte 2",
      ['"\\u12g4"'] = "expected an escape; a path's backslashes must be doubled at byte 3",
      ['"\\ud83d."'] = "half of a surrogate pair is missing at byte 2",
      ["1 // one"] = "more follows its end at byte 3",
      [("["):rep(1001)] = "it is nested too deeply: the limit is 1000 levels at byte 1001",
    } do
      assert.same({ nil, reason }, { json.decode(text) })
    end
  end)
end)

it("JSON keeps its decimal point where the locale has a comma", function()
  local code = [[
    local json = require "sys.json"
    assert(os.setlocale "" == "de_DE")
    io.write(json.encode(json.decode "[0.5,1.5e-4,1234567890123456,5,0.1234567890123456789]"))]]
  assert.same({ 0, "[0.5,0.00015,1234567890123456.0,5.0,0.12345678901234568]", "" },
    { program.run { "-e", code, env = require "tests.support.comma_locale" } })
end)
