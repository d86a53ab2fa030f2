-- A user's own photos, sorted into folders: listing them, and making them fit to train on.
local bulk = require "train.bulk"
local csv = require "sys.csv"
local data = require "data"
local dist = require "dist"
local image = require "image"
local images = require "train.images"
local lfs = require "lfs"
local mistake = require "nnlua.mistake"
local sys = require "sys"
local torch = require "torch"

local photos = {}

local CHECKING = { size = 8 }
local LARGE = 1.5 -- times the side that is needed
local COPYING = { quality = 95 }

---@class train.Photo
---@field path string
---@field group string the folder that it is in, or below
---@field file string? what to load, once it has been checked: the photo, or a smaller copy

---Whether a folder is a run's, or holds runs and no images.
---@param folder string
---@return boolean
local function holds_runs(folder)
  if images.isRun(folder) then return true end
  if lfs.attributes(folder, "nlink") == 2 then return false end -- it has no folders, and need not be listed
  local listed, found = mistake.catch(function()
    local has_run = false
    for name, is_folder in data.entries(folder) do
      if not is_folder and image.isImageName(name) then return false end
      has_run = has_run or is_folder and images.isRun(folder .. "/" .. name)
    end
    return has_run
  end)
  return listed and found -- if it cannot be listed, looking for its images says so
end

---The folders in a folder that each stand for a class or a person. A broken link may have been one, and without it
---those after it would get other labels.
---@param top string
---@param report data.Report?
---@return string[]
function photos.folders(top, report)
  local function broken(path)
    if report and not image.isImageName(path) then report(("the link %s leads nowhere"):format(path)) end
  end
  local names = {}
  for _, name in ipairs(data.folders(top, broken)) do
    names[#names + 1] = not holds_runs(top .. "/" .. name) and name or nil
  end
  return names
end

---Calls `visit` for the images in and below each of those folders, in order. What is left out gets a notice.
---@param top string
---@param log train.Log
---@param report data.Report
---@param visit fun(prefix: string, name: string, group: string)
function photos.each(top, log, report, visit)
  local others, total, loose, example = images.others(report), 0, 0, nil
  for _, group in ipairs(photos.folders(top, report)) do
    local path, before = top .. "/" .. group, total
    images.each(path, function(prefix, name)
      total = total + 1
      visit(prefix, name, group)
    end, others)
    if total == before then log:notice("There are no images in %s", path) end
  end
  others.report(log)
  for name, is_folder in data.entries(top) do
    if not is_folder and image.isImageName(name) then loose, example = loose + 1, example or top .. "/" .. name end
  end
  if total > 0 and loose > 0 then
    log:notice("Leaving out the images in %s that are in none of its folders: %d, such as %s", top, loose, example)
  end
end

---The same as an array.
---@param run train.Run
---@param top string
---@return train.Photo[]
function photos.list(run, top)
  local list = {}
  photos.each(top, run.log, run.bad_files.report, function(prefix, name, group)
    list[#list + 1] = { path = prefix .. name, group = group }
  end)
  return list
end

---Sorts photos into their groups.
---@param list train.Photo[]
---@return string[] names of the groups, in order
---@return table<string, train.Photo[]> members
function photos.groups(list)
  local names, members = {}, {}
  for _, photo in ipairs(list) do
    if not members[photo.group] then names[#names + 1], members[photo.group] = photo.group, {} end
    table.insert(members[photo.group], photo)
  end
  return names, members
end

---@class train.Checking
---@field name string of the set
---@field side integer the shorter side that training needs
---@field exif boolean?

---Decodes every photo once, and leaves out with a notice those that are damaged. Decoding a phone's photo takes longer
---than training on it, so for training the large ones get smaller copies in the run folder.
---@param run train.Run
---@param list train.Photo[]
---@param given train.Checking
---@return train.Photo[] good each with its `file`
function photos.check(run, list, given)
  local side, decoding, outcomes = given.side, { exif = given.exif }, {}
  local folder = run.options.training
    and dist.world:onFirst(function() return ("%s/small-copies/%s"):format(run.folder:open(), given.name) end)
  local function copy_of(number) return ("%s/%d.jpg"):format(folder, number) end

  local job, unwritten = { title = "Checking image", batch = CHECKING }, nil
  function job.load(path, number)
    local pixels = image.load(path, 3, "byte", decoding)
    local is_large = folder and math.min(pixels:size(2), pixels:size(3)) > LARGE * side
    if is_large then
      sys.makeFolder(folder --[[@as string]])
      image.save(copy_of(number), image.scale(pixels, "^" .. side), COPYING)
    end
    return torch.zeros(1):fill(is_large and 1 or 0)
  end
  function job.infer(copied)
    local records = {}
    for i = 1, copied:size(1) do records[i] = { copied = copied[i][1] == 1 } end
    return records
  end
  function job.deliver(record) outcomes[record.number] = record.copied and "copy" or "own" end
  function job.reject(record)
    local is_photos_fault = run.bad_files:blamed(record.error, { record.path }) -- and not that of a full disk, say
    unwritten, outcomes[record.number] = unwritten or not is_photos_fault and record.error, "bad"
    if is_photos_fault then run.log:notice("Leaving out a file: %s", record.error) end
  end
  bulk.pass(run, job, #list, function(add)
    for _, photo in ipairs(list) do add(photo.path) end
  end)

  local good, copies = {}, 0
  for number, outcome in ipairs(dist.world:onFirst(function()
    return unwritten and mistake.raise("%s", unwritten) or outcomes
  end)) do
    list[number].file = outcome == "copy" and copy_of(number) or list[number].path
    good[#good + 1], copies = outcome ~= "bad" and list[number] or nil, copies + (outcome == "copy" and 1 or 0)
  end
  if copies > 0 then run.log:info("Large photos are read from smaller copies: %d in %s", copies, folder) end
  return good
end

---Writes held-out.csv in the run folder.
---@param run train.Run
---@param list train.Photo[]
---@param heading string what a group is
function photos.recordHeldOut(run, list, heading)
  local lines = { csv.line { "path", heading } }
  for _, photo in ipairs(list) do lines[#lines + 1] = csv.line { csv.path(photo.path), photo.group } end
  dist.world:onFirst(function() sys.replace(run.folder:open() .. "/held-out.csv", table.concat(lines)) end)
end

return photos
