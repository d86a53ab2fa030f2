-- From an image file to the network's input, by torchvision's rules.
local image = require "image"
local mistake = require "nnlua.mistake"
local round = require "data.round"
local torch = require "torch"

local transforms = {}

local TRIES, LEAST_AREA, LEAST_RATIO, MOST_RATIO = 10, 0.08, 3 / 4, 4 / 3

---@class classify.Preprocessing
---@field input_size integer
---@field crop_pct number
---@field min_crop_area number? in training
---@field mean number[] of red, green and blue
---@field std number[]
---@field exif boolean whether photographs are turned upright

---The rectangle of a random resized crop: up to all of the area, at a ratio of 3:4 to 4:3.
---@param width integer
---@param height integer
---@param least_area number? as a share; 0.08 by default
---@return integer x1, integer y1, integer x2, integer y2 as `image.crop` takes them
function transforms.randomRectangle(width, height, least_area)
  for _ = 1, TRIES do
    local area = torch.uniform(least_area or LEAST_AREA, 1) * width * height
    local ratio = math.exp(torch.uniform(math.log(LEAST_RATIO), math.log(MOST_RATIO)))
    local w, h = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
    if 0 < w and w <= width and 0 < h and h <= height then
      local top, left = torch.random(0, height - h), torch.random(0, width - w)
      return left, top, left + w, top + h
    end
  end
  local w = width / height > MOST_RATIO and round(height * MOST_RATIO) or width
  local h = width / height < LEAST_RATIO and round(width / LEAST_RATIO) or height
  local left, top = (width - w) // 2, (height - h) // 2
  return left, top, left + w, top + h
end

---What the shorter side is resized to before the centre is cut out: 256 for an input of 224.
---@param cfg classify.Preprocessing
---@return integer
function transforms.shorterSide(cfg) return round(cfg.input_size / cfg.crop_pct) end

---A random resized crop, mirrored half of the time and normalised.
---@param cfg classify.Preprocessing
---@return fun(path: string): torch.Tensor
function transforms.training(cfg)
  local size, mean, std = cfg.input_size, cfg.mean, cfg.std
  local least_area = cfg.min_crop_area
  local function crop(width, height) return transforms.randomRectangle(width, height, least_area) end
  local decoding = { exif = cfg.exif, crop = crop }
  return function(path)
    local x = image.scale(image.load(path, 3, "byte", decoding), size, size)
    return image.normalize(torch.uniform(0, 1) < 0.5 and image.hflip(x) or x, mean, std)
  end
end

---Resizes the shorter side of RGB bytes, cuts out the centre and normalises it.
---@param cfg classify.Preprocessing
---@return fun(pixels: torch.Tensor, path: string?): torch.Tensor
function transforms.fromPixels(cfg)
  local size, side, mean, std = cfg.input_size, transforms.shorterSide(cfg), cfg.mean, cfg.std
  return function(x, path)
    local shorter = math.min(x:size(2), x:size(3))
    local height, width = side * x:size(2) // shorter, side * x:size(3) // shorter
    if height * width > image.maxPixels then
      mistake.raise("cannot resize image%s: it is too narrow", path and " '" .. path .. "'" or "")
    end
    x = image.scale(x, width, height)
    x = x:narrow(2, round((height - size) / 2) + 1, size):narrow(3, round((width - size) / 2) + 1, size)
    return image.normalize(x, mean, std)
  end
end

---The same from a file.
---@param cfg classify.Preprocessing
---@return fun(path: string): torch.Tensor
function transforms.evaluation(cfg)
  local prepare, decoding = transforms.fromPixels(cfg), { exif = cfg.exif }
  return function(path) return prepare(image.load(path, 3, "byte", decoding), path) end
end

---@param cfg classify.Preprocessing
---@return train.Signature
function transforms.signature(cfg)
  local convention = { channels = "RGB", shorter_side = transforms.shorterSide(cfg), filter = "bilinear, antialiased" }
  convention.center_crop, convention.scale, convention.mean, convention.std = cfg.input_size, 1 / 255, cfg.mean, cfg.std
  return { shape = { 3, cfg.input_size, cfg.input_size }, convention = convention, outputs = { "logits" } }
end

return transforms
