-- A small generated dataset in BSDS500's format: overlapping shapes, whose outlines are the edges. Each shape is
-- striped, so a network has to learn which changes of brightness to ignore.
local benchmark = require "edges.benchmark"
local image = require "image"
local sys = require "sys"
local torch = require "torch"
local truth = require "edges.truth"

local demo = {}

local SHAPES, ANNOTATORS, STRIPES, NOISE = 5, 3, 28, 12
local SPLITS = { "train", "val", "test" }

---@param random torch.Generator
---@param x torch.Tensor each pixel's column
---@param y torch.Tensor and row
---@return torch.Tensor along its distance in a random direction
---@return torch.Tensor across and at right angles to that
local function turned(random, x, y)
  local angle = random:uniform(0, math.pi)
  return x * math.cos(angle) + y * math.sin(angle), y * math.cos(angle) - x * math.sin(angle)
end

---The mask of an ellipse or a rectangle.
local function draw_shape(random, x, y)
  local height, width = x:size(1), x:size(2)
  local u, v = turned(random, x - random:uniform(0, width), y - random:uniform(0, height))
  local reach = math.min(height, width)
  u, v = u:div(reach * random:uniform(0.15, 0.4)), v:div(reach * random:uniform(0.15, 0.4))
  return (random:random(1, 2) == 1 and u ^ 2 + v ^ 2 or u:abs():cmax(v:abs())):lt(1)
end

local function draw_surface(random, x, y)
  local colour = torch.Tensor(3, 1, 1):uniform(random, STRIPES, 255 - STRIPES)
  return colour + turned(random, x, y):mul(random:uniform(0.7, 1.5)):sin():mul(random:uniform(0, STRIPES))
end

---The pixels whose region differs from that of their right or lower neighbour.
---@param regions torch.Tensor
local function outlines(regions)
  local lines = torch.ByteTensor(regions:size(1), regions:size(2))
  for dim = 1, 2 do
    local length = regions:size(dim) - 1
    lines:narrow(dim, 1, length):cmax(regions:narrow(dim, 1, length):ne(regions:narrow(dim, 2, length)))
  end
  return benchmark.thin(lines)
end

---@return torch.Tensor pixels
---@return torch.Tensor boundaries of each annotator; the last overlooks the shape at the back
local function draw_scene(random, height, width)
  local x = torch.range(1, width):view(1, -1):expand(height, width)
  local y = torch.range(1, height):view(-1, 1):expand(height, width)
  local pixels, regions = draw_surface(random, x, y), torch.Tensor(height, width)
  for shape = 1, SHAPES do
    local mask = draw_shape(random, x, y)
    pixels = torch.where(mask, draw_surface(random, x, y), pixels)
    regions:maskedFill(mask, shape)
  end
  local boundaries = {}
  for k = 1, ANNOTATORS do boundaries[k] = outlines(k < ANNOTATORS and regions or torch.cmax(regions, 1)) end
  pixels:add(torch.Tensor(3, height, width):uniform(random, -NOISE, NOISE))
  return pixels:clamp(0, 255):byte(), torch.stack(boundaries, 1)
end

---Writes portrait and landscape scenes. The same options give the same files.
---@param dir string
---@param options {train: integer?, val: integer?, test: integer?, size: integer[]?}? scenes in each split; their sides
function demo.write(dir, options)
  options = options or {}
  local counts = { train = options.train or 40, val = options.val or 8, test = options.test or 8 }
  local size = options.size or { 129, 193 }
  for stream, split in ipairs(SPLITS) do
    local images, truths = ("%s/images/%s"):format(dir, split), ("%s/groundTruth/%s"):format(dir, split)
    sys.makeFolder(images)
    sys.makeFolder(truths)
    for number = 1, counts[split] do
      local upright, name = number % 2, 1000 * stream + number
      local pixels, boundaries = draw_scene(torch.Generator(stream, number), size[1 + upright], size[2 - upright])
      image.save(("%s/%d.jpg"):format(images, name), pixels, { quality = 90 })
      truth.save(("%s/%d.mat"):format(truths, name), boundaries)
    end
  end
end

return demo
