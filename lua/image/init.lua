-- Images: files, resizing, augmentations and drawing. An image is a CxHxW or HxW tensor; only drawing changes one.
local content = require "image.content"
local core = require "image.core"
local mistake = require "nnlua.mistake"
local torch = require "torch"
local with_defaults = require "torch.options"

---@class image
---@field maxPixels integer # The most pixels that an image may have.
local image = {
  hflip = core.hflip, vflip = core.vflip, normalize = core.normalize, shiftHSV = core.shiftHSV, dilate = core.dilate,
  maxPixels = core.maxPixels,
}

---What the names of image files end in, in any letter case.
image.endings = { "jpg", "jpeg", "png", "ppm", "bmp", "pgm", "tif", "tiff", "webp" }

local IS_ENDING = {}
for _, ending in ipairs(image.endings) do IS_ENDING[ending] = true end

local SAVED_FORMATS = { jpg = "jpeg", jpeg = "jpeg", png = "png" }

-- The options' defaults.
local DECODING = { exif = true, crop = false }
local SAVING = { quality = 75 } -- Torch7's and Pillow's
local SCALING = { mode = "bilinear", antialias = true }
local WARPING = { mode = "bilinear", fill = 0, width = false, height = false }
local ROTATING = { mode = "nearest", fill = 0, width = false, height = false }
local LINE, DISC = { color = 255, width = 1 }, { color = 255 }

local FROM_BYTES = {
  byte = function(bytes) return bytes end,
  float = core.normalize,
  double = function(bytes) return bytes:double():div(255) end,
}

local function ending_of(name) return name:lower():match("%.(%a+)$") end

-- The checks below are called by public functions, and blame their caller.
local function expect(ok, format, ...)
  if not ok then error(format:format(...), 3) end
end

local function check_decoding(owner, depth, dtype, options)
  if depth ~= nil and depth ~= 1 and depth ~= 2 and depth ~= 3 and depth ~= 4 then
    error("the depth must be 1, 2, 3 or 4, not " .. tostring(depth), 3)
  end
  local convert = FROM_BYTES[dtype or "float"]
  if not convert then error("the type must be byte, float or double, not " .. tostring(dtype), 3) end
  options = with_defaults(owner, options, DECODING)
  local crop = options.crop or nil
  if crop ~= nil and type(crop) ~= "function" then error("crop must be a function, not a " .. type(crop), 3) end
  return convert, options.exif, crop
end

local function check_image(x)
  if not torch.isTensor(x) or x:dim() < 2 or x:dim() > 3 then error("expected a CxHxW or HxW tensor", 3) end
  return x:size(x:dim()), x:size(x:dim() - 1)
end

local function undecodable(path, damage) return mistake.raise("cannot decode image '%s': %s", path, damage) end

-- A failure leaves any earlier file as it was. Unlike sys.replace it waits for no disk, as images come in thousands.
local function replace_file(path, bytes)
  local partial = path .. ".partial"
  local file, failure = io.open(partial, "wb")
  if not file then return nil, content.reason(tostring(failure), partial) end
  local written, write_failure = file:write(bytes)
  local ok, last_failure = file:close()
  if written and ok then ok, last_failure = os.rename(partial, path) end
  if written and ok then return true end
  os.remove(partial)
  return nil, content.reason(tostring(write_failure or last_failure), partial)
end

local function to_bytes(x)
  if x:dtype() == "half" or x:dtype() == "bfloat16" then x = x:float() end
  if x:dtype() ~= "float" and x:dtype() ~= "double" then return x end
  return (x * 255):add(0.5):clamp(0, 255):byte()
end

---Whether a file's name ends in one of `image.endings`, in any letter case.
---@param name string
---@return boolean
function image.isImageName(name) return IS_ENDING[ending_of(name)] == true end

---Undoes `image.normalize`, to look at a network's input.
---@param x torch.Tensor CxHxW
---@param mean number|number[] one for each channel, or one for all
---@param std number|number[]
---@return torch.Tensor # floats, which `image.save` takes to run from 0 to 1
function image.denormalize(x, mean, std)
  check_image(x)
  local function by_channel(value) return type(value) == "table" and torch.Tensor(value):view(-1, 1, 1) or value end
  return torch.cmul(x:float(), by_channel(std)):add(by_channel(mean))
end

---@alias image.Crop fun(width: integer, height: integer): integer, integer, integer, integer

---@class image.Decoding
---@field exif boolean? false ignores the EXIF orientation
---@field crop image.Crop? chooses x1, y1, x2, y2 as `image.crop` takes them; a JPEG is then decoded only in part

---Reads a file in the format that its content shows. An unreadable or damaged file is a mistake that names it.
---@param path string
---@param depth integer? 1 grey, 2 grey and alpha, 3 RGB, 4 RGB and alpha; the file's own by default
---@param dtype "byte"|"float"|"double"|nil float by default; floats run from 0 to 1
---@param options image.Decoding?
---@return torch.Tensor
function image.load(path, depth, dtype, options)
  expect(type(path) == "string", "expected a path, got %s", type(path))
  local convert, upright, crop = check_decoding("image.load", depth, dtype, options)
  local bytes, damage = core.decode(content.of(path), depth, upright, crop)
  return convert(bytes or undecodable(path, damage))
end

---The width and height that `image.load` would give, without decoding the pixels.
---@param path string
---@param options {exif: boolean?}?
---@return integer width, integer height
function image.size(path, options)
  expect(type(path) == "string", "expected a path, got %s", type(path))
  local upright = with_defaults("image.size", options, DECODING).exif
  local width, height = core.size(content.jpegStart(path), upright)
  if not width then width, height = core.size(content.of(path), upright) end
  return width or undecodable(path, height), height --[[@as integer]]
end

---As `image.load`, from a file's content.
---@param file string|torch.Tensor a string or a byte tensor
---@param depth integer?
---@param dtype "byte"|"float"|"double"|nil
---@param options image.Decoding?
---@return torch.Tensor
function image.decompress(file, depth, dtype, options)
  local convert, upright, crop = check_decoding("image.decompress", depth, dtype, options)
  local bytes, damage = core.decode(file, depth, upright, crop)
  if not bytes then mistake.raise("cannot decode image: %s", damage) end
  return convert(bytes)
end

---Writes a file in the format that its name ends in. Floats are rounded and clamped from the range 0 to 1.
---@param path string
---@param x torch.Tensor
---@param options {quality: integer?}? JPEG's quality, from 1 to 100; 75 by default
function image.save(path, x, options)
  expect(type(path) == "string", "expected a path, got %s", type(path))
  check_image(x)
  local format = SAVED_FORMATS[ending_of(path)]
  if not format then mistake.raise("cannot save image '%s': its name must end in .jpg, .jpeg or .png", path) end
  local file, failure = core.encode(to_bytes(x), format, with_defaults("image.save", options, SAVING).quality)
  failure = failure or select(2, replace_file(path, file))
  if failure then mistake.raise("cannot save image '%s': %s", path, failure) end
end

-- Torch7's ways of giving a size with one argument.
local function parse_size(size, width, height)
  local text = tostring(size)
  local exact_width, exact_height = text:match("^(%d+)x(%d+)$")
  if exact_width then return tonumber(exact_width), tonumber(exact_height) end
  local mark, number = text:match("^([%^*]?)([%d.]+)$")
  local over, under = tonumber(number), 1
  if not over then error("expected a width and a height, or a size such as 256, '^256', '*0.5' or '64x128'", 3) end
  if mark ~= "*" then under = mark == "^" and math.min(width, height) or math.max(width, height) end
  return math.max(1, width * over // under), math.max(1, height * over // under)
end

---@class image.Sampling
---@field mode "bilinear"|"nearest"|"simple"|"bicubic"|nil "simple" is Torch7's nearest; a bicubic warp takes bytes
---@field antialias boolean? for `scale`: false reads only the nearest two pixels on each axis, as OpenCV does
---@field fill number|number[]|"edge"|nil for warps: what lies outside the image; 0 by default
---@field width integer? for warps: the result's size, by default the image's
---@field height integer?

local FILTERS = { bilinear = "bilinear", nearest = "nearest", simple = "nearest", bicubic = "bicubic" }

-- Torch7 gives a mode alone.
local function check_sampling(owner, options, defaults)
  options = with_defaults(owner, type(options) == "table" and options or { mode = options }, defaults)
  local filter = FILTERS[options.mode]
  if not filter then
    error(("the mode must be 'bicubic', 'bilinear' or 'nearest', not '%s'"):format(options.mode), 3)
  end
  if filter == "bicubic" and options.antialias == false then error("bicubic scaling always antialiases", 3) end
  return filter, options
end

---Resizes with Pillow's bilinear or bicubic filter, which antialiases when shrinking. In place of a width and a height,
---one size keeps the proportions: 256 for the longer side, "^256" for the shorter, or the factor "*0.5".
---"64x128" is WxH.
---@param x torch.Tensor byte, float or double
---@param width number a fraction is dropped, as in Torch7
---@param height number
---@param options image.Sampling|string|nil or a mode
---@return torch.Tensor
---@overload fun(x: torch.Tensor, size: integer|string, options: image.Sampling|string|nil): torch.Tensor
function image.scale(x, width, height, options)
  local old_width, old_height = check_image(x)
  if type(height) ~= "number" then
    options = height --[[@as string?]]
    width, height = parse_size(width, old_width, old_height)
  end
  if type(width) ~= "number" then torch.fail("the width must be a number, not a %s", torch.type(width)) end
  local filter, given = check_sampling("image.scale", options, SCALING)
  return core.scale(x, width // 1, height // 1, filter == "bilinear" and given.antialias and "antialiased" or filter)
end

local function is_finite(number) return type(number) == "number" and math.abs(number) < math.huge end

local function is_matrix_row(row)
  return type(row) == "table" and #row == 3 and is_finite(row[1]) and is_finite(row[2]) and is_finite(row[3])
end

local function warp(x, width, height, filter, fill, ...)
  if fill ~= "edge" and type(fill) ~= "number" and type(fill) ~= "table" then
    torch.fail("the fill must be a number, one for each channel or 'edge', not '%s'", fill)
  end
  return core.warp(x, width, height, filter, fill ~= "edge" and fill or nil, ...)
end

---An affine warp. With the matrix `{{a, b, c}, {d, e, f}}`, the result's pixel (x, y) shows the image at
---(ax + by + c, dx + ey + f). Pixel centres are whole numbers, from 0. Bilinear by default; it never antialiases.
---@param x torch.Tensor byte, float or double
---@param matrix number[][]|torch.Tensor
---@param options image.Sampling|string|nil or a mode
---@return torch.Tensor
function image.affine(x, matrix, options)
  local width, height = check_image(x)
  local filter, given = check_sampling("image.affine", options, WARPING)
  local rows = torch.isTensor(matrix) and (matrix --[[@as torch.Tensor]]):totable() or matrix
  expect(type(rows) == "table" and #rows == 2 and is_matrix_row(rows[1]) and is_matrix_row(rows[2]),
    "expected a matrix of two rows of three finite numbers")
  return warp(x, given.width or width, given.height or height, filter, given.fill,
    rows[1][1], rows[1][2], rows[1][3], table.unpack(rows[2]))
end

-- Exact at quarter turns, which then move pixels without mixing them.
local function cos_and_sin(angle)
  local cos, sin = math.cos(angle), math.sin(angle)
  if math.abs(cos * sin) > 1e-12 then return cos, sin end
  return math.floor(cos + 0.5), math.floor(sin + 0.5)
end

---Turns anticlockwise about the centre, which stays the centre of the result. Nearest by default, as in Torch7.
---@param x torch.Tensor byte, float or double
---@param angle number in radians
---@param options image.Sampling|string|nil or a mode
---@return torch.Tensor
function image.rotate(x, angle, options)
  local old_width, old_height = check_image(x)
  expect(is_finite(angle), "expected an angle in radians, got %s", angle)
  local filter, given = check_sampling("image.rotate", options, ROTATING)
  local width, height = given.width or old_width, given.height or old_height
  local cos, sin = cos_and_sin(angle)
  local centre_x, centre_y = (width - 1) / 2, (height - 1) / 2
  return warp(x, width, height, filter, given.fill,
    cos, -sin, (old_width - 1) / 2 - cos * centre_x + sin * centre_y,
    sin, cos, (old_height - 1) / 2 - sin * centre_x - cos * centre_y)
end

local ANCHORS = { c = { 0.5, 0.5 }, tl = { 0, 0 }, tr = { 1, 0 }, bl = { 0, 1 }, br = { 1, 1 } }

---The pixels from (x1, y1) up to but excluding (x2, y2), counted from 0 as in Torch7.
---@param x torch.Tensor
---@param x1 integer
---@param y1 integer
---@param x2 integer
---@param y2 integer
---@return torch.Tensor
---@overload fun(x: torch.Tensor, place: "c"|"tl"|"tr"|"bl"|"br", width: integer, height: integer): torch.Tensor
function image.crop(x, x1, y1, x2, y2)
  local width, height = check_image(x)
  local anchor = ANCHORS[x1]
  if anchor and type(y1) == "number" and type(x2) == "number" then
    local crop_width, crop_height = y1, x2
    x1, y1 = math.floor((width - crop_width) * anchor[1]), math.floor((height - crop_height) * anchor[2])
    x2, y2 = x1 + crop_width, y1 + crop_height
  end
  expect(type(x1) == "number" and type(y1) == "number" and type(x2) == "number" and type(y2) == "number",
    "expected x1, y1, x2, y2, or a place (c, tl, tr, bl, br), a width and a height")
  expect(0 <= x1 and x1 < x2 and x2 <= width and 0 <= y1 and y1 < y2 and y2 <= height,
    "cannot crop (%s, %s) to (%s, %s) from an image %d wide and %d high", x1, y1, x2, y2, width, height)
  return core.reframe(x, x1, y1, x2 - x1, y2 - y1)
end

---Adds black borders. As in torchvision, `top` defaults to `left`, and each further side to its opposite.
---@param x torch.Tensor
---@param left integer
---@param top integer?
---@param right integer?
---@param bottom integer?
---@return torch.Tensor
function image.pad(x, left, top, right, bottom)
  local width, height = check_image(x)
  expect(type(left) == "number", "expected the padding in pixels, got %s", type(left))
  top = top or left
  right, bottom = right or left, bottom or top
  expect(math.min(left, top, right, bottom) >= 0, "padding cannot be negative")
  return core.reframe(x, -left, -top, left + width + right, top + height + bottom)
end

---Draws a line with round ends on an image of bytes, in place.
---@param x torch.Tensor
---@param x1 number
---@param y1 number
---@param x2 number
---@param y2 number
---@param options {color: number|number[]|nil, width: number?}? white and 1 by default
---@return torch.Tensor x
function image.drawLine(x, x1, y1, x2, y2, options)
  local given = with_defaults("image.drawLine", options, LINE)
  expect(is_finite(given.width), "expected a width in pixels, got %s", given.width)
  return core.draw(x, x1, y1, x2, y2, given.width / 2, given.color)
end

---Draws a filled circle on an image of bytes, in place.
---@param x torch.Tensor
---@param centre_x number
---@param centre_y number
---@param radius number
---@param options {color: number|number[]|nil}? white by default
---@return torch.Tensor x
function image.drawDisc(x, centre_x, centre_y, radius, options)
  local color = with_defaults("image.drawDisc", options, DISC).color
  return core.draw(x, centre_x, centre_y, centre_x, centre_y, radius, color)
end

---@class image.Display
---@field width integer? in columns; by default the picture's own, or what fits the terminal
---@field zoom number? enlarges it, as far as it fits
---@field min number? the value to show as black; by default 0, or the least if any is outside 0 to 1
---@field max number? the value to show as white
---@field nrow integer? pictures in a row
---@field padding integer? pixels between pictures; 1
---@field legend string? a line to print below

---Shows a picture in the terminal, in colour or else in shades of ASCII. Several pictures, or channels other than 1 or
---3, are laid out in a grid. Torch7's `image.display { image = x, legend = "text" }` works too.
---@param x torch.Tensor|string|table HxW, CxHxW or NxCxHxW; a file; or a list of those
---@param options image.Display?
function image.display(x, options) require "image.display"(x, options) end

require "torch.lazy" (image, { ["image.torch7"] = "gaussian1D gaussian rgb2yuv rgb2y" })

return image
