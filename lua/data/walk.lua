-- Goes through folders. Links are followed, but not in a circle, nor up and out to the folder's neighbours.
local core = require "data.core"
local lfs = require "lfs"
local mistake = require "nnlua.mistake"
local paths = require "data.paths"
local sys = require "sys"

local walk = {}

---@class data.Walking
---@field unreadable fun(folder: string, problem: string)? is told of the folders that cannot be listed
---@field skips (fun(folder: string): boolean)? says which inner folders to leave out

---@param path string
---@return string?
local function identity_of(path)
  local status = lfs.attributes(path)
  return status and status.dev .. ":" .. status.ino
end

---Adds a folder and all that hold it.
---@param folder string
---@param seen table<string, true>
---@return table<string, true> seen
local function add_above(folder, seen)
  local identity = identity_of(folder)
  if not identity or seen[identity] then return seen end
  seen[identity] = true
  return add_above(folder .. "/..", seen)
end

---The names of the folders in a folder, in the order of their bytes.
---@param folder string
---@param broken fun(path: string)? is told of links that lead nowhere, and may have led to a folder
---@return string[]
function walk.folders(folder, broken)
  local names, above = {}, add_above(folder, {})
  for name, is_folder, is_broken in core.entries(folder) do
    names[#names + 1] = is_folder and not above[identity_of(paths.join(folder, name))] and name or nil
    if is_broken and broken then broken(paths.join(folder, name)) end
  end
  return names
end

---@param folder string
---@return string[]
local function inner_folders(folder)
  local inner = {}
  for name, is_folder in core.entries(folder) do inner[#inner + 1] = is_folder and paths.join(folder, name) or nil end
  return inner
end

---Adds a folder and all those within it.
---@param folder string
---@param found string[]
---@param seen table<string, true>
---@param given data.Walking
local function add_folders(folder, found, seen, given)
  local listed, inner = mistake.catch(inner_folders, folder)
  if not listed then
    if not given.unreadable then error(inner, 0) end
    return given.unreadable(folder, tostring(inner))
  end
  found[#found + 1] = folder
  for _, path in ipairs(inner) do
    local identity = identity_of(path) or path
    if not (seen[identity] or given.skips and given.skips(path)) then
      seen[identity] = true
      add_folders(path, found, seen, given)
    end
  end
end

---Calls `visit` for each file in a folder and those within it, by sorted folder and then by sorted name, as torchvision
---lists them. Hidden files and folders are left out. The prefix and the name together are the file's path.
---@param top string
---@param visit fun(prefix: string, name: string)
---@param given data.Walking?
function walk.files(top, visit, given)
  top = paths.bare(top)
  local folders, seen = {}, add_above(top, {})
  if lfs.symlinkattributes(top, "mode") == "link" then add_above(sys.parent(top), seen) end
  add_folders(top, folders, seen, given or {})
  table.sort(folders)
  for _, folder in ipairs(folders) do
    local prefix = paths.join(folder, "")
    for name, is_folder in core.entries(folder) do
      if not is_folder then visit(prefix, name) end
    end
  end
end

return walk
