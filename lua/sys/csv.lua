-- Writing CSV, as RFC 4180 has it.
local json = require "sys.json"

local csv = {}

---Whether a spreadsheet would run it, even inside quotes. Some take the spaces off first.
---@param text string
---@return boolean
local function is_formula(text) return (text:find("^[\t\r]") or text:find("^%s*[=+%-@]")) ~= nil end

---A path that a spreadsheet takes for text, and that still names its file.
---@param path string
---@return string
function csv.path(path) return is_formula(path) and "./" .. path or path end

---@param value string|number|nil
---@return string
local function field(value)
  if type(value) == "string" then return (is_formula(value) and "\"'" or '"') .. value:gsub('"', '""') .. '"' end
  if value == nil or value - value ~= 0 then return "" end
  return math.type(value) == "float" and ("%.9g"):format(value) or json.number(value)
end

---One line. Text is always quoted, and follows an apostrophe if it starts as a formula does. What is nil or not finite
---is left empty.
---@param values (string|number)[]
---@param count integer? of fields, if some are nil
---@return string
function csv.line(values, count)
  local fields = {}
  for i = 1, count or #values do fields[i] = field(values[i]) end
  return table.concat(fields, ",") .. "\n"
end

return csv
