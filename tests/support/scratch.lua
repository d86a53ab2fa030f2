-- Temporary folders and files for tests. They are removed when the test program ends.
local lfs = require "lfs"

local scratch = {}
local folders = {}

-- Removes a file or a whole folder, without following links.
function scratch.remove(path)
  if lfs.symlinkattributes(path, "mode") == "directory" then
    for name in lfs.dir(path) do
      if name ~= "." and name ~= ".." then scratch.remove(path .. "/" .. name) end
    end
  end
  os.remove(path)
end

setmetatable(folders, {
  __gc = function()
    for _, folder in ipairs(folders) do scratch.remove(folder) end
  end,
})

-- The absolute path of a new, empty folder.
function scratch.folder()
  local mktemp <close> = assert(io.popen("mktemp -d -t nnlua-test.XXXXXXXX"))
  folders[#folders + 1] = assert(mktemp:read("l"))
  return folders[#folders]
end

-- Makes a folder and those above it, and returns its path.
function scratch.mkdir(path)
  for stop in (path .. "/"):gmatch("[^/]()/") do lfs.mkdir(path:sub(1, stop - 1)) end
  assert(lfs.attributes(path, "mode") == "directory", "cannot make " .. path)
  return path
end

-- Writes a file, making the folders above it, and returns its path.
function scratch.write(path, content)
  scratch.mkdir(path:match("^(.+)/") or ".")
  local file <close> = assert(io.open(path, "wb"))
  assert(file:write(content or ""))
  return path
end

-- A new folder that holds an empty file at each of these paths.
function scratch.tree(...)
  local top = scratch.folder()
  for _, path in ipairs { ... } do scratch.write(top .. "/" .. path) end
  return top
end

function scratch.read(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read("a")
end

return scratch
