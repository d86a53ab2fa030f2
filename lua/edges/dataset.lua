-- Finds a dataset on the disk: the original's pair lists, or folders of images and labels, of which raw BSDS500 is one
-- case.
local data = require "data"
local mistake = require "nnlua.mistake"
local paths = require "data.paths"
local sys = require "sys"

local dataset = {}

local LISTS = { "bsds_pascal_train_pair.lst", "train_pair.lst" }
local LABEL_FOLDERS = { "groundTruth", "labels", "edges", "gt" }
local SPLITS = { "train", "val", "test" }
local ARCHIVES = { gz = true, tar = true, tgz = true, zip = true }
local DEPTH = 3 -- the archive of BSDS500 unpacks to BSR/BSDS500/data

---@class edges.Split
---@field labels string a folder
---@field images string? a folder
---@field list string? a file that names the images, relative to itself

---@class edges.Dataset
---@field folder string
---@field list string? the file of training pairs
---@field splits table<string, edges.Split> train, val and test; or `all` for folders that are not divided

---@param folder string
---@param names string[]
---@param exists fun(path: string): boolean
---@return string?
local function first_in(folder, names, exists)
  for _, name in ipairs(names) do
    if exists(folder .. "/" .. name) then return folder .. "/" .. name end
  end
end

---The archives have no truths for their test images: users copy those into gt.
---@param list string
---@return edges.Dataset
local function listed(list)
  local folder = sys.parent(list)
  local hed = sys.isFolder(folder .. "/HED-BSDS") and folder .. "/HED-BSDS" or folder
  local truths = first_in(folder, { "gt", "../gt" }, sys.isFolder)
  local test = truths and { labels = truths, images = hed .. "/test", list = first_in(hed, { "test.lst" }, sys.isFile) }
  return { folder = folder, list = list, splits = { test = test } }
end

---@param folder string
---@param images string?
---@param labels string
---@return edges.Dataset
local function paired(folder, images, labels)
  local splits = {}
  for _, name in ipairs(SPLITS) do
    local split = { images = images and images .. "/" .. name, labels = labels .. "/" .. name }
    splits[name] = (sys.isFolder(split.labels) or split.images and sys.isFolder(split.images)) and split or nil
  end
  return { folder = folder, splits = next(splits) and splits or { all = { images = images, labels = labels } } }
end

---@param folder string
---@return edges.Dataset?
local function recognise(folder)
  local list, labels = first_in(folder, LISTS, sys.isFile), first_in(folder, LABEL_FOLDERS, sys.isFolder)
  if list then return listed(list) end
  if labels then return paired(folder, folder .. "/images", labels) end
  local splits = {}
  for _, name in ipairs(SPLITS) do
    labels = first_in(folder .. "/" .. name, LABEL_FOLDERS, sys.isFolder)
    splits[name] = labels and { images = ("%s/%s/images"):format(folder, name), labels = labels }
  end
  return next(splits) and { folder = folder, splits = splits } or nil
end

---The dataset among some folders. One with splits goes before one without, such as the samples beside BSDS500.
---@param folders string[]
---@return edges.Dataset?
local function choose(folders)
  local divided, whole = {}, {}
  for _, folder in ipairs(folders) do
    local set = recognise(folder)
    if set then table.insert(set.splits.all and whole or divided, set) end
  end
  local found = divided[1] and divided or whole
  if found[2] then
    mistake.raise("%s and %s are both datasets; name one with --data", found[1].folder, found[2].folder)
  end
  return found[1]
end

---@param folders string[]
---@return string[]
local function folders_in(folders)
  local inside = {}
  for _, folder in ipairs(folders) do
    local readable, names = mistake.catch(data.folders, folder)
    for _, name in ipairs(readable and names or {}) do inside[#inside + 1] = folder .. "/" .. name end
  end
  return inside
end

---@param path string a dataset's folder, a folder above it, or a list of pairs
---@param truths_only boolean? whether a bare folder of truths will do
---@return edges.Dataset
function dataset.find(path, truths_only)
  if sys.isFile(path) then
    if ARCHIVES[path:lower():match("%.(%w+)$")] then mistake.raise("%s is an archive; unpack it first", path) end
    return listed(path)
  end
  if not sys.isFolder(path) then mistake.raise("there is no folder %s; name the dataset with --data DIR", path) end
  path = paths.bare(path)
  local folders = { path }
  for depth = 0, DEPTH do
    local set = choose(folders)
    if set then return set end
    folders = depth < DEPTH and folders_in(folders) or {}
  end
  if truths_only then return paired(path, nil, path) end
  return mistake.raise("there is no dataset in %s: expected BSDS500, %s, or the folders images and labels",
    path, LISTS[1])
end

---The name of the split to score: the one that is wanted, or for "auto" test, or else val. Folders that are not divided
---stand for any split.
---@param set edges.Dataset
---@param wanted string
---@return string? # nil if "auto" finds none
function dataset.scored(set, wanted)
  if set.splits.all then return "all" end
  if wanted == "auto" then return set.splits.test and "test" or set.splits.val and "val" or nil end
  return set.splits[wanted] and wanted or mistake.raise("%s has no truths for a %s split", set.folder, wanted)
end

return dataset
