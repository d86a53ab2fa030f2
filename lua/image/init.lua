-- Images: files, resizing and the usual augmentations. An image is a CxHxW or HxW tensor; every result is a new one.
local core = require "image.core"
local mistake = require "nnlua.mistake"
local torch = require "torch"

local image = { hflip = core.hflip, vflip = core.vflip, normalize = core.normalize, maxPixels = core.maxPixels }

local FORMATS = { jpg = "jpeg", jpeg = "jpeg", png = "png" }
local MAGIC_BYTES = 8 -- enough to tell the formats apart
local QUALITY = 75 -- Torch7's and Pillow's

local FROM_BYTES = {
  byte = function(bytes) return bytes end,
  float = core.normalize,
  double = function(bytes) return bytes:double():div(255) end,
}

local function format_of(name) return FORMATS[name:lower():match("%.(%a+)$")] end

-- The checks below are called by public functions, and blame their caller.
local function expect(ok, format, ...)
  if not ok then error(format:format(...), 3) end
end

local function check_decoding(depth, dtype, options)
  if depth ~= nil and depth ~= 1 and depth ~= 2 and depth ~= 3 and depth ~= 4 then
    error("the depth must be 1, 2, 3 or 4, not " .. tostring(depth), 3)
  end
  local convert = FROM_BYTES[dtype or "float"]
  if not convert then error("the type must be byte, float or double, not " .. tostring(dtype), 3) end
  return convert, not options or options.exif ~= false
end

local function check_image(x)
  if not torch.isTensor(x) or x:dim() < 2 or x:dim() > 3 then error("expected a CxHxW or HxW tensor", 3) end
  return x:size(x:dim()), x:size(x:dim() - 1)
end

-- Lua's messages about a file start with its path.
local function reason(message, path)
  return message:sub(1, #path + 2) == path .. ": " and message:sub(#path + 3) or message
end

local function read_file(path)
  local file <close>, failure = io.open(path, "rb")
  if not file then return nil, failure end
  local start, unreadable = file:read(MAGIC_BYTES)
  if unreadable then return nil, unreadable end
  if not (start and core.recognizes(start)) then return start or "" end -- it could be huge, and is no use
  local rest, broken = file:read "a"
  return rest and start .. rest, broken
end

-- A failure leaves any earlier file as it was. Unlike sys.replace it waits for no disk, as images come in thousands.
local function replace_file(path, content)
  local partial = path .. ".partial"
  local file, failure = io.open(partial, "wb")
  if not file then return nil, reason(failure, partial) end
  local written, write_failure = file:write(content)
  local ok, last_failure = file:close()
  if written and ok then ok, last_failure = os.rename(partial, path) end
  if written and ok then return true end
  os.remove(partial)
  return nil, reason(write_failure or last_failure, partial)
end

local function to_bytes(x)
  if x:dtype() ~= "float" and x:dtype() ~= "double" then return x end
  return (x * 255):add(0.5):clamp(0, 255):byte()
end

---Whether a file's name ends in .jpg, .jpeg or .png, in any letter case.
---@param name string
---@return boolean
function image.isImageName(name) return format_of(name) ~= nil end

---Reads a JPEG or PNG file, whatever its name. An unreadable or damaged file is a mistake that names it.
---@param path string
---@param depth integer? 1 grey, 2 grey and alpha, 3 RGB, 4 RGB and alpha; the file's own by default
---@param dtype "byte"|"float"|"double"|nil float by default; floats run from 0 to 1
---@param options {exif: boolean?}? `exif = false` ignores the EXIF orientation
---@return torch.Tensor
function image.load(path, depth, dtype, options)
  expect(type(path) == "string", "expected a path, got %s", type(path))
  local convert, upright = check_decoding(depth, dtype, options)
  local file, unreadable = read_file(path)
  if not file then mistake.raise("cannot read image '%s': %s", path, reason(unreadable, path)) end
  local bytes, damage = core.decode(file, depth, upright)
  if not bytes then mistake.raise("cannot decode image '%s': %s", path, damage) end
  return convert(bytes)
end

---As `image.load`, from a file's content.
---@param file string|torch.Tensor a string or a byte tensor
---@param depth integer?
---@param dtype "byte"|"float"|"double"|nil
---@param options {exif: boolean?}?
---@return torch.Tensor
function image.decompress(file, depth, dtype, options)
  local convert, upright = check_decoding(depth, dtype, options)
  local bytes, damage = core.decode(file, depth, upright)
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
  local format = format_of(path)
  if not format then mistake.raise("cannot save image '%s': its name must end in .jpg, .jpeg or .png", path) end
  local file, failure = core.encode(to_bytes(x), format, options and options.quality or QUALITY)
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

---Resizes with Pillow's bilinear filter, which antialiases when shrinking. In place of a width and a height, one size
---keeps the proportions: 256 for the longer side, "^256" for the shorter, or the factor "*0.5"; "64x128" is WxH.
---@param x torch.Tensor byte, float or double
---@param width integer
---@param height integer
---@param mode string? only "bilinear"
---@return torch.Tensor
---@overload fun(x: torch.Tensor, size: integer|string, mode: string?): torch.Tensor
function image.scale(x, width, height, mode)
  local old_width, old_height = check_image(x)
  if type(height) ~= "number" then
    mode = height --[[@as string?]]
    width, height = parse_size(width, old_width, old_height)
  end
  expect(mode == nil or mode == "bilinear", "the only filter is 'bilinear', not '%s'", mode)
  return core.scale(x, width, height)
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

return image
