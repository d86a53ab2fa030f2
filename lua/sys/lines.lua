-- The lines of a list that a person may have written, on any system.
local mistake = require "nnlua.mistake"
local sys = require "sys"

---The lines that are not blank, without the white space around them, and their numbers.
---@param path string
---@return {text: string, number: integer}[]
return function(path)
  local content, lines, number = sys.read(path):gsub("^\u{FEFF}", ""), {}, 0
  if content:find("\0", 1, true) then mistake.raise("%s is not UTF-8 text", path) end
  for text in content:gmatch("([^\n]*)\n?") do
    number = number + 1
    lines[#lines + 1] = text:find("%S") and { text = text:match("^%s*(.*%S)"), number = number } or nil
  end
  return lines
end
