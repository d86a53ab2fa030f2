local core = require "data.core"
local lfs = require "lfs"

---@param folder string
---@param name string
---@return string
local function join(folder, name) return folder:find("/$") and folder .. name or folder .. "/" .. name end

---A folder and all those within it.
---@param folder string
---@param found string[]
---@param visited table<string, true> so that links cannot lead in a circle
---@return string[] found
local function add_folders(folder, found, visited)
  local status = lfs.attributes(folder)
  local identity = status and status.dev .. ":" .. status.ino or folder
  if visited[identity] then return found end
  visited[identity], found[#found + 1] = true, folder
  local inner = {}
  for name, is_folder in core.entries(folder) do inner[#inner + 1] = is_folder and join(folder, name) or nil end
  for _, path in ipairs(inner) do add_folders(path, found, visited) end
  return found
end

---Calls `visit` for each file in a folder and those within it, by sorted folder and then by sorted name, as torchvision
---lists them. Hidden files and folders are left out. The prefix and the name together are the file's path.
---@param top string
---@param visit fun(prefix: string, name: string)
return function(top, visit)
  local folders = add_folders((top:gsub("(.)/+$", "%1")), {}, {})
  table.sort(folders)
  for _, folder in ipairs(folders) do
    local prefix = join(folder, "")
    for name, is_folder in core.entries(folder) do
      if not is_folder then visit(prefix, name) end
    end
  end
end
