-- How a whole picture becomes a pose network's input: in inference, and in training without augmentation.
local image = require "image"
local round = require "data.round"
local targets = require "pose.targets"
local torch = require "torch"

---`grey` is what lies outside a picture.
local framing = { grey = 128 }

local MOST_ASPECT = 16 -- a thinner strip is enlarged less, or it could take any amount of memory
local IDENTITY, PLAIN = { { 1, 0, 0 }, { 0, 1, 0 } }, { antialias = false }

---@class pose.Frame an input's size, and the size of the picture in its top left corner
---@field width integer
---@field height integer
---@field pictureWidth integer
---@field pictureHeight integer

local function scaled(length, over, under) return math.max(1, round(length * over / under)) end
local function whole_cells(length) return math.ceil(length / targets.stride) * targets.stride end

---The picture's long side is `side`, and grey fills the rest of a square.
---@param side integer
---@param width integer the picture's
---@param height integer
---@return pose.Frame
function framing.square(side, width, height)
  local long = math.max(width, height)
  return {
    width = side, height = side, pictureWidth = scaled(width, side, long), pictureHeight = scaled(height, side, long),
  }
end

---The frame of inference. A network that was trained without augmentation knows one scale, so it gets that square.
---@param cfg pose.MapSettings
---@param width integer the picture's
---@param height integer
---@return pose.Frame
function framing.inference(cfg, width, height)
  local size = cfg.inference_img_size
  if not cfg.augment then
    local frame = framing.square(size, width, height)
    frame.width, frame.height = whole_cells(size), whole_cells(size)
    return frame
  end
  local short = math.max(math.min(width, height), math.max(width, height) / MOST_ASPECT)
  width, height = whole_cells(scaled(width, size, short)), whole_cells(scaled(height, size, short))
  return { width = width, height = height, pictureWidth = width, pictureHeight = height }
end

---The same view at about `factor` times the size.
---@param frame pose.Frame
---@param factor number
---@return pose.Frame
function framing.zoomed(frame, factor)
  local width, height = whole_cells(scaled(frame.width, factor, 1)), whole_cells(scaled(frame.height, factor, 1))
  return {
    width = width, pictureWidth = scaled(frame.pictureWidth, width, frame.width),
    height = height, pictureHeight = scaled(frame.pictureHeight, height, frame.height),
  }
end

local function padded(frame, x, fill)
  if frame.width == frame.pictureWidth and frame.height == frame.pictureHeight then return x end
  return image.affine(x, IDENTITY, { mode = "nearest", width = frame.width, height = frame.height, fill = fill })
end

---@param frame pose.Frame
---@param pixels torch.Tensor RGB bytes
---@return torch.Tensor
function framing.pixels(frame, pixels)
  return padded(frame, image.scale(pixels, frame.pictureWidth, frame.pictureHeight, PLAIN), framing.grey)
end

---@param frame pose.Frame
---@param mask torch.Tensor H x W bytes
---@return torch.Tensor
function framing.mask(frame, mask)
  local across, down = mask:size(2) / frame.pictureWidth, mask:size(1) / frame.pictureHeight
  local matrix = { { across, 0, (across - 1) / 2 }, { 0, down, (down - 1) / 2 } }
  return image.affine(mask, matrix, { mode = "nearest", width = frame.width, height = frame.height })
end

---@param frame pose.Frame
---@param joints torch.Tensor? people x joints x 3
---@param width integer the picture's
---@param height integer
---@return torch.Tensor?
function framing.joints(frame, joints, width, height)
  if not joints or joints:nElement() == 0 then return nil end
  return joints:double() * torch.tensor({ frame.pictureWidth / width, frame.pictureHeight / height, 1 }, "double")
end

---@param cfg pose.MapSettings
---@param pixels torch.Tensor RGB bytes
---@return torch.Tensor # floats, in the network's channel order and range
function framing.input(cfg, pixels)
  if cfg.bgr then pixels = image.vflip(pixels:contiguous():view(3, -1)):view(pixels:size()) end
  return image.normalize(pixels, cfg.mean, cfg.std)
end

return framing
