-- JSON itself: sys.json, and sys.records, which reads a file in pieces.
local json = require "sys.json"
local mistake = require "nnlua.mistake"
local mutate = require "tests.fuzz.mutate"
local records = require "sys.records"
local scratch = require "tests.support.scratch"
local sys = require "sys"

local PIECE_BYTES = 1 << 16 -- what sys.records reads at a time

local target = {
  tokens = mutate.words [[null true false \u0000 \u00e9 \ud83d \ude00 \udc80 \u \" \\ \/ \n \x [ ] { } " , : [] {} 1e5
    E- -0.0 0.30000000000000004 123456789012345.6 . - 0]],
}
for _, token in ipairs { " ", "\t", "\r\n", "\0", "\xFF", "\u{FEFF}" } do table.insert(target.tokens, token) end

function target.seeds()
  return {
    '[1, -2.5, 0, 1e-4, 12345678901234.5, 1.5E+300, true, false, null, "", [], {}]',
    '[{"a": [1, {"b": null}], "c\\n": "\\ud83d\\ude00 \\u00e9 \\udcff \\\\ \\" é"}, "x"]',
    '{"images": [{"id": 1}, {"id": 2}], "info": {"year": 2017}}',
    "[" .. ("0.125,"):rep(300) .. "7]",
  }
end

-- JSON's grammar by rewriting: each string becomes s, and each other value v.
local function is_json(text)
  if text:find("\0", 1, true) then return false end
  text = text:gsub("^\u{FEFF}", ""):gsub("\1", "?"):gsub('\\(.?)(%x?%x?%x?%x?)', function(letter, digits)
    return (letter == "u" and #digits == 4 or letter:find('^["\\/bfnrt]')) and "?" or "\0"
  end)
  text = text:gsub('"[^"\0]*"', "\1"):gsub("[%w.+-]+", function(word)
    local whole = word:gsub("[eE][+-]?%d+$", ""):gsub("%.%d+$", "")
    local is_number = whole:find("^%-?0$") or whole:find("^%-?[1-9]%d*$")
    return (is_number or word == "true" or word == "false" or word == "null") and "v" or "?"
  end):gsub("[ \t\r\n]", "")
  repeat
    local before = text
    text = text:gsub("%[[v\1]?%]", "v"):gsub("{}", "v"):gsub("{\1:[v\1]}", "v")
      :gsub("%[[v\1],([v\1])", "[%1"):gsub("{\1:[v\1],\1", "{\1")
  until text == before
  return text == "v" or text == "\1"
end

local function is_same(a, b)
  if type(a) ~= "table" or type(b) ~= "table" then return a == b or a == nil and b == json.null end
  for key in pairs(a) do
    if b[key] == nil then return false end
  end
  for key, item in pairs(b) do
    if not is_same(a[key], item) then return false end
  end
  return true
end

-- Puts the end of a piece somewhere inside the text.
local function check_records(path, text, whole)
  local entries, padded = {}, (" "):rep(PIECE_BYTES - sys.crc32(text) % #text) .. text
  os.remove(path)
  local is_list = records(scratch.write(path, padded), function(entry, place) entries[place] = entry end)
  assert(not is_list or is_same(entries, whole), "sys.records differs from json.decode")
end

function target.read(path)
  local text = sys.read(path)
  local value, reason = json.decode(text)
  if #text < 1000 and (value == nil) == is_json(text) and not tostring(reason):find("surrogate") then
    error(value == nil and "JSON was refused" or "what is not JSON was accepted")
  end
  for numeral in text:gmatch("%-?[1-9]%d*%.?%d*") do
    assert(numeral:find("%.$") or json.decode(numeral) == tonumber(numeral .. "e0"), "a number differs from Lua's")
  end
  if value == nil then
    records(path, function() end)
    mistake.raise("%s: %s", path, reason)
  end
  if type(value) == "string" then assert(json.decode(json.encode(value)) == value, "a string does not come back") end
  if sys.crc32(text) % 4 == 0 and not text:find("^\u{FEFF}") then check_records(path .. ".padded", text, value) end
end

return target
