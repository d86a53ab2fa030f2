-- A dataset in ImageNet's layout: train/<class>/..., and val/<class>/... or a flat val with a file of labels.
local data = require "data"
local image = require "image"
local images = require "train.images"
local labels = require "classify.labels"
local mistake = require "nnlua.mistake"
local photos = require "train.photos"
local samples = require "classify.samples"
local sys = require "sys"

local dataset = {}

local KAGGLE = "/ILSVRC/Data/CLS-LOC"
local LABEL_FILES = { "/val.txt", "/val.csv", "/val/val_annotations.txt", "/LOC_val_solution.csv" }

---The folders in a folder that are not hidden, sorted by their bytes.
---@param folder string
---@return string[]
function dataset.classFolders(folder)
  local names = {}
  for name, is_folder in data.entries(folder) do names[#names + 1] = is_folder and name or nil end
  return names
end

---Among bare class folders, one named train may be of trains: then it holds images, and no split lies beside it.
---@param folder string
---@return boolean
local function is_dataset(folder)
  if sys.isFolder(folder .. "/val") then return true end
  if not sys.isFolder(folder .. "/train") then return false end
  if sys.isFolder(folder .. "/test") then return true end
  for name, is_folder in data.entries(folder .. "/train") do
    if not is_folder and image.isImageName(name) then return false end
  end
  return true
end

---The folder that holds train and val: the one given, or the only such one in it.
---@param given string
---@return string?
function dataset.find(given)
  if not sys.isFolder(given) then
    mistake.raise("there is no folder %s; name the dataset's folder with --data DIR", given)
  end
  given = given:gsub("(.)/+$", "%1")
  if is_dataset(given) then return given end
  if is_dataset(given .. KAGGLE) then return given .. KAGGLE end
  local found = {}
  for _, name in ipairs(dataset.classFolders(given)) do
    found[#found + 1] = is_dataset(given .. "/" .. name) and given .. "/" .. name or nil
  end
  if #found > 1 then mistake.raise("%s and %s are both datasets; name one with --data", found[1], found[2]) end
  return found[1]
end

---One of the usual files of validation labels, if the dataset has it.
---@param root string
---@return string?
function dataset.labelFile(root)
  for _, name in ipairs(LABEL_FILES) do
    for _, folder in ipairs { root, root:sub(-#KAGGLE) == KAGGLE and root:sub(1, -#KAGGLE - 1) or nil } do
      if sys.isFile(folder .. name) then return folder .. name end
    end
  end
end

---The images in a folder of class folders, each of which must be named in `classes`.
---@param folder string
---@param classes string[]
---@param log train.Log
---@return classify.Samples
function dataset.fromFolders(folder, classes, log)
  local function add_class(add, path, label)
    local count = 0
    images.each(path, function(prefix, name)
      if not label then
        local problem = "%s is not one of the model's %d classes, which run from %s to %s"
        mistake.raise(problem, path, #classes, classes[1], classes[#classes])
      end
      count = count + 1
      add(prefix, name, label)
    end)
    if count == 0 then log:notice("There are no images in %s", path) end
  end
  local by_name = samples.labelsByName(classes)
  local set = samples.gather(function(add)
    for _, class in ipairs(dataset.classFolders(folder)) do
      local path = folder .. "/" .. class
      if by_name[class] or not photos.holdsRuns(path) then add_class(add, path, by_name[class]) end
    end
  end)
  return #set.rows > 0 and set or images.refuseEmpty(folder)
end

---@param lines table<integer, classify.LabelLine>
---@param outputs integer
---@return string[] classes for weights that name none: the labels' numbers, or their names in order
local function classes_in(lines, outputs)
  local seen, names, numbered = {}, {}, true
  for _, line in pairs(lines) do
    names[#names + 1], seen[line.label] = not seen[line.label] and line.label or nil, true
    numbered = numbered and line.label:find("^%d+$") ~= nil
  end
  table.sort(names)
  return numbered and dataset.numbered(outputs) or names
end

---Labels are class names. Only if the file's are not, but are numbers, do they count the classes from 0.
---@param lines table<integer, classify.LabelLine>
---@param classes string[]
---@return fun(line: classify.LabelLine): integer
local function label_reader(lines, classes)
  local by_name, numbered = samples.labelsByName(classes), false
  for _, line in pairs(lines) do numbered = numbered or not by_name[line.label] and line.label:find("^%d+$") ~= nil end
  return function(line)
    local index = numbered and math.tointeger(tonumber(line.label:match("^%d+$") or ""))
    local label = index and index < #classes and index + 1 or not index and by_name[line.label]
    local problem = "%s: the label %s is neither a class's name, such as %s, nor its place from 0 to %d in their order"
    return label or mistake.raise(problem, line.where, line.label, classes[1], #classes - 1)
  end
end

---The images anywhere in a folder, labelled by a file.
---@param folder string
---@param file string
---@param classes string[]|integer their names, or only how many outputs the model has
---@param log train.Log
---@return classify.Samples
---@return string[] classes
function dataset.fromLabels(folder, file, classes, log)
  local paths = {}
  images.each(folder, function(prefix, name) paths[#paths + 1] = prefix:sub(#folder + 2) .. name end)
  if #paths == 0 then images.refuseEmpty(folder) end
  local lines = labels.read(file, paths, folder)
  if not next(lines) then mistake.raise("%s labels none of the images in %s", file, folder) end
  local names = type(classes) == "table" and classes or classes_in(lines, classes --[[@as integer]])
  local label_of, unlabelled = label_reader(lines, names), {}
  local set = samples.gather(function(add)
    for number, path in ipairs(paths) do
      if lines[number] then add(folder .. "/", path, label_of(lines[number])) end
      unlabelled[#unlabelled + 1] = not lines[number] and path or nil
    end
  end)
  if unlabelled[1] then
    log:notice("%d images have no label in %s and are left out, such as %s", #unlabelled, file, unlabelled[1])
  end
  return set, names
end

---Names for classes that have none: "0", "1" and so on.
---@param count integer
---@return string[]
function dataset.numbered(count)
  local names = {}
  for label = 1, count do names[label] = tostring(label - 1) end
  return names
end

return dataset
