-- Reads and checks a COCO keypoint file. People are packed into strings, as tables would take ten times the memory.
local json = require "sys.json"
local masks = require "pose.masks"
local mistake = require "nnlua.mistake"
local records = require "sys.records"
local skeleton = require "pose.skeleton"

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
---@field region string as `masks.pack` gives it

---@class pose.Image
---@field id integer
---@field name string?
---@field width integer
---@field height integer
---@field people string[] each for `annotations.unpack`

local PERSON = "Bdddddds4s4"
local POINT = "I2dd"
local POINT_BYTES = POINT:packsize()
local MAX_KEYPOINTS, MAX_SIDE = 0xFFFF, 0xFFFF
local BOX_FILL = 0.53 -- the share of its box that a person is taken to cover, as CrowdPose's scorer takes it

---@param person pose.Person
---@return string
function annotations.pack(person)
  return PERSON:pack(person.crowd and 1 or 0, person.labelled, person.area, person.x, person.y, person.width,
    person.height, person.points, person.region)
end

---@param packed string people, end to end
---@return pose.Person[]
function annotations.unpack(packed)
  local people, at = {}, 1
  while at <= #packed do
    local crowd, labelled, area, x, y, width, height, points, region, after = PERSON:unpack(packed, at)
    people[#people + 1], at = {
      crowd = crowd == 1, labelled = labelled, area = area, x = x, y = y, width = width, height = height,
      points = points, region = region,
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

---An entry of one of the file's lists, without its nulls, and what to call it in messages.
---@param entry any
---@param place integer
---@return table fields
---@return string label
local function fields_of(entry, place)
  local fields = type(entry) == "table" and entry or {}
  for key, value in pairs(fields) do
    if value == json.null then fields[key] = nil end
  end
  local id = whole(fields.id) or type(fields.id) == "string" and fields.id
  return fields, id and tostring(id) or ("at place %d"):format(place)
end

---@param keypoints any
---@return string? points
---@return string? reason
local function pack_points(keypoints)
  if type(keypoints) ~= "table" or #keypoints % 3 ~= 0 or #keypoints > 3 * MAX_KEYPOINTS then
    return nil, "`keypoints` is not a list of x, y, v triples"
  end
  local points = {}
  for i = 3, #keypoints, 3 do
    local x, y, v = keypoints[i - 2], keypoints[i - 1], keypoints[i]
    if v ~= 0 then -- some tools leave an unlabelled keypoint's place null
      if not (is_number(x) and is_number(y) and is_number(v)) then
        return nil, ("keypoint %d is not three numbers"):format(i // 3)
      end
      if v > 0 then points[#points + 1] = POINT:pack(i // 3, x, y) end
    end
  end
  return table.concat(points)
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
---@return any size of its runs, or what is wrong with it
local function pack_person(fields)
  local points, reason = pack_points(fields.keypoints or {})
  if not points then return nil, reason end
  local box, crowd = fields.bbox or box_around(points), CROWD[fields.iscrowd or 0]
  if not annotations.isBox(box) then return nil, "`bbox` is not x, y, width and height" end
  if crowd == nil then return nil, "`iscrowd` is neither 0 nor 1" end
  local area, labelled = fields.area or BOX_FILL * box[3] * box[4], fields.num_keypoints or #points // POINT_BYTES
  if not is_number(area) or area < 0 then return nil, "`area` is not a number of pixels" end
  if not whole(labelled) or labelled < 0 then return nil, "`num_keypoints` is not a count" end
  local region, size = masks.pack(fields.segmentation or {})
  if not region then return nil, "bad `segmentation`: " .. size end
  return annotations.pack {
    crowd = crowd, labelled = labelled, area = area, x = box[1], y = box[2], width = box[3], height = box[4],
    points = points, region = region,
  }, size
end

---A category's annotations, as columns. The images and categories may come later in the file, so the checks that need
---them wait.
---@class pose.Group
---@field labels string[]
---@field images integer[]
---@field counts integer[] of keypoints
---@field people string[]
---@field sizes table<integer, {height: integer, width: integer}> of those that have runs
---@field fault string? the first

---@param group pose.Group
---@param fields table
---@param label string
local function add_person(group, fields, label)
  local person, size = pack_person(fields)
  if not person or not whole(fields.image_id) then
    group.fault = group.fault or ("annotation %s: %s"):format(label, person and "`image_id` is no integer" or size)
    return
  end
  local row = #group.people + 1
  group.labels[row], group.images[row], group.people[row] = label, whole(fields.image_id), person
  group.counts[row], group.sizes[row] = #(fields.keypoints or {}) // 3, size
end

---@param fields table
---@return pose.Image?
---@return string? reason
local function image_from(fields)
  if not whole(fields.id) then return nil, "`id` is no integer" end
  for _, side in ipairs { "width", "height" } do
    local pixels = whole(fields[side]) or 0
    if pixels < 1 or pixels > MAX_SIDE then return nil, ("`%s` is not a number of pixels"):format(side) end
  end
  local name = type(fields.file_name) == "string" and fields.file_name or nil
  return { id = whole(fields.id), name = name, width = whole(fields.width), height = whole(fields.height), people = {} }
end

---@param path string
---@return table<integer, pose.Image> images
---@return table<integer, pose.Group> groups
---@return table[] categories
local function read_lists(path)
  local images, groups, categories, read = {}, {}, {}, {}
  function read.images(fields, label)
    local picture, reason = image_from(fields)
    if not picture then return mistake.raise("%s: image %s: %s", path, label, reason) end
    if images[picture.id] then mistake.raise("%s: two images have the id %s", path, label) end
    images[picture.id] = picture
  end
  function read.annotations(fields, label)
    local id = whole(fields.category_id) or mistake.raise("%s: annotation %s: `category_id` is no integer", path, label)
    groups[id] = groups[id] or { labels = {}, images = {}, counts = {}, people = {}, sizes = {} }
    add_person(groups[id], fields, label)
  end
  function read.categories(fields, label)
    fields.id = whole(fields.id) or mistake.raise("%s: category %s: `id` is no integer", path, label)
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

---@param group pose.Group
---@param images table<integer, pose.Image>
---@param keypoints integer
---@return string? fault
local function give_to_images(group, images, keypoints)
  for row, person in ipairs(group.people) do
    local picture, label = images[group.images[row]], group.labels[row]
    local size, count = group.sizes[row], group.counts[row]
    if not picture then return ("annotation %s: there is no image %d"):format(label, group.images[row]) end
    if count ~= keypoints and count ~= 0 then
      return ("annotation %s: it has %d keypoints, but its category has %d"):format(label, count, keypoints)
    end
    if size and (size.height ~= picture.height or size.width ~= picture.width) then
      return ("annotation %s: its `segmentation` is %d high and %d wide, but image %d is %d and %d")
        :format(label, size.height, size.width, picture.id, picture.height, picture.width)
    end
    table.insert(picture.people, person)
  end
end

---Takes the first category that has keypoints and annotations. Whatever is malformed in it is a mistake.
---@param path string
---@return pose.Image[] images by ascending id
---@return pose.Skeleton skeleton
---@return integer others the annotations of other categories, which are left out
function annotations.read(path)
  local by_id, groups, categories = read_lists(path)
  local category = categories[1]
  for _, other in ipairs(categories) do
    if not groups[category.id] and groups[other.id] then category = other end
  end
  local body, group = skeleton.fromCategory(category, path), groups[category.id]
  local fault = group and (group.fault or give_to_images(group, by_id, #body.keypoints))
  if fault then mistake.raise("%s: %s", path, fault) end

  local images, others = {}, 0
  for _, picture in pairs(by_id) do images[#images + 1] = picture end
  table.sort(images, function(a, b) return a.id < b.id end)
  for _, other in pairs(groups) do others = others + (other == group and 0 or #other.people) end
  return images, body, others
end

return annotations
