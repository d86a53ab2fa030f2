-- Markup from templates. A string is always text, so nothing that a user named can become a tag.
local base64 = require "sys.base64"

local html = {}

---@class report.Markup
---@field source string
local Markup = {}

local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;", ["'"] = "&#39;" }
local UNREADABLE, NOT_IN_XML = "\u{FFFD}", "\xEF\xBF[\xBE\xBF]"
local CONTROLS, WIDE_CONTROLS = "[\0-\8\11-\31\127]", "\xC2[\x80-\x9F]"

---Source that is known to be markup.
---@param source string
---@return report.Markup
function html.raw(source) return setmetatable({ source = source }, Markup) end

---@param text string any bytes
---@return string # UTF-8, without control characters
local function readable(text)
  local length, bad = utf8.len(text)
  while not length do
    text = text:sub(1, bad - 1) .. UNREADABLE .. text:sub(bad + 1)
    length, bad = utf8.len(text, bad)
  end
  return (text:gsub(NOT_IN_XML, UNREADABLE):gsub(CONTROLS, " "):gsub(WIDE_CONTROLS, " "))
end

---@param value any
---@return string|number
local function render(value)
  if type(value) == "number" then return value end
  if type(value) == "string" then return (readable(value):gsub("[&<>\"']", ENTITIES)) end
  if getmetatable(value) == Markup then return value.source end
  local parts = {}
  for i, part in ipairs(value or {}) do parts[i] = render(part) end
  return table.concat(parts)
end

---Like `string.format`. An argument is text, a number, markup, an array of those, or nil or false for nothing.
---@param template string
---@param ... any
---@return report.Markup
function html.format(template, ...)
  local values = table.pack(...)
  for i = 1, values.n do values[i] = render(values[i]) end
  return html.raw(template:format(table.unpack(values, 1, values.n)))
end

---At most `length` characters of a text: both its ends, since names often differ only at one.
---@param text string
---@param length integer
---@return string
function html.shorten(text, length)
  text = readable(text)
  if utf8.len(text) <= length then return text end
  return text:sub(1, utf8.offset(text, length // 2 + 1) - 1) .. "…" .. text:sub(utf8.offset(text, -((length - 1) // 2)))
end

---A number to four figures, or whole if it has more before the point.
---@param number number
---@return string
function html.number(number)
  local size = math.abs(number)
  if size < 1000 or size >= 1e9 then return (("%.4g"):format(number):gsub("e%+?(%-?)0*", "e%1")) end
  return (("%.0f"):format(number):reverse():gsub("%d%d%d", "%0,"):reverse():gsub("^(%-?),", "%1"))
end

---A file's content as an address.
---@param kind string such as "image/jpeg"
---@param content string
---@return report.Markup
function html.dataURL(kind, content) return html.raw(("data:%s;base64,%s"):format(kind, base64.encode(content))) end

return html
