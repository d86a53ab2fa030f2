-- Finds a dataset on the disk and lists its files: the original's pair lists, or folders of images and labels, of which
-- raw BSDS500 is one case.
local image = require "image"
local lines = require "sys.lines"
local mistake = require "nnlua.mistake"
local sys = require "sys"

local dataset = {}

local LISTS = { "bsds_pascal_train_pair.lst", "train_pair.lst" }
local LABEL_FOLDERS = { "groundTruth", "labels", "edges", "gt" }
local SPLITS = { "train", "val", "test" }
local ARCHIVES = { gz = true, tar = true, tgz = true, zip = true }
local DEPTH = 3 -- the archive of BSDS500 unpacks to BSR/BSDS500/data

---@class edges.Pair
---@field name string
---@field image string or for --score, its map
---@field label string a PNG, or a MAT-file of several annotators' boundaries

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
    local readable, names = pcall(sys.list, folder)
    for _, name in ipairs(readable and names or {}) do
      inside[#inside + 1] = sys.isFolder(folder .. "/" .. name) and folder .. "/" .. name or nil
    end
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
  path = path:gsub("(.)/+$", "%1")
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

---@param path string
---@return string # the file's name without its folder and ending
function dataset.stem(path) return (path:match("[^/]*$"):gsub("%.[^.]*$", "")) end

---The files in a folder that have one of some endings, by their stems. An earlier ending goes before a later one.
---@param folder string
---@param endings string[]
---@return table<string, string>
function dataset.byStem(folder, endings)
  local paths, names = {}, sys.list(folder)
  for _, ending in ipairs(endings) do
    for _, name in ipairs(names) do
      local stem = dataset.stem(name)
      if name:sub(#stem + 2):lower() == ending then paths[stem] = paths[stem] or folder .. "/" .. name end
    end
  end
  return paths
end

---Paths may hold spaces where tabs divide them, or where a line has only one.
---@param text string
---@param count 1|2
---@return string[]
local function paths_in(text, count)
  local paths = {}
  for field in text:gmatch((count == 1 or text:find("%S%s-\t%s*%S")) and "%S[^\t]*" or "%S+") do
    paths[#paths + 1] = field:match("^.*%S"):gsub("\\", "/")
  end
  return paths
end

---The lines of a list, each `count` paths of files, relative to the list.
---@param list string
---@param count 1|2
---@return string[][]
local function read_list(list, count)
  local rows, folder = {}, sys.parent(list)
  for row, line in ipairs(lines(list)) do
    local paths = paths_in(line.text, count)
    if #paths ~= count then
      local wanted = count == 1 and "an image's path" or "an image's path and its label's"
      mistake.raise("%s:%d: expected %s, but the line has %s", list, line.number, wanted,
        #paths == 1 and "1 word" or #paths .. " words; a tab divides paths that hold spaces")
    end
    for i, path in ipairs(paths) do
      paths[i] = path:find("^/") and path or folder .. "/" .. path
      if not sys.isFile(paths[i]) then mistake.raise("%s:%d: there is no file %s", list, line.number, paths[i]) end
    end
    rows[row] = paths
  end
  if #rows == 0 then mistake.raise("%s lists no images", list) end
  return rows
end

---@param split edges.Split
---@return string[]
local function images_of(split)
  local paths = {}
  if split.list then
    for i, row in ipairs(read_list(split.list, 1)) do paths[i] = row[1] end
    return paths
  end
  if not sys.isFolder(split.images) then mistake.raise("there is no folder %s for %s", split.images, split.labels) end
  for _, name in ipairs(sys.list(split.images)) do
    paths[#paths + 1] = image.isImageName(name) and split.images .. "/" .. name or nil
  end
  return paths[1] and paths or mistake.raise("there are no images in %s", split.images)
end

---The label files of a split, by name.
---@param split edges.Split
---@return table<string, string>
function dataset.labels(split)
  return sys.isFolder(split.labels) and dataset.byStem(split.labels, { "mat", "png" }) or {}
end

---Each image of a split with its label.
---@param split edges.Split
---@return edges.Pair[]
function dataset.pairs(split)
  local list, labels, seen = {}, dataset.labels(split), {}
  for i, path in ipairs(images_of(split)) do
    local name = dataset.stem(path)
    if seen[name] then mistake.raise("%s and %s would share a label; rename one", seen[name], path) end
    if not labels[name] then mistake.raise("%s has no label: expected %s/%s.png or .mat", path, split.labels, name) end
    list[i], seen[name] = { name = name, image = path, label = labels[name] }, path
  end
  return list
end

---@param set edges.Dataset
---@param with_val boolean whether the validation split joins the training split
---@return edges.Pair[]
function dataset.training(set, with_val)
  local list = {}
  if set.list then
    for i, row in ipairs(read_list(set.list, 2)) do
      list[i] = { name = dataset.stem(row[1]), image = row[1], label = row[2] }
    end
    return list
  end
  list = dataset.pairs(set.splits.train or set.splits.all or mistake.raise("%s has no train split", set.folder))
  if not with_val then return list end
  local val = dataset.pairs(set.splits.val or mistake.raise("%s has no val split to train on", set.folder))
  return table.move(val, 1, #val, #list + 1, list)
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
