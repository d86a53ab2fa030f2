local core = require "data.core"
local lfs = require "lfs"
local mistake = require "nnlua.mistake"

---@param folder string
---@param name string
---@return string
local function join(folder, name) return folder:find("/$") and folder .. name or folder .. "/" .. name end

---@param folder string
---@return string[]
local function inner_folders(folder)
  local inner = {}
  for name, is_folder in core.entries(folder) do inner[#inner + 1] = is_folder and join(folder, name) or nil end
  return inner
end

---A folder and all those within it.
---@param folder string
---@param found string[]
---@param visited table<string, true> so that links cannot lead in a circle
---@param unreadable fun(folder: string, problem: string)?
---@return string[] found
local function add_folders(folder, found, visited, unreadable)
  local status, is_top = lfs.attributes(folder), next(visited) == nil
  local identity = status and status.dev .. ":" .. status.ino or folder
  if visited[identity] then return found end
  visited[identity] = true
  local listed, inner = pcall(inner_folders, folder)
  if not listed then
    if is_top or not (unreadable and mistake.is(inner)) then error(inner, 0) end
    unreadable(folder, tostring(inner))
    return found
  end
  found[#found + 1] = folder
  for _, path in ipairs(inner) do add_folders(path, found, visited, unreadable) end
  return found
end

---Calls `visit` for each file in a folder and those within it, by sorted folder and then by sorted name, as torchvision
---lists them. Hidden files and folders are left out. The prefix and the name together are the file's path.
---@param top string
---@param visit fun(prefix: string, name: string)
---@param unreadable fun(folder: string, problem: string)? is told of inner folders that cannot be listed
return function(top, visit, unreadable)
  local folders = add_folders((top:gsub("(.)/+$", "%1")), {}, {}, unreadable)
  table.sort(folders)
  for _, folder in ipairs(folders) do
    local prefix = join(folder, "")
    for name, is_folder in core.entries(folder) do
      if not is_folder then visit(prefix, name) end
    end
  end
end
