-- Lists of images, with a label or another file beside each, as programs and spreadsheets write them.
local image = require "image"
local text = require "sys.text"

local lists = {}

---What a heading may call a column, by its letters alone and likeliest first.
lists.HEADINGS = {
  image = { "filename", "file", "path", "filepath", "image", "imagename", "imagepath", "imageid", "img" },
  label = { "label", "labels", "class", "classname", "category", "target" },
}

local MOST_TITLES = 10 -- lines above the first entry
local ANY_ENDING = "%.%a%w*%f[\0%s,;\"]"

---Where the first name of an image ends.
---@param line string
---@return integer? after
local function end_of_image(line)
  for ending, after in line:gmatch("(%.%w+)%f[\0%s,;\"]()") do
    if image.isImageName("x" .. ending) then return after --[[@as integer]] end
  end
end

---What divides a line's fields: a tab, or else what follows an image's name, or else a comma, semicolon or space.
---@param line string
---@return string
function lists.separator(line)
  line = text.trim(line)
  if line:find("\t", 1, true) then return "\t" end
  local after = end_of_image(line)
  local following = after and (line:match('^"? *([,;])', after) or line:match('^"?( )', after))
  return following or line:match("[,;]") or " "
end

---@param line string
---@param at integer
---@return string? field if one in quotes starts there
---@return integer after
local function quoted_field(line, at)
  local first = line:match('^ *"()', at)
  local quote = first and line:find('"', first, true)
  while quote and line:sub(quote + 1, quote + 1) == '"' do quote = line:find('"', quote + 2, true) end
  if not quote then return nil, at end
  return line:sub(first, quote - 1):gsub('""', '"'), line:match("^ *()", quote + 1)
end

---Only one run of spaces divides a line, as names and labels may hold others.
---@param line string
---@return string[]
local function split_at_space(line)
  local first, after = quoted_field(line, 1)
  if not first then
    after = end_of_image(line) or line:find("%s") or #line + 1
    first = line:sub(1, after - 1)
  end
  local rest = text.trim(line:sub(after))
  return { first, rest ~= "" and (quoted_field(rest, 1) or rest) or nil }
end

---A line's fields, without the spaces and quotes around them, and without the empty ones at its end.
---@param line string
---@param separator string
---@return string[]
function lists.split(line, separator)
  if separator ~= "\t" then line = text.trim(line) end
  if separator == " " then return split_at_space(line) end
  local fields, at = {}, 1
  while at <= #line do
    local field, after = quoted_field(line, at)
    after = line:find(separator, after, true) or #line + 1
    fields[#fields + 1], at = field or text.trim(line:sub(at, after - 1)), after + 1
  end
  while fields[#fields] == "" do fields[#fields] = nil end
  return fields
end

---The value on a line of one column. It may hold separators, but a spreadsheet's empty columns are left out.
---@param line string
---@return string
function lists.single(line)
  line = text.trim(line:match("^.*[^%s,;]") or "")
  local field, after = quoted_field(line, 1)
  return after > #line and field or line
end

---A line that is like the first entry may be a misspelt one, and must not be lost as a title.
---@param line string
---@param entry string
---@return boolean
local function is_title(line, entry)
  return not (line:find(ANY_ENDING) or not entry:find(ANY_ENDING) and line:find("^%s*[^%s,;%d]*%d"))
end

---Iterates over a list's lines and their numbers, without any title and heading.
---@param path string
---@param is_entry (fun(line: string): boolean)? for lines that may name an image without its ending
---@return fun(): string?, integer
---@return string? heading the last line that was left out
function lists.lines(path, is_entry)
  local next_line, lines, numbers, entry = text.lines(path), {}, {}, nil
  for line, number in next_line do
    lines[#lines + 1], numbers[#lines + 1] = line, number
    entry = (end_of_image(line) or is_entry and is_entry(line)) and line
    if entry or #lines > MOST_TITLES then break end
  end
  local place = 0
  while entry and place + 1 < #lines and is_title(lines[place + 1], entry) do place = place + 1 end
  return function()
    place = place + 1
    if lines[place] then return lines[place], numbers[place] end
    return next_line()
  end, lines[place]
end

---The fields of a line that are not empty, whatever divides them.
---@param line string
---@return string[]
function lists.fields(line)
  local fields, filled = lists.split(line, lists.separator(line)), {}
  for _, field in ipairs(fields) do filled[#filled + 1] = field ~= "" and field or nil end
  return filled
end

---The column that a heading calls by one of some names.
---@param heading string[]
---@param names string[]
---@return integer?
function lists.column(heading, names)
  for _, name in ipairs(names) do
    for column, field in ipairs(heading) do
      if field:lower():gsub("[ _]", "") == name then return column end
    end
  end
end

---Iterates over a list of images with a value each: a line's fields, and its number. The image is first, also where a
---heading puts it second or among other columns.
---@param path string
---@param names string[] what a heading may call the values
---@return fun(): string[]?, integer
function lists.pairs(path, names)
  local next_line, heading = lists.lines(path)
  local separator = lists.separator(heading or "")
  local columns = lists.split(heading or "", separator)
  local name, value = lists.column(columns, lists.HEADINGS.image), lists.column(columns, names)
  local is_swapped = #columns == 2 and (name == 2 or value == 1)
  return function()
    local line, number = next_line()
    if not line then return nil, number end
    if #columns > 2 and name and value then
      local fields = lists.split(line, separator)
      if (fields[name] or "") == "" then return {}, number end
      return { fields[name], fields[value] ~= "" and fields[value] or nil }, number
    end
    local fields = lists.fields(line)
    return is_swapped and #fields == 2 and { fields[2], fields[1] } or fields, number
  end
end

---A field that is a whole number, which pandas may write as 3.0 and numpy as 3.000e+00.
---@param field string
---@return integer?
function lists.count(field)
  local digits = field:match("^%d+%.?%d*[eE][+-]%d+$") or field:match("^(%d+)[.,]0*$") or field:match("^%d+$")
  return digits and math.tointeger(tonumber(digits))
end

return lists
