-- Text files about classes: a list of their names, and the labels of a flat folder's images.
local image = require "image"
local lists = require "train.lists"
local mistake = require "nnlua.mistake"
local paths = require "data.paths"
local text = require "sys.text"

local labels = {}

local CLASS_HEADINGS = { "classes", "classnames", "name", "names", "label", "labels", "class", "classname" }

---@class classify.Classes
---@field [integer] string each label's name, which is also its folder's
---@field titles string[]? fuller names, to show

---Reads one name from each line. Of ImageNet's "n01440764 tench, Tinca tinca", the first word is the name.
---@param path string
---@return classify.Classes
function labels.readClasses(path)
  local classes = { titles = {} }
  for line, number in text.lines(path) do
    local title = lists.single(line)
    if #classes == 0 and not line:find('"') and lists.column({ title }, CLASS_HEADINGS) then
      mistake.raise("%s:%d: is %s a heading or a class? Start a heading with #, or quote a class", path, number, title)
    end
    classes[#classes + 1], classes.titles[#classes + 1] = title:match("^(n%d%d%d%d%d%d%d%d)%s") or title, title
  end
  return classes[1] and classes or mistake.raise("%s is empty", path)
end

---@class classify.LabelLine
---@field label string
---@field number integer of the line

---@alias classify.Finder fun(written: string): integer|false|nil # false if several have that name

---Finds an image by its path, or by its name with or without the ending.
---@param images string[] below the folder
---@return classify.Finder
local function finder(images)
  local by_path, by_name = {}, {}
  for number, path in ipairs(images) do
    local name = path:match("^.*/(.*)") or path
    by_path[path] = number
    for _, key in ipairs { name, (name:match("^(.*)%.")) } do by_name[key] = by_name[key] == nil and number end
  end
  return function(written)
    written = written:gsub("\\", "/"):gsub("^%./", "")
    return by_path[written] or by_path[written:match("val/(.*)$")] or by_name[written:match("^.*/(.*)") or written]
  end
end

---Kaggle's solutions add boxes to a label.
---@param field string
---@return string
local function label_in(field) return field:match("^(n%d+) %d+ %d+ %d+ %d+") or field end

---Labels that follow the images' order.
---@param path string
---@param count integer of the images
---@param folder string
---@return classify.LabelLine[]
local function read_in_order(path, count, folder)
  local lines = {}
  for line, number in text.lines(path) do lines[#lines + 1] = { label = lists.single(line), number = number } end
  if #lines == count + 1 and lists.column({ lines[1].label }, lists.HEADINGS.label) then table.remove(lines, 1) end
  if #lines == count then return lines end
  return mistake.raise("%s has %d labels without names, for the %d images in %s", path, #lines, count, folder)
end

---@param heading string[]
---@param first string[] the fields of the first entry
---@return integer image
---@return integer? label nil if the heading leaves it to a guess
---@return integer[] rivals the other headed columns, if nothing says that they do not name the images
local function choose_columns(heading, first)
  local label = lists.column(heading, lists.HEADINGS.label)
  local name = (label or #heading == #first) and lists.column(heading, lists.HEADINGS.image) or nil
  for column, field in ipairs(first) do name = name or image.isImageName(field) and column or nil end
  local rivals = {}
  if not name then
    local start = heading[1] == "" and #heading > 2 and 2 or 1 -- after pandas' index
    name = label == start and start + 1 or start
    for column = name + 1, math.min(#heading, #first) do rivals[#rivals + 1] = column ~= label and column or nil end
  end
  if label or #heading > 2 then return name, label, rivals end
  label = name == #first and name - 1 or name + 1
  local is_one_of_several = lists.count(first[label] or "") and label > name and lists.count(first[label + 1] or "")
  return name, not is_one_of_several and label or nil, rivals
end

---@param find classify.Finder
---@return fun(line: string): boolean
local function names_an_image(find)
  return function(line)
    local fields = lists.fields(line)
    for _, field in ipairs(fields[2] and fields or {}) do
      if find(field) ~= nil then return true end
    end
    return false
  end
end

---Whether a column names a different image on each line, and not always the one that the chosen column names. Where
---images are named by numbers, a count of the rows does that too.
---@param path string
---@param find classify.Finder
---@param separator string
---@param rival integer
---@param chosen integer
---@return boolean
local function could_name_images(path, find, separator, rival, chosen)
  local seen, differs = {}, false
  for line in (lists.lines(path, names_an_image(find))) do
    local fields = lists.split(line, separator)
    local found = find(fields[rival] or "")
    if not found or seen[found] then return false end
    seen[found], differs = true, differs or found ~= find(fields[chosen] or "")
  end
  return differs
end

---The line of a label file that belongs to each image, if one does.
---@param path string
---@param images string[] below `folder` and in order
---@param folder string
---@param report data.Report
---@return table<integer, classify.LabelLine>
function labels.read(path, images, folder, report)
  local find, by_image = finder(images), {}
  local next_line, heading = lists.lines(path, names_an_image(find))
  local line, number = next_line()
  if not line then return mistake.raise("%s is empty", path) end
  local separator = lists.separator(line)
  local first = lists.split(line, separator)
  if #first == 1 and not image.isImageName(first[1]) then return read_in_order(path, #images, folder) end
  local name_column, label_column, rivals = choose_columns(lists.split(heading or "", separator), first)
  if not label_column then mistake.raise('%s: which of the columns holds the labels? Head it "label"', path) end
  for _, rival in ipairs(rivals) do
    if could_name_images(path, find, separator, rival, name_column) then
      mistake.raise('%s: which of the columns names the images? Head it "image"', path)
    end
  end

  local function complain(format, ...) report(("%s:%d: "):format(path, number) .. format:format(...)) end
  while line do
    local fields = lists.split(line, separator)
    local name, label = fields[name_column], fields[label_column] or ""
    local found = name and find(name)
    if not name or label == "" then
      complain("expected an image and its label")
    elseif found == nil then
      report(("%s:%d: there is no image %s in %s"):format(path, number, paths.missing(name), folder),
        paths.listed(folder, name))
    elseif not found then
      complain("several images in %s are named %s; give its path", folder, name)
    elseif by_image[found] then
      complain("%s already has a label, on line %d", name, by_image[found].number)
    else
      by_image[found] = { label = label_in(label), number = number }
    end
    line, number = next_line()
  end
  return by_image
end

return labels
