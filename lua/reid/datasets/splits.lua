-- Reads the paths, ids and cameras of one split of a dataset.
local folders = require "reid.datasets.folders"
local lfs = require "lfs"
local mistake = require "nnlua.mistake"

local JUNK = -1

local function integer(text) return text and math.tointeger(tonumber(text)) end

-- `where` names the image, or the line that lists it.
local function add(columns, format, where, path, id, camera)
  if format.last_id and id == JUNK then return end
  if format.last_id and (id < 0 or id > format.last_id) then
    mistake.raise("%s: id %d is outside %s's 0 to %d", where, id, format.name, format.last_id)
  end
  if camera < 1 or camera > format.cameras then
    mistake.raise("%s: camera %d is outside %s's 1 to %d", where, camera, format.name, format.cameras)
  end
  local row = #columns.path + 1
  columns.path[row], columns.id[row], columns.camera[row] = path, id, camera
end

local function read_folder(columns, format, folder)
  for _, name in ipairs(folders.list(folder)) do
    local path = folder .. "/" .. name
    if format.endings[name:lower():match("%.(%a+)$")] and not folders.exists(path) then
      local id, camera = name:match("^(%-?%d+)_c(%d+)")
      if not (integer(id) and integer(camera)) then
        mistake.raise("%s: the name must start with an id and a camera, as in %s", path, format.example)
      end
      add(columns, format, path, path, integer(id), integer(camera))
    end
  end
end

local function read_lines(path)
  local file <close>, problem = io.open(path, "rb")
  if not file then mistake.raise("cannot read %s", problem) end
  local text, reason = file:read("a")
  if not text then mistake.raise("cannot read %s: %s", path, reason) end
  return (text:gsub("^\u{FEFF}", "") .. "\n"):gmatch("(.-)\n")
end

-- MSMT17's first version has its images in train and test, and the second in mask_train_v2 and mask_test_v2.
local function listed_folder(root, split)
  local first = split == "train" and "train" or "test"
  local second = ("%s/mask_%s_v2"):format(root, first)
  for _, folder in ipairs { second, root .. "/" .. first } do
    if folders.exists(folder) then return folder end
  end
  mistake.raise("there is no folder '%s'", second)
end

local function read_list(columns, format, list, folder)
  local number = 0
  for line in read_lines(list) do
    number = number + 1
    if line:match("%S") then
      local where = ("%s:%d"):format(list, number)
      local file, id = line:match("^%s*(.-)%s+(%d+)%s*$")
      local camera = file and file:match("[^/]*$"):match("^[^_]*_[^_]*_(%d+)[_.]")
      if not (integer(id) and integer(camera)) then
        mistake.raise("%s: expected an image and its id, as in '%s 0'", where, format.example)
      end
      local path = folder .. "/" .. file
      if lfs.attributes(path, "mode") ~= "file" then mistake.raise("%s: there is no image '%s'", where, path) end
      add(columns, format, where, path, integer(id), integer(camera))
    end
  end
end

---@param format reid.Format
---@param root string the dataset's folder
---@param split "train"|"query"|"gallery"
---@return {path: string[], id: integer[], camera: integer[]}
return function(format, root, split)
  local columns, source = { path = {}, id = {}, camera = {} }, root .. "/" .. format.splits[split]
  if format.listed then
    read_list(columns, format, source, listed_folder(root, split))
  else
    read_folder(columns, format, source)
  end
  if #columns.path == 0 then mistake.raise("%s has no images like %s", source, format.example) end
  return columns
end
