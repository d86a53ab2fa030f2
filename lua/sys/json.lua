-- JSON, with the same text for the same value, and numbers that read back exactly.
local core = require "sys.core"

local json = { null = (core.decodeJson("null", 1)) }

local ESCAPES = { ['"'] = '\\"', ["\\"] = "\\\\", ["\n"] = "\\n", ["\t"] = "\\t" }

---A finite number as text that reads back exactly. A float keeps its point or exponent.
---@param number number
---@return string
function json.number(number)
  if math.type(number) == "integer" then return ("%d"):format(number) end
  local text = ("%.15g"):format(number)
  if tonumber(text) ~= number then text = ("%.17g"):format(number) end
  return text:find("[.e]") and text or text .. ".0"
end

---@param character string
---@return string
local function escape(character) return ESCAPES[character] or ("\\u%04x"):format(character:byte()) end

---JSON is UTF-8, so each byte that is not becomes the lone surrogate that Python's file names use for it.
---@param text string
---@return string
local function quote(text)
  text = text:gsub('[%c"\\]', escape)
  local pieces, from = { '"' }, 1
  while true do
    local _, bad = utf8.len(text, from)
    if not bad then return table.concat(pieces) .. text:sub(from) .. '"' end
    pieces[#pieces + 1] = text:sub(from, bad - 1) .. ("\\udc%02x"):format(text:byte(bad))
    from = bad + 1
  end
end

---@param value table
---@return boolean
function json.isArray(value)
  local count = 0
  for _ in pairs(value) do
    count = count + 1
    if value[count] == nil then return false end
  end
  return true
end

---One line of JSON, with keys in sorted order. NaN and the infinities, which JSON lacks, become null.
---@param value any
---@return string
function json.encode(value)
  local kind = type(value)
  if kind == "string" then return quote(value) end
  if kind == "boolean" then return tostring(value) end
  if kind == "number" then return value - value == 0 and json.number(value) or "null" end
  if kind ~= "table" then error(("JSON cannot hold a %s"):format(kind), 2) end

  local items = {}
  if json.isArray(value) then
    for i, item in ipairs(value) do items[i] = json.encode(item) end
    return "[" .. table.concat(items, ",") .. "]"
  end
  for key in pairs(value) do
    if type(key) ~= "string" then error(("a JSON object cannot have the key %s"):format(key), 2) end
    items[#items + 1] = key
  end
  table.sort(items)
  for i, key in ipairs(items) do items[i] = quote(key) .. ":" .. json.encode(value[key]) end
  return "{" .. table.concat(items, ",") .. "}"
end

---Every number in the result is a float, and null is `json.null`.
---@param text string
---@return any value nil if the text is not JSON
---@return string? reason
function json.decode(text)
  local value, after, reason = core.decodeJson(text, text:find("^\u{FEFF}") and 4 or 1)
  if value ~= nil and after > #text then return value end
  return nil, ("%s at byte %d"):format(reason or "more follows its end", after)
end

return json
