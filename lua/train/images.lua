-- The images that a path names, listed without holding their names.
local data = require "data"
local image = require "image"
local lfs = require "lfs"
local mistake = require "nnlua.mistake"
local sys = require "sys"

local images = {}

local LONGEST_NAME = 200 -- bytes. A file system's 255 must also hold an ending, and that of a file being written

---Whether a folder is a run's. With `--data .` or `--predict .`, what earlier runs wrote lies among the images.
---@param folder string
---@return boolean
function images.isRun(folder) return sys.isFile(folder .. "/metrics.jsonl") and sys.isFile(folder .. "/log.txt") end

---Calls `visit` for a file, or for each image in a folder and those within it, other than runs' folders.
---@param path string
---@param visit fun(prefix: string, name: string) which together are a path
---@param others {file: fun(path: string)?, folder: fun(path: string, problem: string)?}? are told of the files that
---are not images, and of folders that cannot be listed, which are otherwise a mistake
function images.each(path, visit, others)
  others = others or {}
  if path == "" then mistake.raise("no images are named; give their folder with --data DIR") end
  if not lfs.attributes(path) then mistake.raise("there is no image or folder %s", path) end
  if not sys.isFolder(path) then return visit(path:match("^(.-)([^/]*)$")) end
  data.walk(path, function(prefix, name)
    if image.isImageName(name) then return visit(prefix, name) end
    if others.file then others.file(prefix .. name) end
  end, { unreadable = others.folder, skips = images.isRun })
end

---Their paths, sorted. There must be one.
---@param path string an image or a folder
---@return string[]
function images.find(path)
  local paths = {}
  images.each(path, function(prefix, name) paths[#paths + 1] = prefix .. name end)
  if #paths == 0 then images.refuseEmpty(path) end
  table.sort(paths)
  return paths
end

---Raises the mistake that a folder has no images.
---@param folder string
---@return any never
function images.refuseEmpty(folder)
  local endings = table.concat(image.endings, ", ")
  return mistake.raise("there are no images in %s; their names must end in %s", folder, endings)
end

---@class train.Others counts the files that are not images, so that none is passed over in silence
---@field file fun(path: string)
---@field folder fun(path: string, problem: string)?
---@field report fun(log: train.Log)

---A counter of the files that are not images.
---@param report data.Report? of the folders that cannot be listed
---@return train.Others
function images.others(report)
  local count, example, is_heic = 0, nil, false
  local function file(path)
    count = count + 1
    if is_heic then return end
    is_heic = path:lower():find("%.hei[cf]$") ~= nil
    example = is_heic and path or example or path
  end
  local function tell(log)
    if count == 0 then return end
    log:notice("Passing over %s without an image's ending%s %s%s", count == 1 and "a file" or count .. " files",
      count == 1 and ":" or ", such as", example, is_heic and "; convert HEIC photos to JPEG first" or "")
  end
  return { file = file, folder = report and function(_, problem) report(problem) end, report = tell }
end

---@param path string
---@return string
local function stem_of(path) return (path:gsub("%.[^./]*$", "")) end

---Cuts a long name between characters. A checksum keeps it apart from others that start alike.
---@param path string
---@return string
local function shortened(path)
  local folder, name = path:match("^(.-)([^/]*)$")
  if #name <= LONGEST_NAME then return path end
  local start = name:sub(1, LONGEST_NAME - 9):gsub("[\xC0-\xFF][\x80-\xBF]*$", "")
  return ("%s%s-%08x"):format(folder, start, sys.crc32(name))
end

---Names for what is made of each image: its path below the folder, without its ending unless two images differ in
---nothing else. A very long name is shortened.
---@param source string an image or a folder
---@return fun(path: string): string
function images.namer(source)
  if not sys.isFolder(source) then return function(path) return shortened(stem_of(path:match("[^/]*$"))) end end
  -- Paths come sorted, so a name can clash only with those that it starts with, which came just before it.
  local recent, clashes = {}, {}
  images.each(source, function(prefix, name)
    local path = prefix .. name
    for earlier in pairs(recent) do recent[earlier] = path:sub(1, #earlier) == earlier or nil end
    clashes[stem_of(path)] = recent[stem_of(path)]
    recent[stem_of(path)], recent[path] = true, true
  end, { folder = function() end })
  local top = #source:gsub("/+$", "")
  return function(path) return shortened((clashes[stem_of(path)] and path or stem_of(path)):sub(top + 2)) end
end

return images
