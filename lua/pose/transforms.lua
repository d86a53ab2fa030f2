-- From a picture and its people to a training sample.
local framing = require "pose.framing"
local image = require "image"
local map_settings = require "pose.map_settings"
local round = require "data.round"
local targets = require "pose.targets"
local torch = require "torch"

local transforms = {}

local MOST_HUE, MOST_SATURATION, MOST_VALUE = 10, 40, 30

---@class pose.Picture one that is read only where it is needed, which saves decoding
---@field width integer
---@field height integer
---@field crop fun(x1: integer, y1: integer, x2: integer, y2: integer): torch.Tensor RGB bytes, as `image.crop` gives

---@class pose.Variant the random choices of one sample
---@field scale number
---@field angle number anticlockwise, in radians
---@field person integer? whom the crop is about; without one, the picture's centre
---@field shift number[] of the crop, in x and y
---@field colour integer[]? what is added to hue, saturation and value
---@field flip boolean

local function clamp(x, least, most) return math.min(math.max(x, least), most) end

---@param person number[][]
---@return number left infinite if no joint is present
---@return number top
---@return number right
---@return number bottom
local function box_of(person)
  local left, top, right, bottom = math.huge, math.huge, -math.huge, -math.huge
  for _, joint in ipairs(person) do
    if joint[3] > 0 then
      left, right = math.min(left, joint[1]), math.max(right, joint[1])
      top, bottom = math.min(top, joint[2]), math.max(bottom, joint[2])
    end
  end
  return left, top, right, bottom
end

---@param joints torch.Tensor?
---@return number[][][]
local function people_of(joints) return joints and joints:nElement() > 0 and joints:totable() or {} end

---Draws from torch's generator. The scale keeps people's sizes between the settings' two, as far as it may.
---@param cfg pose.MapSettings
---@param joints torch.Tensor? people x joints x 3
---@return pose.Variant
function transforms.drawVariant(cfg, joints)
  local labelled, least, most = {}, math.huge, 0
  for number, person in ipairs(people_of(joints)) do
    local left, top, right, bottom = box_of(person)
    if left <= right then
      local diagonal = math.sqrt((right - left + 1) ^ 2 + (bottom - top + 1) ^ 2)
      labelled[#labelled + 1], least, most = number, math.min(least, diagonal), math.max(most, diagonal)
    end
  end
  local low = clamp(cfg.min_box_size / least, cfg.min_scale, 1)
  local high = most > 0 and clamp(cfg.max_box_size / most, 1, cfg.max_scale) or cfg.max_scale
  local variant = { scale = low + (high - low) * torch.uniform(0, 1) }
  variant.angle = math.rad(torch.normal(0, 1) * cfg.max_rotate_degree / 3)
  variant.person = labelled[torch.random(1, math.max(#labelled, 1))]
  variant.shift = { torch.uniform(-1, 1) * cfg.center_perterb_max, torch.uniform(-1, 1) * cfg.center_perterb_max }
  if torch.uniform(0, 1) < 0.5 then
    variant.colour = {
      torch.random(-MOST_HUE, MOST_HUE), torch.random(-MOST_SATURATION, MOST_SATURATION),
      torch.random(-MOST_VALUE, MOST_VALUE),
    }
  end
  variant.flip = torch.uniform(0, 1) < 0.5
  return variant
end

---Resizes, turns, crops and mirrors the joints, in place. The pixels take all four steps as one warp.
---@param variant pose.Variant
---@param people number[][][]
---@param width integer the picture's
---@param height integer
---@param side integer the input's
---@return number[][] matrix from a pixel of the input to its place in the picture
local function move_joints(variant, people, width, height, side)
  local w, h = math.max(1, round(width * variant.scale)), math.max(1, round(height * variant.scale))
  local cos, sin = math.cos(variant.angle), math.sin(variant.angle)
  local middle_x = (w * math.abs(cos) + h * math.abs(sin)) / 2 -- of the canvas that holds the turned picture
  local middle_y = (w * math.abs(sin) + h * math.abs(cos)) / 2
  for _, person in ipairs(people) do
    for _, joint in ipairs(person) do
      local x, y = joint[1] * w / width - w / 2, joint[2] * h / height - h / 2
      joint[1], joint[2] = x * cos + y * sin + middle_x, y * cos - x * sin + middle_y
    end
  end

  local left, top, right, bottom = middle_x, middle_y, middle_x, middle_y
  if variant.person then left, top, right, bottom = box_of(people[variant.person]) end
  left = math.modf((left + right) / 2 + variant.shift[1] + 0.5) - (side - 1) // 2
  top = math.modf((top + bottom) / 2 + variant.shift[2] + 0.5) - (side - 1) // 2
  local first, step = left, 1
  if variant.flip then first, step = left + side - 1, -1 end
  for _, person in ipairs(people) do
    for _, joint in ipairs(person) do joint[1], joint[2] = (joint[1] - first) * step, joint[2] - top end
  end

  local x, y, across, down = first - middle_x, top - middle_y, width / w, height / h
  return {
    { step * cos * across, -sin * across, (x * cos - y * sin + w / 2 + 0.5) * across - 0.5 },
    { step * sin * down, cos * down, (x * sin + y * cos + h / 2 + 0.5) * down - 0.5 },
  }
end

---The pixels along one axis that a bicubic warp reads, from the first up to but excluding the second.
---@param row number[] of its matrix
---@param side integer
---@param length integer the picture's
local function span_of(row, side, length)
  local across, down = row[1] * (side - 1), row[2] * (side - 1)
  local first = math.floor(clamp(row[3] + math.min(across, 0) + math.min(down, 0) - 2, 0, length - 1))
  return first, math.ceil(clamp(row[3] + math.max(across, 0) + math.max(down, 0) + 3, first + 1, length))
end

---@param picture pose.Picture
---@param matrix number[][]
---@param side integer
local function warped(picture, matrix, side)
  local across, down = matrix[1], matrix[2]
  local left, right = span_of(across, side, picture.width)
  local top, bottom = span_of(down, side, picture.height)
  matrix = { { across[1], across[2], across[3] - left }, { down[1], down[2], down[3] - top } }
  local options = { mode = "bicubic", width = side, height = side, fill = framing.grey }
  return image.affine(picture.crop(left, top, right, bottom), matrix, options)
end

---@param pixels torch.Tensor|pose.Picture
---@return pose.Picture
local function picture_of(pixels)
  if not torch.isTensor(pixels) then return pixels --[[@as pose.Picture]] end
  ---@cast pixels torch.Tensor
  return { width = pixels:size(3), height = pixels:size(2), crop = function(...) return image.crop(pixels, ...) end }
end

---@param variant pose.Variant
---@param side integer the input's
---@param skeleton pose.Skeleton
---@param source torch.Tensor|pose.Picture RGB bytes
---@param joints torch.Tensor?
---@param ignored torch.Tensor?
---@return torch.Tensor pixels
---@return torch.Tensor? joints
---@return torch.Tensor? ignored
function transforms.applyVariant(variant, side, skeleton, source, joints, ignored)
  local people, picture = people_of(joints), picture_of(source)
  local matrix = move_joints(variant, people, picture.width, picture.height, side)
  local pixels = warped(picture, matrix, side)
  if variant.colour then pixels = image.shiftHSV(pixels, table.unpack(variant.colour)) end
  joints = #people > 0 and torch.tensor(people, "double") or nil
  if joints and variant.flip then joints = joints:index(2, torch.tensor(skeleton.mirror, "long")) end
  return pixels, joints, ignored and image.affine(ignored, matrix, { mode = "nearest", width = side, height = side })
end

---A random variant of a picture, or without `augment` all of it, and what the network should give for it.
---@param given table any of the settings of pose.map_settings
---@param skeleton pose.Skeleton
---@param source torch.Tensor|pose.Picture RGB bytes
---@param joints torch.Tensor? people x joints x 3: x, y, and over 0 if present
---@param ignored torch.Tensor? H x W bytes; any but 0 is left out of the loss
---@return torch.Tensor input 3 x insize x insize
---@return torch.Tensor affinities
---@return torch.Tensor heatmaps
---@return torch.Tensor weight
function transforms.sample(given, skeleton, source, joints, ignored)
  local cfg, picture = map_settings.from(given), picture_of(source)
  local side, width, height = cfg.insize, picture.width, picture.height
  local pixels
  if cfg.augment then
    local variant = transforms.drawVariant(cfg, joints)
    pixels, joints, ignored = transforms.applyVariant(variant, side, skeleton, picture, joints, ignored)
  else
    local frame = framing.square(side, width, height)
    pixels = framing.pixels(frame, picture.crop(0, 0, width, height))
    joints, ignored = framing.joints(frame, joints, width, height), ignored and framing.mask(frame, ignored)
  end
  local affinities, heatmaps = targets.maps(cfg, skeleton, joints, side, side)
  return framing.input(cfg, pixels), affinities, heatmaps, targets.weight(ignored, side, side)
end

return transforms
