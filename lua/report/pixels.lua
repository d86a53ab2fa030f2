-- Small pictures for a report. Each is 3 x H x W bytes.
local core = require "image.core"
local image = require "image"
local torch = require "torch"

local pixels = {}

local JPEG_QUALITY, GAP = 85, 4
local FRAMES = { right = { 26, 152, 80 }, wrong = { 215, 48, 39 } }

---An image as a picture whose longer side is at most `side`.
---@param x torch.Tensor grey or RGB; bytes, or floats from 0 to 1
---@param side integer
---@return torch.Tensor
function pixels.thumbnail(x, side)
  if x:dim() == 2 then x = x:unsqueeze(1) end
  if x:dtype() ~= "byte" then x = x:float():clone():mul(255):add(0.5):clamp(0, 255):byte() end
  if math.max(x:size(2), x:size(3)) > side then x = image.scale(x, side) end
  return torch.empty("byte", 3, x:size(2), x:size(3)):copy(x:expand(3, x:size(2), x:size(3)))
end

---@param picture torch.Tensor
---@return string
function pixels.jpeg(picture) return assert(core.encode(picture, "jpeg", JPEG_QUALITY)) end

---All the tiles of a gallery as one picture, without their captions.
---@param tiles report.Tile[] whose pictures are thumbnails
---@param columns integer? by default, as many as make it about square
---@return torch.Tensor
function pixels.sheet(tiles, columns)
  local width, height = 0, 0
  for _, tile in ipairs(tiles) do
    local across = GAP
    for _, picture in ipairs(tile) do
      across, height = across + picture:size(3) + GAP, math.max(height, picture:size(2) + 2 * GAP)
    end
    width = math.max(width, across)
  end
  columns = math.min(#tiles, columns or math.ceil(math.sqrt(#tiles * height / width)))
  local sheet = torch.empty("byte", 3, -(-#tiles // columns) * height, columns * width):fill(255)
  for i, tile in ipairs(tiles) do
    local row, column = (i - 1) // columns, (i - 1) % columns
    local cell = sheet:narrow(2, row * height + 1, height):narrow(3, column * width + 1, width)
    for channel, level in ipairs(FRAMES[tile.mark] or {}) do cell[channel]:sub(2, -2, 2, -2):fill(level) end
    local left = GAP + 1
    for _, picture in ipairs(tile) do
      cell:narrow(2, GAP + 1, picture:size(2)):narrow(3, left, picture:size(3)):copy(picture)
      left = left + picture:size(3) + GAP
    end
  end
  return sheet
end

return pixels
