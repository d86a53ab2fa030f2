-- From an image to the network's input, and from a training pair to a random variant of it.
local image = require "image"
local labels = require "edges.labels"
local torch = require "torch"

local transforms = {}

local MEAN, STD = { 0.485, 0.456, 0.406 }, { 0.229, 0.224, 0.225 }
local PLAIN = { antialias = false }
local STRIDE = 32 -- of the deepest side
local UNKNOWN = -1e9 -- a label's value outside the image: any blend with it is negative, and so ignored

---@class edges.Preprocessing
---@field normalize "raw"|"imagenet"
---@field input_size string a number or "native"
---@field zoom number
---@field snap boolean

---@class edges.Augmentation: edges.Preprocessing
---@field label_size integer 0 for a quarter of the input's
---@field edge_threshold number
---@field crop integer 0 for none
---@field scales number[]
---@field angles integer
---@field flip boolean
---@field exif boolean?

---@param cfg edges.Preprocessing
---@return integer? # of the square that all images are resized to; nil at native size
function transforms.side(cfg) return tonumber(cfg.input_size, 10) end

---@param cfg edges.Augmentation
---@return integer? # of the square that all labels are resized to; nil at native size
function transforms.labelSide(cfg)
  local side = transforms.side(cfg)
  return side and (cfg.label_size > 0 and cfg.label_size or (side + 3) // 4)
end

---@param pixels torch.Tensor RGB bytes
---@param normalize "raw"|"imagenet"
local function to_floats(pixels, normalize)
  if normalize == "imagenet" then return image.normalize(pixels, MEAN, STD) end
  return pixels:index(1, torch.tensor({ 3, 2, 1 }, "long")):float()
end

---What an input looks like.
---@param cfg edges.Preprocessing
---@param x torch.Tensor 3 x H x W
---@return torch.Tensor # RGB from 0 to 1
function transforms.pixels(cfg, x)
  if cfg.normalize == "imagenet" then return image.denormalize(x, MEAN, STD) end
  return x:index(1, torch.tensor({ 3, 2, 1 }, "long")):div(255)
end

---Scales the distance between the first and the last pixel, so that 321 halves to 161 and stays on the strides' grid.
---@param length number
---@param factor number
local function scaled(length, factor) return math.max(1, math.floor((length - 1) * factor + 1.5)) end

---With STRIDE * k + 1 pixels, the first and last lie exactly under the first and last cell of every side.
---@param length integer
---@param slack integer pixels that may be added
local function on_grid(length, slack) return math.max(1, (length - 1 + slack) // STRIDE) * STRIDE + 1 end

---@param cfg edges.Preprocessing
---@param pixels torch.Tensor RGB bytes
---@param factor number on top of the settings' own size
---@return torch.Tensor # 3 x H x W
function transforms.input(cfg, pixels, factor)
  local x, side = to_floats(pixels, cfg.normalize), transforms.side(cfg)
  local function resized(length)
    if side then return math.max(1, math.floor(side * factor)) end
    length = scaled(length, factor * cfg.zoom)
    return cfg.snap and on_grid(length, STRIDE // 2) or length
  end
  return image.scale(x, resized(x:size(3)), resized(x:size(2)), PLAIN)
end

---The largest upright rectangle inside one of `width` by `height` that has been turned.
---@param width number
---@param height number
---@param cos number
---@param sin number
---@return number width
---@return number height
local function largest_upright(width, height, cos, sin)
  cos, sin = math.abs(cos), math.abs(sin)
  local short, long = math.min(width, height), math.max(width, height)
  if short <= 2 * sin * cos * long + 1e-6 then -- only the two long edges hold it in
    if width < height then cos, sin = sin, cos end
    return short / (2 * sin), short / (2 * cos)
  end
  local cos2 = cos * cos - sin * sin
  return (width * cos - height * sin) / cos2, (height * cos - width * sin) / cos2
end

---Quarter turns must be exact, or each edge would leak into its neighbours.
---@param x number
local function exact(x) return math.abs(x) < 1e-12 and 0 or x end

---Where a window of a variant starts, along one axis, and how long it is. It may be longer than the variant.
---@param cfg edges.Augmentation
---@param length integer the variant's
---@return number first relative to the variant's centre
---@return integer length
local function window(cfg, length)
  local size = length
  if not transforms.side(cfg) then -- batch norm needs more than one cell at the deepest stride
    size = cfg.crop > 0 and cfg.crop or cfg.snap and on_grid(length, 0) or math.max(length, STRIDE + 1)
  end
  return torch.random(math.min(0, length - size), math.max(0, length - size)) - (length - 1) / 2, size
end

---Draws a scale, an angle, a flip and a window.
---@param cfg edges.Augmentation
---@param width integer
---@param height integer
---@return number[][] matrix from a pixel of the variant to its place in the image
---@return integer width
---@return integer height
local function draw_variant(cfg, width, height)
  local scale = cfg.scales[torch.random(1, #cfg.scales)] * cfg.zoom
  local angle = 2 * math.pi * torch.random(0, cfg.angles - 1) / cfg.angles
  local mirror = cfg.flip and 2 * torch.random(0, 1) - 1 or 1
  local cos, sin = exact(math.cos(angle)), exact(math.sin(angle))
  local upright_width, upright_height = largest_upright(width, height, cos, sin)
  local left, columns = window(cfg, scaled(math.floor(upright_width), scale))
  local top, rows = window(cfg, scaled(math.floor(upright_height), scale))
  local a, b, d, e = mirror * cos / scale, -sin / scale, mirror * sin / scale, cos / scale
  local centre_x, centre_y = (width - 1) / 2, (height - 1) / 2
  return { { a, b, centre_x + a * left + b * top }, { d, e, centre_y + d * left + e * top } }, columns, rows
end

---A random variant of an image and its label.
---@param cfg edges.Augmentation
---@param pixels torch.Tensor RGB bytes
---@param grey torch.Tensor H x W bytes
---@return torch.Tensor input 3 x H x W
---@return torch.Tensor classes 1 x h x w
function transforms.variant(cfg, pixels, grey)
  local side, label_side = transforms.side(cfg), transforms.labelSide(cfg)
  local matrix, width, height = draw_variant(cfg, pixels:size(3), pixels:size(2))
  local x = image.affine(to_floats(pixels, cfg.normalize), matrix, { width = width, height = height, fill = "edge" })
  grey = image.affine(grey:float(), matrix, { width = width, height = height, fill = UNKNOWN })
  if side and label_side then
    x, grey = image.scale(x, side, side, PLAIN), image.scale(grey, label_side, label_side, PLAIN)
  end
  return x, labels.classify(grey, cfg.edge_threshold):unsqueeze(1)
end

---The loader's transform, from a pair's paths to a variant.
---@param cfg edges.Augmentation
---@param held table<string, torch.Tensor> labels that have been read already, by path
---@return fun(pair: edges.Pair): torch.Tensor, torch.Tensor
function transforms.training(cfg, held)
  local decoding = { exif = cfg.exif }
  return function(pair)
    local pixels = image.load(pair.image, 3, "byte", decoding)
    local grey = held[pair.label] or labels.grey(pair.label, decoding)
    labels.checkFit(pair, pixels, grey)
    return transforms.variant(cfg, pixels, grey)
  end
end

return transforms
