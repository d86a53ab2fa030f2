-- A dataset in ImageNet's layout: train/<class>/..., and val/<class>/... or a flat val with a file of labels.
local data = require "data"
local image = require "image"
local images = require "train.images"
local labels = require "classify.labels"
local lists = require "train.lists"
local mistake = require "nnlua.mistake"
local paths = require "data.paths"
local photos = require "train.photos"
local samples = require "classify.samples"
local sys = require "sys"

local dataset = {}

local SPLITS = { train = true, val = true, test = true }
local KAGGLE = "/ILSVRC/Data/CLS-LOC"
local LABEL_FILES = { "/val.txt", "/val.csv", "/val/val_annotations.txt", "/LOC_val_solution.csv" }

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

---@param folder string
---@return boolean
local function holds_images(folder)
  for name, is_folder in data.entries(folder) do
    if not is_folder and image.isImageName(name) then return true end
  end
  return false
end

---Among bare class folders, one may be named train or val. Then it holds images itself, and so do folders beside it
---that are named like no split.
---@param folder string
---@return boolean
local function is_dataset(folder)
  local has = {}
  for name in pairs(SPLITS) do has[name] = sys.isFolder(folder .. "/" .. name) end
  if not (has.train or has.val) then return false end
  for _, name in ipairs { "train", "val" } do
    if has[name] and not holds_images(folder .. "/" .. name) then return true end
  end
  if not (has.val or has.test) then return false end
  if dataset.labelFile(folder) then return true end
  for _, name in ipairs(photos.folders(folder)) do
    if not SPLITS[name] and holds_images(folder .. "/" .. name) then return false end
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
  given = paths.bare(given)
  if is_dataset(given) then return given end
  if is_dataset(given .. KAGGLE) then return given .. KAGGLE end
  local found = {}
  for _, name in ipairs(data.folders(given)) do
    found[#found + 1] = is_dataset(given .. "/" .. name) and given .. "/" .. name or nil
  end
  if #found > 1 then mistake.raise("%s and %s are both datasets; name one with --data", found[1], found[2]) end
  return found[1]
end

---The images in a folder of class folders, each of which must be named in `classes`.
---@param folder string
---@param classes string[]
---@param log train.Log
---@param report data.Report
---@return classify.Samples
function dataset.fromFolders(folder, classes, log, report)
  local by_name, unknown = samples.labelsByName(classes), nil
  local set = samples.gather(function(add)
    photos.each(folder, log, report, function(prefix, name, class)
      if by_name[class] then return add(prefix, name, by_name[class]) end
      if class == unknown then return end
      unknown = class
      report(("%s/%s is not one of the model's %d classes, which run from %s to %s")
        :format(folder, paths.missing(class), #classes, classes[1], classes[#classes]))
    end)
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
    numbered = numbered and lists.count(line.label) ~= nil
  end
  table.sort(names)
  return numbered and dataset.numbered(outputs) or names
end

---Labels are class names. Only if the file's are not, but are numbers, do they count the classes from 0.
---@param lines table<integer, classify.LabelLine>
---@param classes string[]
---@return fun(label: string): integer?
local function label_reader(lines, classes)
  local by_name, numbered = samples.labelsByName(classes), false
  for _, line in pairs(lines) do numbered = numbered or not by_name[line.label] and lists.count(line.label) ~= nil end
  return function(label)
    local index = numbered and lists.count(label)
    if not index then return by_name[label] end
    return index < #classes and index + 1 or nil
  end
end

---The images anywhere in a folder, labelled by a file.
---@param folder string
---@param file string
---@param classes string[]|integer their names, or only how many outputs the model has
---@param log train.Log
---@param report data.Report
---@return classify.Samples
---@return string[] classes
function dataset.fromLabels(folder, file, classes, log, report)
  local below, others = {}, { folder = images.others(report).folder } -- the file of labels may be among them
  images.each(folder, function(prefix, name) below[#below + 1] = prefix:sub(#folder + 2) .. name end, others)
  if #below == 0 then images.refuseEmpty(folder) end
  local lines = labels.read(file, below, folder, report)
  if not next(lines) then mistake.raise("%s labels none of the images in %s", file, folder) end
  local names = type(classes) == "table" and classes or classes_in(lines, classes --[[@as integer]])
  local label_of, unlabelled = label_reader(lines, names), {}
  local set = samples.gather(function(add)
    for number, path in ipairs(below) do
      local line = lines[number]
      local label = line and label_of(line.label)
      if label then
        add(folder .. "/", path, label)
      elseif line then
        report(("%s:%d: the label %s is neither a class's name, such as %s, nor its place from 0 to %d in their order")
          :format(file, line.number, paths.missing(line.label), names[1], #names - 1))
      else
        unlabelled[#unlabelled + 1] = path
      end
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
