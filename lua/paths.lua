-- Torch7's `paths`: the part that training programs use.
local lfs = require "lfs"
local sys = require "sys"

---@class paths
---@field cwd fun(): string # The working folder.
local paths = { filep = sys.isFile, dirp = sys.isFolder, dirname = sys.parent, cwd = lfs.currentdir }

---The absolute path that the parts lead to, each from the one before.
---@param ... string
---@return string
function paths.concat(...)
  local names = {}
  for _, part in ipairs { lfs.currentdir(), ... } do
    if part:find "^/" then names = {} end
    for name in part:gmatch "[^/]+" do
      if name == ".." then table.remove(names) elseif name ~= "." then names[#names + 1] = name end
    end
  end
  return "/" .. table.concat(names, "/")
end

---A path's last name.
---@param path string
---@param ending string? is taken off, with its dot
---@return string
function paths.basename(path, ending)
  local name, suffix = path:match "([^/]+)/*$" or path, ending and "." .. ending:gsub("^%.", "")
  return suffix and name:sub(-#suffix) == suffix and name:sub(1, -#suffix - 1) or name
end

---What follows the last dot of a path's last name.
---@param path string
---@return string?
function paths.extname(path) return path:match "[^/]%.([^./]+)$" end

---Makes a folder and those above it.
---@param path string
---@return true
function paths.mkdir(path)
  sys.makeFolder(path)
  return true
end

---The names in a folder, "." and ".." among them, or nil if it is no folder.
---@param path string
---@return string[]?
function paths.dir(path)
  if not sys.isFolder(path) then return nil end
  local names = {}
  for name in lfs.dir(path) do names[#names + 1] = name end
  table.sort(names)
  return names
end

---Runs a file, whose path starts from the folder of the file that calls this.
---@param path string
---@return any ...
function paths.dofile(path)
  local caller = debug.getinfo(2, "S").source:match "^@(.*)"
  return dofile(paths.concat(caller and sys.parent(caller) or ".", path))
end

return paths
