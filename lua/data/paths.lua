-- Paths as users give them, and as lists and annotations write them.
local paths = {}

---@param folder string
---@return string # without slashes at its end, which the shell's completion adds
function paths.bare(folder) return folder:match("^.*[^/]") or folder:sub(1, 1) end

---@param folder string
---@param name string
---@return string
function paths.join(folder, name) return folder:sub(-1) == "/" and folder .. name or folder .. "/" .. name end

---The file that a list means, which may have been written on Windows.
---@param folder string that a relative path starts from
---@param written string
---@return string
function paths.listed(folder, written)
  local path = written:gsub("\\", "/")
  return path:find("^/") and path or paths.join(folder, path)
end

---A listed name that matches no file, for a message. Names that look the same may differ in their bytes.
---@param name string
---@return string
function paths.missing(name)
  if not name:find("[\x80-\xFF]") then return name end
  return name .. " (if it seems to be there, its accents are encoded in another way, as on a Mac)"
end

return paths
