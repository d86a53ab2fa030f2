-- The re-identification datasets, as their publishers ship them.
local data = require "data"
local folders = require "reid.datasets.folders"
local formats = require "reid.datasets.formats"
local mistake = require "nnlua.mistake"
local paths = require "data.paths"
local read_split = require "reid.datasets.splits"
local refuse = require "data.refuse"
local sys = require "sys"

local datasets = {}

---@class reid.Dataset
---@field name string
---@field folder string
---@field train data.List path, id, camera (from 1, as in the file's name) and label (from 1)
---@field query data.List path, id and camera
---@field gallery data.List likewise
---@field classes string[] the id that each label stands for

---@type string[]
datasets.names = {}
local format_named = {}
for i, format in ipairs(formats) do datasets.names[i], format_named[format.name] = format.name, format end

local function locate(format, dir)
  if folders.fits(dir, format) then return dir end
  if folders.fits(dir .. "/" .. format.original, format) then return dir .. "/" .. format.original end
  local found = {}
  for _, dataset in ipairs(folders.datasets(dir)) do
    if dataset.format == format then found[#found + 1] = dataset.folder end
  end
  if #found > 1 then mistake.raise("both '%s' and '%s' look like %s: name one", found[1], found[2], format.name) end
  return found[1] or mistake.raise("no %s dataset in '%s': looked for %s there and in the folders within",
    format.name, dir, format.splits.train)
end

-- The different values of an array, in order.
local function distinct(values)
  local seen, sorted = {}, {}
  for _, value in ipairs(values) do
    if not seen[value] then seen[value], sorted[#sorted + 1] = true, value end
  end
  table.sort(sorted)
  return sorted
end

---@param name string
---@param dir string
---@return reid.Format
---@return string folder
local function find(name, dir)
  local format = format_named[name]
    or mistake.raise("no dataset is named '%s': use one of %s", name, table.concat(datasets.names, ", "))
  return format, locate(format, paths.bare(dir))
end

---The training split, with a label for each id.
---@param format reid.Format
---@param folder string
---@param report data.Report
---@return data.List
---@return string[] classes
local function read_training(format, folder, report)
  local list, label_of, classes = read_split(format, folder, "train", report), {}, {}
  local ids = distinct(list:column("id"):totable())
  for label, id in ipairs(ids) do
    local lacking = label > 1 and ids[label - 1] + 1 or 0
    if format.listed and id ~= lacking then
      report(("%s/%s: ids must run from 0 without gaps, but lack %d"):format(folder, format.splits.train, lacking))
    end
    label_of[id], classes[label] = label, tostring(id)
  end
  return data.gatherList({ "path", "id", "camera", "label" }, function(add)
    for _, row in ipairs(list) do add(row.path, row.id, row.camera, label_of[row.id]) end
  end), classes
end

---One split alone.
---@param name string one of `datasets.names`
---@param dir string the dataset's folder, its parent, or the original's ROOT_DIR
---@param split "train"|"query"|"gallery"
---@param report data.Report
---@return data.List
function datasets.split(name, dir, split, report)
  local format, folder = find(name, dir)
  return split == "train" and read_training(format, folder, report) or read_split(format, folder, split, report)
end

---@param name string one of `datasets.names`
---@param dir string the dataset's folder, its parent, or the original's ROOT_DIR
---@param report data.Report? by default, the first problem is a mistake
---@return reid.Dataset
function datasets.load(name, dir, report)
  local format, folder = find(name, dir)
  local set = { name = name, folder = folder }
  set.train, set.classes = read_training(format, folder, report or refuse)
  set.query = read_split(format, folder, "query", report or refuse)
  set.gallery = read_split(format, folder, "gallery", report or refuse)
  return set
end

---The name of the dataset that `dir` is or holds; nil if there is none, or more than one kind.
---@param dir string
---@return string?
function datasets.detect(dir)
  if not sys.isFolder(dir) then return nil end
  local format = folders.identify(dir)
  if format then return format.name end
  local names = {}
  for i, dataset in ipairs(folders.datasets(dir)) do names[i] = dataset.format.name end
  return #distinct(names) == 1 and names[1] or nil
end

---The lines of a table of ids, images and cameras in each split.
---@param set reid.Dataset
---@return string[]
function datasets.describe(set)
  local row = "%-8s %6s %8s %8s"
  local lines = { row:format("split", "ids", "images", "cameras") }
  for _, split in ipairs { "train", "query", "gallery" } do
    local function count(column) return #distinct(set[split]:column(column):totable()) end
    lines[#lines + 1] = row:format(split, count("id"), #set[split], count("camera"))
  end
  return lines
end

return datasets
