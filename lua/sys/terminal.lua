-- What a terminal can show.
local core = require "sys.core"

local terminal = {}

local STYLES = { bold = 1, faint = 2, red = 31, green = 32, yellow = 33, blue = 34, magenta = 35, cyan = 36 }

---Whether `file` is a terminal that shows colour, and NO_COLOR does not forbid it.
---@param file file*
---@return boolean
function terminal.hasColour(file)
  return core.isatty(file) and (os.getenv "NO_COLOR" or "") == "" and (os.getenv "TERM" or "dumb") ~= "dumb"
end

---@alias sys.Paint fun(style: "bold"|"faint"|"red"|"green"|"yellow"|"blue"|"magenta"|"cyan", text: string): string

---@type sys.Paint
function terminal.plain(_, text) return text end

---A function that gives text a style, or leaves it alone if `file` has no colour.
---@param file file*
---@return sys.Paint
function terminal.painter(file)
  if not terminal.hasColour(file) then return terminal.plain end
  return function(style, text) return ("\27[%dm%s\27[0m"):format(STYLES[style], text) end
end

---The columns that `text` takes, without its styles.
---@param text string
---@return integer
function terminal.width(text) return #text:gsub("\27%[[%d;]*m", ""):gsub("[\x80-\xBF]", "") end

---Of standard output; 80 by 24 if that is no terminal.
---@return integer columns, integer rows
function terminal.size()
  local columns, rows = core.windowSize(io.stdout)
  return columns or 80, rows or 24
end

return terminal
