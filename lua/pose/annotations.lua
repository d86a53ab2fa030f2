-- Reads and checks a COCO keypoint file. People are packed into strings, as tables would take ten times the memory.
local masks = require "pose.masks"
local mistake = require "nnlua.mistake"
local records = require "sys.records"
local skeleton = require "pose.skeleton"
local vision = require "vision.core"

local annotations = {}

---@class pose.Person
---@field crowd boolean
---@field labelled number its `num_keypoints`
---@field area number
---@field x number of its box
---@field y number
---@field width number
---@field height number
---@field points string its labelled keypoints, for `annotations.points`

---@class pose.Image
---@field id integer
---@field name string?
---@field width integer
---@field height integer
---@field people string[] each for `annotations.unpack`
---@field regions string[] of each person, as `masks.pack` gives them

local PERSON = "Bdddddds4"
local POINT = "I4dd"
local POINT_BYTES = POINT:packsize()
local MAX_SIDE = 0xFFFF
local NO_SIDE = " is not a number of pixels from 1 to " .. MAX_SIDE
local YOUNG_PERCENT = 1 -- of the heap: entries die young, and are best freed while they are in the cache
local BLOCK_ROWS = 1024
local NONE = {}
local BOX_FILL = 0.53 -- the share of its box that a person is taken to cover, as CrowdPose's scorer takes it

---@param packed string people, end to end
---@return pose.Person[]
function annotations.unpack(packed)
  local people, at = {}, 1
  while at <= #packed do
    local crowd, labelled, area, x, y, width, height, points, after = PERSON:unpack(packed, at)
    people[#people + 1], at = {
      crowd = crowd == 1, labelled = labelled, area = area, x = x, y = y, width = width, height = height,
      points = points,
    }, after
  end
  return people
end

---Iterates over a person's labelled keypoints.
---@param points string
---@return fun(): integer, number, number next the keypoint's number, x and y
function annotations.points(points)
  local at = 1 - POINT_BYTES
  return function()
    at = at + POINT_BYTES
    if at <= #points then return POINT:unpack(points, at) end ---@diagnostic disable-line: missing-return
  end
end

---@param value any
---@return boolean
function annotations.isNumber(value) return type(value) == "number" and value - value == 0 end

local is_number = annotations.isNumber

---@param value any
---@return boolean
function annotations.isBox(value)
  return type(value) == "table" and #value == 4 and is_number(value[1]) and is_number(value[2]) and is_number(value[3])
    and is_number(value[4]) and value[3] >= 0 and value[4] >= 0
end

---@param value any
---@return integer?
local function whole(value) return type(value) == "number" and math.tointeger(value) or nil end

---An entry of one of the file's lists, and what to call it in messages.
---@param entry any
---@param place integer
---@return table fields
---@return integer|string label
local function fields_of(entry, place)
  local fields = type(entry) == "table" and entry or {}
  local id = whole(fields.id) or type(fields.id) == "string" and fields.id
  return fields, id or ("at place %d"):format(place)
end

---@param points string
---@return number[]
local function box_around(points)
  if points == "" then return { 0, 0, 0, 0 } end
  local left, top, right, bottom = math.huge, math.huge, -math.huge, -math.huge
  for _, x, y in annotations.points(points) do
    left, top, right, bottom = math.min(left, x), math.min(top, y), math.max(right, x), math.max(bottom, y)
  end
  return { left, top, right - left, bottom - top }
end

local CROWD = { [0] = false, [1] = true, [false] = false, [true] = true }

---@param fields table
---@return string? person
---@return string? reason
local function pack_person(fields)
  local points, reason = vision.packPoints(fields.keypoints or NONE)
  if not points then return nil, reason end
  local box, crowd = fields.bbox or box_around(points), CROWD[fields.iscrowd or 0]
  if not annotations.isBox(box) then return nil, "`bbox` is not x, y, width and height" end
  if crowd == nil then return nil, "`iscrowd` is neither 0 nor 1" end
  local area, labelled = fields.area or BOX_FILL * box[3] * box[4], fields.num_keypoints or #points // POINT_BYTES
  if not is_number(area) or area < 0 then return nil, "`area` is not a number of pixels" end
  if not whole(labelled) or labelled < 0 then return nil, "`num_keypoints` is not a count" end
  return PERSON:pack(crowd and 1 or 0, labelled, area, box[1], box[2], box[3], box[4], points)
end

---Some annotations, as columns.
---@class pose.Block
---@field labels (integer|string)[]
---@field images integer[]
---@field counts integer[] of keypoints
---@field people string[]
---@field regions string[]
---@field sizes table<integer, {height: integer, width: integer}> of those that have runs

---A category's annotations. The images and categories may come later in the file, so the checks that need them wait.
---@class pose.Group
---@field blocks pose.Block[] short, as each collection goes through the whole of any table that has changed
---@field count integer
---@field faults string[]

---@param group pose.Group
---@param fields table
---@param label integer|string
local function add_person(group, fields, label)
  local person, fault = pack_person(fields)
  local region, size = masks.pack(fields.segmentation or NONE)
  local image_id, row = whole(fields.image_id), group.count % BLOCK_ROWS + 1
  fault = fault or not region and "bad `segmentation`: " .. size or not image_id and "`image_id` is no integer" or nil
  if fault then
    return table.insert(group.faults, ("annotation %s: %s"):format(label, fault))
  end
  if row == 1 then
    table.insert(group.blocks, { labels = {}, images = {}, counts = {}, people = {}, regions = {}, sizes = {} })
  end
  local block = group.blocks[#group.blocks]
  group.count, block.labels[row], block.images[row], block.people[row] = group.count + 1, label, image_id, person
  block.counts[row], block.regions[row], block.sizes[row] = #(fields.keypoints or NONE) // 3, region, size
end

---@param fields table
---@return pose.Image?
---@return string? reason
local function image_from(fields)
  local id, width, height = whole(fields.id), whole(fields.width) or 0, whole(fields.height) or 0
  if not id then return nil, "`id` is no integer" end
  if width < 1 or width > MAX_SIDE then return nil, "`width`" .. NO_SIDE end
  if height < 1 or height > MAX_SIDE then return nil, "`height`" .. NO_SIDE end
  local name = type(fields.file_name) == "string" and fields.file_name or nil
  return { id = id, name = name, width = width, height = height, people = NONE, regions = NONE }
end

---@param path string
---@param complain fun(format: string, ...: any)
---@return table<integer, pose.Image> images
---@return table<integer, pose.Group> groups
---@return table[] categories
local function read_lists(path, complain)
  local mode = collectgarbage("generational", YOUNG_PERCENT)
  local _ <close> = setmetatable({}, { __close = function() collectgarbage(mode) end })
  local images, groups, categories, read = {}, {}, {}, {}
  function read.images(fields, label)
    local picture, reason = image_from(fields)
    if not picture then return complain("image %s: %s", label, reason) end
    if images[picture.id] then return complain("two images have the id %s", label) end
    images[picture.id] = picture
  end
  function read.annotations(fields, label)
    local id = whole(fields.category_id)
    if not id then return complain("annotation %s: `category_id` is no integer", label) end
    groups[id] = groups[id] or { blocks = {}, count = 0, faults = {} }
    add_person(groups[id], fields, label)
  end
  function read.categories(fields, label)
    fields.id = whole(fields.id)
    if not fields.id then return complain("category %s: `id` is no integer", label) end
    local names = fields.keypoints
    if names and (type(names) ~= "table" or next(names)) then categories[#categories + 1] = fields end
  end
  records(path, function(entry, place, member)
    if not member then mistake.raise("%s holds a list, as results do, and not COCO annotations", path) end
    if read[member] then read[member](fields_of(entry, place)) end
  end)
  if not next(images) then mistake.raise("%s lists no `images`", path) end
  if #categories == 0 then mistake.raise("%s: none of its `categories` lists `keypoints`", path) end
  return images, groups, categories
end

---@param block pose.Block
---@param row integer
---@param picture pose.Image?
---@param keypoints integer
---@return string?
local function fault_in(block, row, picture, keypoints)
  local size, count = block.sizes[row], block.counts[row]
  if not picture then return ("there is no image %d"):format(block.images[row]) end
  if count ~= keypoints and count ~= 0 then
    return ("it has %d keypoints, but its category has %d"):format(count, keypoints)
  end
  if size and (size.height ~= picture.height or size.width ~= picture.width) then
    return ("its `segmentation` is %d high and %d wide, but image %d is %d and %d")
      :format(size.height, size.width, picture.id, picture.height, picture.width)
  end
end

---@param block pose.Block
---@param images table<integer, pose.Image>
---@param keypoints integer
---@param complain fun(format: string, ...: any)
local function give_to_images(block, images, keypoints, complain)
  for row, person in ipairs(block.people) do
    local picture = images[block.images[row]]
    local fault = fault_in(block, row, picture, keypoints)
    if fault then
      complain("annotation %s: %s", block.labels[row], fault)
    else
      if picture.people == NONE then picture.people, picture.regions = {}, {} end
      local place = #picture.people + 1
      picture.people[place], picture.regions[place] = person, block.regions[row]
    end
  end
end

---Takes the first category that has keypoints and annotations. Whatever is malformed in it is reported.
---@param path string
---@param report data.Report
---@return pose.Image[] images by ascending id
---@return pose.Skeleton skeleton
---@return integer others the annotations of other categories, which are left out
function annotations.read(path, report)
  local function complain(format, ...) report(path .. ": " .. format:format(...)) end
  local by_id, groups, categories = read_lists(path, complain)
  local category = categories[1]
  for _, other in ipairs(categories) do
    if not groups[category.id] and groups[other.id] then category = other end
  end
  local body, group = skeleton.fromCategory(category, path), groups[category.id]
  for _, fault in ipairs(group and group.faults or NONE) do complain("%s", fault) end
  for _, block in ipairs(group and group.blocks or NONE) do give_to_images(block, by_id, #body.keypoints, complain) end

  local ids, images, others = {}, {}, 0
  for id in pairs(by_id) do ids[#ids + 1] = id end
  table.sort(ids)
  for place, id in ipairs(ids) do images[place] = by_id[id] end
  for _, other in pairs(groups) do others = others + (other == group and 0 or other.count) end
  return images, body, others
end

return annotations
