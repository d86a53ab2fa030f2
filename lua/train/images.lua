-- The images that --predict names.
local data = require "data"
local dist = require "dist"
local image = require "image"
local lfs = require "lfs"
local mistake = require "nnlua.mistake"
local sys = require "sys"

local images = {}

---Calls `visit` for a file, or for each image in a folder and those within it. There must be one, and all ranks must
---find as many.
---@param path string
---@param visit fun(prefix: string, name: string) which together are a path
function images.each(path, visit)
  if not lfs.attributes(path) then mistake.raise("there is no image or folder %s", path) end
  if not sys.isFolder(path) then return visit(path:match("^(.-)([^/]*)$")) end
  local count = 0
  data.walk(path, function(prefix, name)
    if not image.isImageName(name) then return end
    count = count + 1
    visit(prefix, name)
  end)
  if count == 0 then mistake.raise("there are no images in %s", path) end
  dist.world:agree("the images", { count = count })
end

---Their paths, sorted.
---@param path string an image or a folder
---@return string[]
function images.find(path)
  local paths = {}
  images.each(path, function(prefix, name) paths[#paths + 1] = prefix .. name end)
  table.sort(paths)
  return paths
end

---Each image's path below the folder, without its ending, unless two images differ in nothing else.
---@param source string
---@param paths string[]
---@return string[]
function images.outputNames(source, paths)
  if not sys.isFolder(source) then return { (source:match("[^/]*$"):gsub("%.[^.]*$", "")) } end
  local names, stems, uses = {}, {}, {}
  for i, path in ipairs(paths) do
    names[i] = path:sub(#source:gsub("/+$", "") + 1):gsub("^/+", "")
    stems[i] = names[i]:gsub("%.[^./]*$", "")
    uses[stems[i]], uses[names[i]] = (uses[stems[i]] or 0) + 1, (uses[names[i]] or 0) + 1
  end
  for i, stem in ipairs(stems) do names[i] = uses[stem] == 1 and stem or names[i] end
  return names
end

return images
