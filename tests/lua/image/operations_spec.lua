local image = require "image"
local pixels = require "tests.support.pixels"
local torch = require "torch"

-- Bytes may be off by `byte_error`, through rounding.
local function assert_resamples(expected, bytes, operation, byte_error)
  local values = {}
  for number in expected:gmatch "%S+" do values[#values + 1] = tonumber(number) end
  for dtype, limit in pairs { byte = byte_error, float = 1e-4, double = 1e-4 } do
    local result = operation(bytes[dtype](bytes))
    assert.equal(dtype, result:dtype())
    assert.is_true((result:double():view(-1) - torch.DoubleTensor(values)):abs():max() <= limit, dtype)
  end
end

describe("image.scale", function()
  for _, case in ipairs(pixels.answers.interpolated) do
    local height, width, new_height, new_width = table.unpack(case.sizes)
    it(("is PyTorch's without antialiasing from %dx%d"):format(height, width), function()
      for mode, byte_error in pairs { bilinear = 1, nearest = 0 } do
        local function scale(x) return image.scale(x, new_width, new_height, { mode = mode, antialias = false }) end
        assert_resamples(case[mode], pixels.pattern(1, height, width), scale, byte_error)
      end
    end)
  end

  for _, case in ipairs(pixels.answers.scaled) do
    local height, width, new_height, new_width = table.unpack(case.sizes)
    it(("has Pillow's bits from %dx%d to %dx%d"):format(height, width, new_height, new_width), function()
      local bytes = pixels.pattern(3, height, width)
      local scaled, floats = image.scale(bytes, new_width, new_height), image.normalize(bytes)
      assert.equal(case.byte, pixels.digest(scaled))
      assert.is_true(image.scale(bytes[2], new_width, new_height):equal(scaled[2]))
      assert.equal(case.float, pixels.digest(image.scale(floats, new_width, new_height)))
      assert.equal(case.bicubic_byte, pixels.digest(image.scale(bytes, new_width, new_height, "bicubic")))
      assert.equal(case.bicubic_float, pixels.digest(image.scale(floats, new_width, new_height, "bicubic")))
      local doubles = image.scale(floats:double(), new_width, new_height)
      assert.is_true((doubles:float() - image.scale(floats, new_width, new_height)):abs():max() < 1e-6)
    end)
  end

  it("takes Torch7's sizes", function()
    local x = pixels.pattern(1, 30, 40)
    local sizes = { [20] = { 1, 15, 20 }, ["^20"] = { 1, 20, 26 }, ["*0.5"] = { 1, 15, 20 }, ["7x9"] = { 1, 9, 7 } }
    for size, expected in pairs(sizes) do assert.same(expected, image.scale(x, size, "bilinear"):size()) end
    assert.same({ 1, 7, 10 }, image.scale(x, 10, 30 / 40 * 10, "simple"):size())
  end)

  it("refuses what it cannot do", function()
    local x = pixels.pattern(3, 4, 4)
    assert.error_matches(function() image.scale(x, 0, 4) end, "0x4 pixels is empty or over the limit")
    assert.error_matches(function() image.scale(x, 1 << 40, 1 << 40) end, "over the limit")
    assert.error_matches(function() image.scale(x, 2, 2, "lanczos") end, "'nearest', not 'lanczos'")
    assert.error_matches(function() image.scale(x, 2, 2, { mode = "bicubic", antialias = false }) end, "always anti")
    assert.error_matches(function() image.scale(x, 2, 2, { antialiased = false }) end, "no option 'antialiased'")
    assert.error_matches(function() image.scale(x, nil, 2) end, "the width must be a number, not a nil")
    assert.error_matches(function() image.scale(x, "big") end, "expected a width and a height")
    assert.error_matches(function() image.scale(x:long(), 2, 2) end, "byte, float or double")
    assert.error_matches(function() image.scale(torch.zeros(4), 2, 2) end, "CxHxW or HxW")
    assert.error_matches(function() image.hflip(torch.zeros(3, 0, 2)) end, "got size 3x0x2")
  end)
end)

describe("warps", function()
  local x = pixels.pattern(3, 7, 9)

  it("sample as PyTorch's grid_sample", function()
    for _, case in ipairs(pixels.answers.warped) do
      local options = { mode = case.mode, fill = case.fill, width = 7, height = 4 }
      local function warp(source) return image.affine(source, case.matrix, options) end
      assert_resamples(case.values, pixels.pattern(2, 5, 6), warp, 0.5001)
    end
  end)

  it("turn as Pillow does, and by quarters without mixing pixels", function()
    assert.equal(pixels.answers.rotated, pixels.digest(image.rotate(x, math.rad(25))))
    local turned = image.rotate(x:double(), math.pi / 2, { mode = "bilinear", width = 7, height = 9 })
    assert.is_true(turned:equal(image.vflip(x:double():permute(1, 3, 2))))
  end)

  it("give the fill value far from the image", function()
    local far = image.affine(x, torch.DoubleTensor { { 1e308, -1e308, 1e300 }, { 0, 1, -1e300 } }, { fill = 9 })
    assert.same({ 9, 9 }, { far:min(), far:max() })
  end)

  it("check their arguments", function()
    assert.error_matches(function() image.affine(x, { 1, 0, 0, 0, 1, 0 }) end, "two rows of three")
    assert.error_matches(function() image.rotate(x, 0 / 0) end, "an angle in radians")
    assert.error_matches(function() image.rotate(x, 1, { fill = 256 }) end, "0 to 255")
    assert.error_matches(function() image.rotate(x, 1, { fill = { 1, 2 } }) end, "expected 3 numbers")
    assert.error_matches(function() image.rotate(x, 1, { width = 0 }) end, "empty")
    assert.error_matches(function() image.rotate(x, 1, { fill = "mirror" }) end, "or 'edge', not 'mirror'")
    assert.error_matches(function() image.rotate(x, 1, { antialias = true }) end, "no option 'antialias'")
  end)
end)

describe("flips, crops and pads", function()
  local x = torch.LongTensor { { 1, 2, 3 }, { 4, 5, 6 } }

  it("move the right pixels", function()
    assert.same({ { 3, 2, 1 }, { 6, 5, 4 } }, image.hflip(x):totable())
    assert.same({ torch.range(19, 1, -1):totable() }, image.hflip(torch.range(1, 19):byte():view(1, 19)):totable())
    assert.same({ { 4, 5, 6 }, { 1, 2, 3 } }, image.vflip(x):totable())
    assert.same({ { 5, 6 } }, image.crop(x, 1, 1, 3, 2):totable())
    assert.same({ { 2 }, { 5 } }, image.crop(x, "c", 1, 2):totable())
    assert.same({ { 6 } }, image.crop(x, "br", 1, 1):totable())
    assert.same({ { 0, 1, 2, 3 }, { 0, 4, 5, 6 }, { 0, 0, 0, 0 } }, image.pad(x, 1, 0, 0, 1):totable())
    assert.same({ 6, 7 }, image.pad(x, 2):size())
  end)

  it("stay inside the image", function()
    assert.error_matches(function() image.crop(x, 1, 0, 4, 2) end, "from an image 3 wide and 2 high")
    assert.error_matches(function() image.crop(x, "c", 4, 1) end, "cannot crop")
    assert.error_matches(function() image.pad(x, -1) end, "negative")
    assert.error_matches(function() image.pad(x, 1 << 20) end, "over the limit")
  end)
end)

describe("image.normalize", function()
  it("takes a number for each channel or one for all", function()
    local x = torch.ByteTensor { { { 0, 255 } }, { { 255, 0 } } }
    assert.same({ { { -1, 1 } }, { { 0, -0.25 } } }, image.normalize(x, { 0.5, 1 }, { 0.5, 4 }):totable())
    assert.same({ { { -1, 1 } }, { { 1, -1 } } }, image.normalize(x, 0.5, 0.5):totable())
  end)

  it("checks its arguments", function()
    local x = pixels.pattern(3, 2, 2)
    assert.error_matches(function() image.normalize(x, { 1, 2 }) end, "expected 3 numbers")
    assert.error_matches(function() image.normalize(x, 0, { 1, 0, 1 }) end, "deviation is 0")
    assert.error_matches(function() image.normalize(x, { 1, "a", 1 }) end, "finite numbers")
    assert.error_matches(function() image.normalize(x:float()) end, "channels of bytes")
  end)
end)

it("gives the same result at any strides, in new memory", function()
  local whole = pixels.pattern(3, 9, 8)
  local views = {
    whole:narrow(3, 2, 5):narrow(2, 3, 4),
    whole:narrow(1, 2, 2),
    whole:permute(1, 3, 2),
    whole:narrow(2, 1, 1):expand(3, 6, 8),
    whole:narrow(3, 4, 1),
    whole[2],
    whole:narrow(3, 1, 1):expand(3, 9, 4),
  }
  local operations = {
    image.hflip, image.vflip, image.normalize,
    function(x) return image.scale(x, 5, 4) end,
    function(x) return image.pad(x, 0) end,
    function(x) return image.rotate(x, 1, "bilinear") end,
    function(x) return image.crop(x, 0, 1, 1, 3) end,
  }
  for _, view in ipairs(views) do
    for _, operation in ipairs(operations) do
      assert.equal(pixels.digest(operation(torch.ByteTensor(view:totable()))), pixels.digest(operation(view)))
      operation(view):fill(0)
    end
  end
  assert.is_true(whole:equal(pixels.pattern(3, 9, 8)))
end)
