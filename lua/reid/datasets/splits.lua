-- Reads the paths, ids and cameras of one split of a dataset.
local data = require "data"
local image = require "image"
local lists = require "train.lists"
local mistake = require "nnlua.mistake"
local paths = require "data.paths"
local sys = require "sys"

local JUNK = -1
local ID_HEADINGS = { "pid", "personid", "identity", "label", "id" }

---@alias reid.Add fun(path: string, id: integer, camera: integer)

---@param text string?
---@return integer?
local function integer(text) return text and math.tointeger(tonumber(text)) end

---@param format reid.Format
---@param id integer
---@param camera integer
---@return string?
local function fault_in(format, id, camera)
  if format.last_id and (id < 0 or id > format.last_id) then
    return ("id %d is outside %s's 0 to %d"):format(id, format.name, format.last_id)
  elseif camera < 1 or camera > format.cameras then
    return ("camera %d is outside %s's 1 to %d"):format(camera, format.name, format.cameras)
  end
end

---@param add reid.Add
---@param format reid.Format
---@param folder string
---@param report data.Report
local function read_folder(add, format, folder, report)
  if not sys.isFolder(folder) then mistake.raise("there is no folder '%s'", folder) end
  local unparsed = "the name must start with an id and a camera, as in " .. format.example
  for name, is_folder in data.entries(folder) do
    local path, id_digits, camera_digits = folder .. "/" .. name, name:match("^(%-?%d+)_c(%d+)")
    local id, camera = integer(id_digits), integer(camera_digits)
    if not is_folder and image.isImageName(name) and not (format.last_id and id == JUNK) then
      local fault = id and camera and fault_in(format, id, camera)
      if id and camera and not fault then
        add(path, id, camera)
      else
        report(path .. ": " .. (fault or unparsed), path)
      end
    end
  end
end

---MSMT17's first version has its images in train and test, and the second in mask_train_v2 and mask_test_v2.
---@param root string
---@param split string
---@return string
local function listed_folder(root, split)
  local first = split == "train" and "train" or "test"
  local second = ("%s/mask_%s_v2"):format(root, first)
  for _, folder in ipairs { second, root .. "/" .. first } do
    if sys.isFolder(folder) then return folder end
  end
  return mistake.raise("there is no folder '%s'", second)
end

---A missing image stays in the list, so that the order of an epoch depends on the list alone.
---@param add reid.Add
---@param format reid.Format
---@param list string
---@param folder string
---@param report data.Report
local function read_list(add, format, list, folder, report)
  local unparsed = ("expected an image and its id, as in '%s 0'"):format(format.example)
  for fields, number in lists.pairs(list, ID_HEADINGS) do
    local path, id = paths.listed(folder, fields[1] or ""), #fields == 2 and lists.count(fields[2])
    local camera = integer(path:match("^.*/(.*)"):match("^[^_]*_[^_]*_(%d+)[_.]"))
    local fault = id and camera and fault_in(format, id, camera)
    if not id or not camera or fault then
      report(("%s:%d: %s"):format(list, number, fault or unparsed))
    else
      if not sys.isFile(path) then
        report(("%s:%d: there is no image %s"):format(list, number, paths.missing(path)), path)
      end
      add(path, id, camera)
    end
  end
end

---@param format reid.Format
---@param root string the dataset's folder
---@param split "train"|"query"|"gallery"
---@param report data.Report
---@return data.List # of path, id and camera
return function(format, root, split, report)
  local source = root .. "/" .. format.splits[split]
  local list = data.gatherList({ "path", "id", "camera" }, function(add)
    if not format.listed then return read_folder(add, format, source, report) end
    read_list(add, format, source, listed_folder(root, split), report)
  end)
  return #list > 0 and list or mistake.raise("%s has no images like %s", source, format.example)
end
