-- Lists the files of a dataset's splits: each image with its label.
local counted = require "sys.counted"
local data = require "data"
local image = require "image"
local lists = require "train.lists"
local mistake = require "nnlua.mistake"
local paths = require "data.paths"
local sys = require "sys"

local listing = {}

local LABEL_HEADINGS = { "label", "labels", "gt", "groundtruth", "edge", "edges", "mask", "target" }

---@class edges.Pair
---@field name string
---@field image string or for --score, its map
---@field label string a PNG, or a MAT-file of several annotators' boundaries

---@param path string
---@return string stem the file's name without its folder and ending
---@return string? ending
local function stem_of(path)
  local name = path:match("^.*/(.*)") or path
  local stem, ending = name:match("^(.*)%.(.*)")
  return stem or name, ending
end

---The files in a folder that have one of some endings, by their stems. An earlier ending goes before a later one.
---@param folder string
---@param endings string[]
---@return table<string, string>
function listing.byStem(folder, endings)
  local places, found, best = {}, {}, {}
  for place, ending in ipairs(endings) do places[ending] = places[ending] or place end
  for name, is_folder in data.entries(folder) do
    local stem, ending = stem_of(name)
    local place = not is_folder and ending and places[ending:lower()]
    if place and place < (best[stem] or math.huge) then found[stem], best[stem] = folder .. "/" .. name, place end
  end
  return found
end

---@param list string
---@return fun(): string[]?, integer # as `lists.pairs` does, for one column
local function singles(list)
  local next_line = lists.lines(list)
  return function()
    local line, number = next_line()
    return line and { lists.single(line) }, number
  end
end

---Calls `visit` with the paths on each line of a list, which start from its folder. A missing file stays in the list,
---so that the order of an epoch depends on the list alone.
---@param list string
---@param count 1|2
---@param report data.Report
---@param visit fun(image: string, label: string)
local function read_list(list, count, report, visit)
  local folder, is_empty = sys.parent(list), true
  for row, number in count == 1 and singles(list) or lists.pairs(list, LABEL_HEADINGS) do
    for i, written in ipairs(#row == count and row or {}) do
      row[i] = paths.listed(folder, written)
      if not sys.isFile(row[i]) then
        report(("%s:%d: there is no file %s"):format(list, number, paths.missing(row[i])), row[i])
      end
    end
    if #row == count then
      is_empty = false
      visit(row[1], row[2])
    else
      report(("%s:%d: expected an image's path and its label's, but the line has %s")
        :format(list, number, counted(#row, "field")))
    end
  end
  if is_empty then mistake.raise("%s lists no images", list) end
end

---@param split edges.Split
---@param report data.Report
---@param visit fun(path: string)
local function each_image(split, report, visit)
  if split.list then return read_list(split.list, 1, report, visit) end
  if not sys.isFolder(split.images) then mistake.raise("there is no folder %s for %s", split.images, split.labels) end
  for name, is_folder in data.entries(split.images) do
    if not is_folder and image.isImageName(name) then visit(split.images .. "/" .. name) end
  end
end

---The label files of a split, by name.
---@param split edges.Split
---@return table<string, string>
function listing.labels(split)
  return sys.isFolder(split.labels) and listing.byStem(split.labels, { "mat", "png" }) or {}
end

---Each image of a split with its label.
---@param split edges.Split
---@param report data.Report
---@return edges.Pair[]
function listing.pairs(split, report)
  local list, labels, seen = {}, listing.labels(split), {}
  each_image(split, report, function(path)
    local name = stem_of(path)
    if seen[name] then return report(("%s and %s would share a label; rename one"):format(seen[name], path)) end
    seen[name], list[#list + 1] = path, labels[name] and { name = name, image = path, label = labels[name] }
    if labels[name] then return end
    report(("%s has no label: expected %s/%s.png or .mat"):format(paths.missing(path), split.labels, name), path)
  end)
  if not next(seen) then mistake.raise("there are no images in %s", split.images) end
  return list[1] and list or mistake.raise("none of the images in %s has a label in %s", split.images, split.labels)
end

---@param set edges.Dataset
---@param with_val boolean whether the validation split joins the training split
---@param report data.Report
---@return edges.Pair[]
function listing.training(set, with_val, report)
  local list = {}
  if set.list then
    read_list(set.list, 2, report, function(path, label)
      list[#list + 1] = { name = stem_of(path), image = path, label = label }
    end)
    return list
  end
  list = listing.pairs(set.splits.train or set.splits.all or mistake.raise("%s has no train split", set.folder), report)
  if not with_val then return list end
  local val = listing.pairs(set.splits.val or mistake.raise("%s has no val split to train on", set.folder), report)
  return table.move(val, 1, #val, #list + 1, list)
end

return listing
