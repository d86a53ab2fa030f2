-- Lays text out for a terminal.
local terminal = require "sys.terminal"

local text = {}

---@param words string
---@param width integer
---@param indent string? of every line
---@return string
function text.wrap(words, width, indent)
  local lines = {}
  for word in words:gmatch "%S+" do
    local longer = lines[1] and lines[#lines] .. " " .. word
    if longer and terminal.width(longer) < width then
      lines[#lines] = longer
    else
      lines[#lines + 1] = (indent or "") .. word
    end
  end
  return table.concat(lines, "\n")
end

---Names in columns, as `ls` lists them.
---@param names string[]
---@param width integer
---@param indent string?
---@return string
function text.columns(names, width, indent)
  local widest, lines = 0, {}
  for _, name in ipairs(names) do widest = math.max(widest, terminal.width(name) + 2) end
  local height = math.ceil(#names / math.max(1, (width - #(indent or "")) // math.max(widest, 1)))
  for i, name in ipairs(names) do
    local row, padding = (i - 1) % height + 1, i + height <= #names and widest - terminal.width(name) or 0
    lines[row] = (lines[row] or indent or "") .. name .. (" "):rep(padding)
  end
  return table.concat(lines, "\n")
end

return text
