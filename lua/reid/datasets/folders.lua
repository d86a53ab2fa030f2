-- Finds datasets among folders.
local data = require "data"
local formats = require "reid.datasets.formats"
local lfs = require "lfs"
local mistake = require "nnlua.mistake"
local sys = require "sys"

local folders = {}

-- Three levels reach the deepest usual layout, cuhk03/cuhk03-np/detected.
local SEARCH_DEPTH = 3

---Whether `folder` has a split of `format`. One is enough, so that an error can name another as missing.
---@param folder string
---@param format reid.Format
---@return boolean
function folders.fits(folder, format)
  local splits = format.splits
  return (lfs.attributes(folder .. "/" .. splits.train) or lfs.attributes(folder .. "/" .. splits.gallery)) ~= nil
end

local function first_image(folder)
  if not sys.isFolder(folder) then return "" end
  for name in data.entries(folder) do
    if name:match("^%-?%d+_c%d") then return name end
  end
  return ""
end

---The format of the dataset that `folder` is. Where several have the same folders, the images' names decide, and if
---those are like none, the first format is taken.
---@param folder string
---@return reid.Format?
function folders.identify(folder)
  local first, image
  for _, format in ipairs(formats) do
    if folders.fits(folder, format) then
      first, image = first or format, image or first_image(folder .. "/" .. format.splits.query)
      if not format.signature or image:match(format.signature) then return format end
    end
  end
  return first
end

local function named_after_dataset(name)
  for _, format in ipairs(formats) do
    if name:lower():find(format.word, 1, true) then return true end
  end
  return false
end

local function search(parent, depth, found)
  for _, name in ipairs(data.folders(parent)) do
    local folder = parent .. "/" .. name
    local format = folders.identify(folder)
    if format then
      local second_choice = name == "labeled" and folders.identify(parent .. "/detected") -- CUHK03 has both
      if not second_choice then found[#found + 1] = { folder = folder, format = format } end
    elseif depth > 1 and named_after_dataset(name) then
      search(folder, depth - 1, found)
    end
  end
  return found
end

---The datasets in `parent`, and those deeper down in folders that are named after a dataset.
---@param parent string
---@return {folder: string, format: reid.Format}[]
function folders.datasets(parent)
  if not sys.isFolder(parent) then mistake.raise("there is no folder '%s'", parent) end
  return search(parent, SEARCH_DEPTH, {})
end

return folders
