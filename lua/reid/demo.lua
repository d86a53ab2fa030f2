-- A small generated dataset in Market-1501's format. An identity is a figure's clothes. The camera, the pose and the
-- background vary more than those do, so a network has to learn what to ignore.
local image = require "image"
local sys = require "sys"
local torch = require "torch"

local demo = {}

local HEIGHT, WIDTH, CAMERAS, NOISE = 128, 64, 6, 16
local MAX_IDENTITIES = 750 -- twice this many must fit in Market-1501's ids
local WARDROBE, LIGHTING, SHOT = 1, 2, 3 -- random streams

local function colour(random) return { random:uniform(0, 255), random:uniform(0, 255), random:uniform(0, 255) } end

local function outfit(id)
  local random = torch.Generator(WARDROBE, id)
  local patterns = { "plain", "hoops", "stripes", "badge" }
  return { shirt = colour(random), trim = colour(random), trousers = colour(random), pattern = patterns[id % 4 + 1] }
end

-- Paints the part of a rectangle that lies on the canvas. Positions count from 0.
local function paint(canvas, rgb, top, left, height, width)
  local y0, y1 = math.max(0, math.floor(top)), math.min(HEIGHT, math.floor(top + height))
  local x0, x1 = math.max(0, math.floor(left)), math.min(WIDTH, math.floor(left + width))
  if y1 <= y0 or x1 <= x0 then return end
  local area = canvas:narrow(2, y0 + 1, y1 - y0):narrow(3, x0 + 1, x1 - x0)
  for channel = 1, 3 do area:select(1, channel):fill(rgb[channel]) end
end

local function draw_background(canvas, random)
  paint(canvas, colour(random), 0, 0, HEIGHT, WIDTH)
  for _ = 1, 4 do
    local top, left = random:uniform(-20, HEIGHT), random:uniform(-20, WIDTH)
    paint(canvas, colour(random), top, left, random:uniform(20, 70), random:uniform(10, 40))
  end
end

local function draw_figure(canvas, random, clothes)
  local scale, stride = random:uniform(0.9, 1.05), random:uniform(0, 4)
  local crown, middle = random:uniform(0, 8), WIDTH / 2 + random:uniform(-4, 4)
  local function part(rgb, top, left, height, width)
    paint(canvas, rgb, crown + scale * top, middle + scale * left, scale * height, scale * width)
  end

  part({ 200, 160, 130 }, 0, -7, 18, 14)
  part({ 50, 35, 25 }, 0, -7, 6, 14)
  part(clothes.trousers, 64, -16, 16, 32)
  part(clothes.trousers, 80, -16 - stride, 40, 15)
  part(clothes.trousers, 80, 1 + stride, 40, 15)
  part(clothes.shirt, 18, -16, 46, 32)
  part(clothes.shirt, 20, -22, random:uniform(30, 44), 6)
  part(clothes.shirt, 20, 16, random:uniform(30, 44), 6)
  if clothes.pattern == "hoops" then
    for top = 24, 56, 14 do part(clothes.trim, top, -16, 6, 32) end
  elseif clothes.pattern == "stripes" then
    for left = -13, 9, 11 do part(clothes.trim, 18, left, 46, 5) end
  elseif clothes.pattern == "badge" then
    part(clothes.trim, 30, -9, 20, 18)
  end
end

-- Each camera has its own colour cast, and each shot its own exposure and noise.
local function photograph(canvas, random, camera)
  local cast, exposure = torch.Generator(LIGHTING, camera), random:uniform(0.85, 1.1)
  for channel = 1, 3 do canvas:select(1, channel):mul(exposure * cast:uniform(0.85, 1.1)) end
  local callers = torch.getRNGState()
  torch.manualSeed(random:random(1, 1 << 30))
  local noise = torch.rand(1, HEIGHT, WIDTH):add(-0.5):mul(2 * NOISE)
  torch.setRNGState(callers)
  return canvas:add(noise):clamp(0, 255):byte()
end

local function check_count(name, value, least, most)
  if math.type(value) ~= "integer" or value < least or value > most then
    error(("%s must be a whole number from %d to %d, not %s"):format(name, least, most, value), 3)
  end
end

---Writes `identities` figures to train on and as many others to score, with `images` pictures of each. The same options
---give the same files.
---@param dir string
---@param options {identities: integer?, images: integer?}?
function demo.write(dir, options)
  local identities, images = options and options.identities or 64, options and options.images or 8
  check_count("identities", identities, 1, MAX_IDENTITIES)
  check_count("images", images, 2, 1000)

  local canvas, queries = torch.Tensor(3, HEIGHT, WIDTH), math.max(1, images // 4)
  for id = 1, 2 * identities do
    local clothes = outfit(id)
    for shot = 1, images do
      local split = id <= identities and "bounding_box_train" or shot <= queries and "query" or "bounding_box_test"
      local random, camera = torch.Generator(SHOT, id, shot), (id + shot) % CAMERAS + 1
      draw_background(canvas, random)
      draw_figure(canvas, random, clothes)
      sys.makeFolder(dir .. "/" .. split)
      local path = ("%s/%s/%04d_c%ds1_%06d_00.jpg"):format(dir, split, id, camera, shot)
      image.save(path, photograph(canvas, random, camera))
    end
  end
end

return demo
