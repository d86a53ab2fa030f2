-- Text files about classes: a list of their names, and the labels of a flat folder's images.
local lines_of = require "sys.lines"
local mistake = require "nnlua.mistake"

local labels = {}

-- What a heading may call the two columns, by its letters alone and likeliest first.
local IMAGE_HEADINGS = { "filename", "file", "path", "filepath", "image", "imagename", "imagepath", "imageid" }
local LABEL_HEADINGS = { "label", "labels", "class", "classname", "category", "target" }

---@param text string
---@return string
local function trim(text) return text:match("^%s*(.*%S)") or "" end

---The lines that are neither blank nor a spreadsheet's empty rows, and their numbers.
---@param path string
---@return {text: string, number: integer}[]
local function read_lines(path)
  local lines = lines_of(path, "[^%s,;]")
  if #lines == 0 then mistake.raise("%s is empty", path) end
  return lines
end

---@class classify.Classes
---@field [integer] string each label's name, which is also its folder's
---@field titles string[]? fuller names, to show

---Reads one name from each line. Of ImageNet's "n01440764 tench, Tinca tinca", the first word is the name.
---@param path string
---@return classify.Classes
function labels.readClasses(path)
  local classes = { titles = {} }
  for label, line in ipairs(read_lines(path)) do
    local title = trim(line.text)
    classes[label], classes.titles[label] = title:match("^(n%d%d%d%d%d%d%d%d)%s") or title, title
  end
  return classes
end

---@param text string
---@param separator string
---@return string field
---@return string rest
local function take_field(text, separator)
  local quoted, rest = text:gsub('""', "\0"):match('^ *"([^"]*)" *' .. separator .. "?(.*)")
  if quoted then return quoted:gsub("%z", '"'), (rest:gsub("%z", '""')) end
  local field, after = text:match("^([^" .. separator .. "]*)" .. separator .. "?(.*)")
  return trim(field), after
end

---@class classify.LabelLine
---@field image string? none if the lines follow the images' order
---@field label string
---@field where string
---@field unclear boolean? as a heading, it would leave the label's column to a guess

---@param text string
---@param separator string
---@return string[]
local function split(text, separator)
  local fields = {}
  if separator == " " then
    text = trim(text)
    fields = { text:match("^(.-%.%a+)%s+(.*)$") }
    return fields[1] and fields or { text:match("^(%S+)%s+(.*)$") }
  end
  while text ~= "" do fields[#fields + 1], text = take_field(text, separator) end
  return fields
end

---@param heading string[]
---@param names string[]
---@return integer?
local function find_column(heading, names)
  for _, name in ipairs(names) do
    for column, field in ipairs(heading) do
      if field:lower():gsub("[ _]", "") == name then return column end
    end
  end
end

---@param path string
---@return classify.LabelLine[]
local function read_label_lines(path)
  local lines, entries = read_lines(path), {}
  local first = lines[1].text -- a comma in a class's name, after a file's name and a space, separates nothing
  local separator = trim(first):match("\t")
    or not first:find("^[^,;]*%.%a+ +[^ ,;]") and first:match("[,;]")
    or " "
  local heading = first:find(".", 1, true) and {} or split(first, separator)
  local named = find_column(heading, LABEL_HEADINGS)
  local image_column = named and find_column(heading, IMAGE_HEADINGS) or named == 1 and 2 or 1
  for i, line in ipairs(lines) do
    local fields = split(line.text, separator)
    local label = fields[named or 2] or separator == " " and trim(line.text) or ""
    label = label:match("^(n%d+) %d+ %d+ %d+ %d+") or label -- Kaggle's solutions add boxes
    entries[i] = { image = fields[image_column], label = label, where = ("%s:%d"):format(path, line.number) }
  end
  entries[1].unclear = not named and #heading > 2
  return entries
end

---Finds an image by its path, or by its name with or without the ending.
---@param paths string[] below the folder
---@return fun(written: string): integer|false|nil # false if several have that name
local function finder(paths)
  local by_path, by_name = {}, {}
  for number, path in ipairs(paths) do
    local name = path:match("[^/]*$")
    by_path[path] = number
    for _, key in ipairs { name, (name:match("^(.*)%.")) } do by_name[key] = by_name[key] == nil and number end
  end
  return function(written)
    written = written:gsub("\\", "/")
    return by_path[written] or by_path[written:match("val/(.*)$")] or by_name[written:match("[^/]*$")]
  end
end

---Gives each line the `number` of its image, and leaves out a heading.
---@param lines classify.LabelLine[]
---@param paths string[]
---@param folder string
---@return table<integer, classify.LabelLine> by_image
local function match_images(lines, paths, folder)
  if not lines[1].image then
    if #lines == #paths then return lines end
    mistake.raise("%s: the file has %d labels without names, for the %d images in %s", lines[1].where, #lines, #paths,
      folder)
  end
  local find, by_image = finder(paths), {}
  for i, line in ipairs(lines) do
    if not line.image or line.label == "" then mistake.raise("%s: expected an image and its label", line.where) end
    local number = find(line.image)
    local is_heading = i == 1 and number == nil and not line.image:find("[.%d]")
    if number == false then
      mistake.raise("%s: several images in %s are named %s; give its path", line.where, folder, line.image)
    elseif number and by_image[number] then
      mistake.raise("%s: %s already has a label, at %s", line.where, line.image, by_image[number].where)
    elseif number then
      by_image[number] = line
    elseif not is_heading then
      mistake.raise("%s: there is no image %s in %s", line.where, line.image, folder)
    elseif line.unclear then
      mistake.raise('%s: which of the columns holds the labels? Head it "label"', line.where)
    end
  end
  return by_image
end

---The line of a label file that belongs to each image, if one does.
---@param path string
---@param paths string[] the images, below `folder` and in order
---@param folder string
---@return table<integer, classify.LabelLine>
function labels.read(path, paths, folder) return match_images(read_label_lines(path), paths, folder) end

return labels
