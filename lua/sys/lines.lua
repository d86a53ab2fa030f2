-- The lines of a list that a person may have written, on any system.
local mistake = require "nnlua.mistake"
local sys = require "sys"

---The lines that are not blank, and their numbers.
---@param path string
---@param content string? a pattern that a line must match, or else it counts as blank
---@return {text: string, number: integer}[]
return function(path, content)
  local whole, lines, number = sys.read(path), {}, 0
  if whole:find("\0", 1, true) then mistake.raise("%s is not UTF-8 text; save it as that", path) end
  for text in whole:gsub("^\u{FEFF}", ""):gsub("\r\n?", "\n"):gmatch("([^\n]*)\n?") do
    number = number + 1
    lines[#lines + 1] = text:find(content or "%S") and { text = text, number = number } or nil
  end
  return lines
end
