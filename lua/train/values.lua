-- Settings to and from text. Text is read by the type that its key declares, never by what it looks like, so `no` can
-- be a name and `1e-4` a number. Python's spellings are understood: ('text'), (30, 55), True.
local json = require "sys.json"
local lfs = require "lfs"
local trim = require("sys.text").trim

local values = {}

---@class train.Key
---@field [1] string the name; dots separate groups
---@field [2] any the default, which gives the type: text, integer, float, boolean, or a list of numbers
---@field choices string[]?
---@field min number?
---@field max number?
---@field above number? a lower limit that is itself excluded
---@field count integer? the length of a list
---@field check (fun(value: any): string?)? says what the value must be, if it is not
---@field carried boolean? architecture or preprocessing, which travels with the weights
---@field path boolean? it may name a file or folder, also in Windows's spelling or from ~
---@field reread boolean? a path that a resumed run reads again, so that checkpoints hold it in full
---@field idle string? why it changes nothing here
---@field fixed boolean? cannot change when a run is resumed

local SWITCHES = { yes = true, on = true, ["true"] = true, no = false, off = false, ["false"] = false }

---The contents of a Python string such as 'a' or ('a'); other text as it is.
---@param text string
---@return string
function values.unquote(text)
  local _, contents = trim(text):match("^%(%s*(['\"])([^'\"]*)%1[%s,]*%)$")
  return contents or trim(text):match("^'([^']*)'$") or trim(text):match('^"([^"]*)"$') or text
end

---@param key train.Key
---@return string
local function describe_range(key)
  if key.min and key.max then return (" from %s to %s"):format(key.min, key.max) end
  return key.min and (" of at least %s"):format(key.min) or key.above and (" above %s"):format(key.above) or ""
end

---@param key train.Key
---@param text any
---@param whole boolean
---@return number?
local function parse_number(key, text, whole)
  if type(text) ~= "string" then return nil end
  text = trim(text):gsub("(%d)_%f[%d]", "%1")
  -- A leading zero means octal to YAML, and is an error to Python.
  if text:find("[^%d.eE+-]") or text:find("^[+-]?0%d+$") then return nil end
  local number = tonumber(text)
  if not number or math.abs(number) == math.huge or whole and math.type(number) ~= "integer" then return nil end
  if number < (key.min or number) or number > (key.max or number) or number <= (key.above or -math.huge) then
    return nil
  end
  return whole and number or number + 0.0
end

---@param key train.Key
---@param given string|string[]
---@param whole boolean
---@return number[]?
local function parse_list(key, given, whole)
  local items = given
  if type(given) == "string" then
    local inside = trim(given):match("^%[(.*)%]$") or trim(given):match("^%((.*)%)$")
    if not inside then return nil end
    items = {}
    for item in trim(inside):gsub("[^,]$", "%0,"):gmatch("([^,]*),") do items[#items + 1] = item end
  end
  local list = {}
  for i = 1, #items do
    list[i] = parse_number(key, items[i], whole)
    if not list[i] then return nil end
  end
  return #list == (key.count or #list) and list or nil
end

---Whether a number has a comma, as in 0,5, or a list seems to hold such numbers, as in [1,5, 2,5].
---@param given string|string[]
---@return boolean
local function has_decimal_comma(given)
  local text = type(given) == "table" and "[" .. table.concat(given, ",") or trim(given --[[@as string]])
  if text:find(".", 1, true) or not text:find("%d,%d") then return false end
  return (text:find("^[^[(]") or text:find("[,;]%s")) ~= nil
end

---A path as this system spells it. One that exists as it is written stays so.
---@param text string
---@return string
local function local_path(text)
  if not (text:find("\\", 1, true) or text:find("^~")) or lfs.symlinkattributes(text) then return text end
  return (text:gsub("\\", "/"):gsub("^~%f[/\0]", { ["~"] = os.getenv("HOME") }))
end

---@param key train.Key
---@param given string|string[]
---@return any value nil if the text does not fit
---@return string wanted
local function parse(key, given)
  local default = key[2]
  if math.type(type(default) == "table" and default[1] or default) == "float" and has_decimal_comma(given) then
    return nil, "written with a decimal point, as in 0.5"
  end
  if type(default) == "table" then
    local whole = math.type(default[1]) == "integer"
    local count, kind = key.count and key.count .. " " or "", whole and "whole numbers" or "numbers"
    return parse_list(key, given, whole),
      ("a list of %s%s%s, such as %s"):format(count, kind, describe_range(key), json.encode(default))
  end
  if type(default) == "number" then
    local whole = math.type(default) == "integer"
    return parse_number(key, given, whole), (whole and "a whole number" or "a number") .. describe_range(key)
  end
  if type(given) ~= "string" then return nil, "a single value" end
  if type(default) == "boolean" then return SWITCHES[trim(given):lower()], "yes or no" end
  if given:find("\0", 1, true) then return nil, "text without a zero byte" end
  if not key.choices then return key.path and local_path(given) or given, "text" end
  for _, choice in ipairs(key.choices) do
    if choice:lower() == trim(given):lower() then return choice, "" end
  end
  return nil, "one of " .. table.concat(key.choices, ", ")
end

---@param key train.Key
---@param given string|string[] a list is a YAML sequence
---@return any value nil if the text does not fit
---@return string? wanted what it must be
function values.parse(key, given)
  local value, wanted = parse(key, given)
  if value == nil then return nil, wanted end
  local problem = key.check and key.check(value)
  if problem then return nil, problem end
  return value
end

---The text that `parse` reads back as `value`.
---@param value any
---@return string
function values.format(value)
  if type(value) == "boolean" then return value and "yes" or "no" end
  return type(value) == "string" and value or json.encode(value)
end

return values
