-- What the targets for image files share.
local image = require "image"
local pixels = require "tests.support.pixels"
local sys = require "sys"

local images = {}

local MAX_PIXELS = 1 << 18 -- a few bytes can be a sound and huge image, which is slow and shows nothing more

-- The recorded files whose names match one of the patterns.
function images.recorded(...)
  local files = {}
  for _, case in ipairs(pixels.answers.files) do
    for _, pattern in ipairs { ... } do
      if case.name:find(pattern) then files[#files + 1] = pixels.unhex(case.file) end
    end
  end
  return files
end

-- Checks that the size, the whole image and a part of it agree.
function images.read(path)
  local width, height = image.size(path)
  if width * height > MAX_PIXELS then return "large" end
  local whole, file = image.load(path, nil, "byte"), sys.read(path)
  local choice = sys.crc32(file)
  assert(whole:size(3) == width and whole:size(2) == height, "image.size differs from image.load")
  local left, top, depth = choice % width, (choice >> 8) % height, (choice >> 16) % 5
  local right, bottom = left + 1 + (choice >> 20) % (width - left), top + 1 + (choice >> 24) % (height - top)
  local function crop() return left, top, right, bottom end
  local part = image.load(path, depth > 0 and depth or nil, "byte", { crop = crop })
  assert(part:size(1) ~= whole:size(1) or part:equal(image.crop(whole, crop())), "a part differs from the whole")
  return ("%q %d %d %d"):format(file:sub(1, 2), whole:size(1), math.log(width, 8) // 1, math.log(height, 8) // 1)
end

return images
