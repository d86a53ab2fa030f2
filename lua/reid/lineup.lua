-- A picture of a query beside its matches, each with its similarity below it.
local image = require "image"
local mistake = require "nnlua.mistake"
local round = require "data.round"
local torch = require "torch"

local WIDTH, HEIGHT, GAP, LABEL = 96, 192, 6, 20
local COLUMNS, MOST = 10, 100
local PAPER, INK, QUERY = 255, 32, { 30, 100, 220 }

-- Each is five rows of three dots.
local DOT = 2
local GLYPHS = {
  ["0"] = "75557", ["1"] = "26227", ["2"] = "71747", ["3"] = "71717", ["4"] = "55711", ["5"] = "74717",
  ["6"] = "74757", ["7"] = "71111", ["8"] = "75757", ["9"] = "75717", ["."] = "00002", ["-"] = "00700",
}

---@param canvas torch.Tensor
---@param left integer from 0
---@param top integer
---@param width integer
---@param height integer
---@return torch.Tensor
local function region(canvas, left, top, width, height)
  return canvas:narrow(2, top + 1, height):narrow(3, left + 1, width)
end

---@param cell torch.Tensor
---@param number number
local function write_below(cell, number)
  local text = ("%.2f"):format(number):sub(1, 5)
  local left, top = (WIDTH - 4 * DOT * #text) // 2, HEIGHT + GAP
  for place = 1, #text do
    for y, dots in (GLYPHS[text:sub(place, place)] or ""):gmatch("()(.)") do
      for x = 0, 2 do
        local is_set = tonumber(dots) & (4 >> x) ~= 0
        if is_set then region(cell, left + DOT * (4 * place - 4 + x), top + DOT * (y - 1), DOT, DOT):fill(INK) end
      end
    end
  end
end

---Keeps the image's proportions. One that has gone since its feature was found leaves its place empty.
---@param cell torch.Tensor
---@param path string
---@param exif boolean
local function paste(cell, path, exif)
  local loaded, pixels = mistake.catch(image.load, path, 3, "byte", { exif = exif })
  if not loaded then return end
  local factor = math.min(WIDTH / pixels:size(3), HEIGHT / pixels:size(2))
  local width, height = math.max(1, round(factor * pixels:size(3))), math.max(1, round(factor * pixels:size(2)))
  region(cell, (WIDTH - width) // 2, (HEIGHT - height) // 2, width, height):copy(image.scale(pixels, width, height))
end

---@param query string
---@param matches reid.Match[] of which the first 100 are shown, ten in a row
---@param exif boolean whether to turn the images upright
---@return torch.Tensor # RGB bytes
return function(query, matches, exif)
  local count, across, down = math.min(#matches, MOST), WIDTH + GAP, HEIGHT + LABEL + GAP
  local rows, columns = math.max(1, math.ceil(count / COLUMNS)), math.min(count, COLUMNS)
  local canvas = torch.ByteTensor(3, GAP + rows * down, (columns + 1) * across + 3 * GAP):fill(PAPER)
  region(canvas, GAP // 2, GAP // 2, WIDTH + GAP, HEIGHT + GAP):copy(torch.ByteTensor(QUERY):view(3, 1, 1)
    :expand(3, HEIGHT + GAP, WIDTH + GAP))
  paste(region(canvas, GAP, GAP, WIDTH, HEIGHT), query, exif)
  for i = 0, count - 1 do
    local cell = region(canvas, 3 * GAP + (i % COLUMNS + 1) * across, GAP + i // COLUMNS * down, WIDTH, HEIGHT + LABEL)
    paste(cell, matches[i + 1].path, exif)
    write_below(cell, matches[i + 1].similarity)
  end
  return canvas
end
