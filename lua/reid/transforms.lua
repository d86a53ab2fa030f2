-- From a sample of a re-identification dataset to the network's input.
local image = require "image"
local mistake = require "nnlua.mistake"
local round = require "data.round"
local torch = require "torch"

local transforms = {}

local ERASE_TRIES, LEAST_AREA, MOST_AREA, LEAST_RATIO = 100, 0.02, 0.4, 0.3

---@class reid.Preprocessing
---@field size integer[] height and width
---@field mean number[] of red, green and blue
---@field std number[]
---@field exif boolean? false ignores the EXIF orientation

---@class reid.Augmentation: reid.Preprocessing
---@field flip number the chance of mirroring
---@field padding integer the most pixels that the image shifts by, each way
---@field erase number the chance of erasing a rectangle

-- These come from a user's settings, and would otherwise fail only inside a worker.
local function check_settings(size, mean, std, padding)
  if #size ~= 2 or size[1] < 1 or size[2] < 1 then
    mistake.raise("an input size is a positive height and width, not [%s]", table.concat(size, ", "))
  elseif padding < 0 then
    mistake.raise("the padding cannot be negative, as %s is", padding)
  elseif (size[1] + 2.0 * padding) * (size[2] + 2.0 * padding) > image.maxPixels then
    mistake.raise("an input of %sx%s with padding %s is over %d pixels", size[1], size[2], padding, image.maxPixels)
  elseif #mean ~= 3 then
    mistake.raise("the pixel mean needs three numbers, not [%s]", table.concat(mean, ", "))
  elseif #std ~= 3 or std[1] * std[2] * std[3] == 0 then
    mistake.raise("the pixel deviation needs three numbers other than 0, not [%s]", table.concat(std, ", "))
  end
end

local function with_label(x, sample)
  if sample.label then return x, sample.label end
  return x
end

local function shift(x, padding, height, width)
  local top, left = torch.random(0, 2 * padding), torch.random(0, 2 * padding)
  return image.crop(image.pad(x, padding), left, top, left + width, top + height)
end

-- Writes the raw mean into the normalised image, as the published models were trained.
local function erase_rectangle(x, mean, height, width)
  for _ = 1, ERASE_TRIES do
    local area = torch.uniform(LEAST_AREA, MOST_AREA) * height * width
    local ratio = torch.uniform(LEAST_RATIO, 1 / LEAST_RATIO)
    local h, w = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
    if h < height and w < width then
      local top, left = torch.random(0, height - h), torch.random(0, width - w)
      if h == 0 or w == 0 then return end
      local rectangle = x:narrow(2, top + 1, h):narrow(3, left + 1, w)
      for channel = 1, 3 do rectangle:select(1, channel):fill(mean[channel]) end
      return
    end
  end
end

---Resizes and normalises RGB bytes.
---@param opts reid.Preprocessing
---@return fun(pixels: torch.Tensor): torch.Tensor
function transforms.fromPixels(opts)
  check_settings(opts.size, opts.mean, opts.std, 0)
  local height, width, mean, std = opts.size[1], opts.size[2], opts.mean, opts.std
  return function(pixels) return image.normalize(image.scale(pixels, width, height), mean, std) end
end

---The same from a sample's file.
---@param opts reid.Preprocessing
---@return fun(sample: {path: string, label: integer?}): torch.Tensor, integer?
function transforms.evaluation(opts)
  local prepare, decoding = transforms.fromPixels(opts), { exif = opts.exif }
  return function(sample) return with_label(prepare(image.load(sample.path, 3, "byte", decoding)), sample) end
end

---Resizes, mirrors, shifts, normalises and erases.
---@param opts reid.Augmentation
---@return fun(sample: {path: string, label: integer?}): torch.Tensor, integer?
function transforms.training(opts)
  check_settings(opts.size, opts.mean, opts.std, opts.padding)
  local height, width, mean, std = opts.size[1], opts.size[2], opts.mean, opts.std
  local flip, padding, erase, decoding = opts.flip, opts.padding, opts.erase, { exif = opts.exif }
  return function(sample)
    local x = image.scale(image.load(sample.path, 3, "byte", decoding), width, height)
    if torch.uniform(0, 1) < flip then x = image.hflip(x) end
    x = image.normalize(shift(x, padding, height, width), mean, std)
    if torch.uniform(0, 1) < erase then erase_rectangle(x, mean, height, width) end
    return with_label(x, sample)
  end
end

return transforms
