local image = require "image"
local lfs = require "lfs"
local mistake = require "nnlua.mistake"
local pixels = require "tests.support.pixels"
local scratch = require "tests.support.scratch"
local torch = require "torch"

local folder = scratch.folder()

local function mistake_of(...)
  local ok, failure = pcall(...)
  assert.is_false(ok)
  assert.is_true(mistake.is(failure), tostring(failure))
  assert.is_nil(tostring(failure):find "\n")
  return tostring(failure)
end

local function decode(file, depth, options) return image.decompress(file, depth, "byte", options) end

describe("decoding", function()
  for _, case in ipairs(pixels.answers.files) do
    it("gives Pillow's pixels at every depth for a " .. case.name, function()
      for depth, expected in ipairs(case.depths) do
        assert.equal(expected, pixels.digest(decode(pixels.file(case.name), depth)))
      end
    end)
  end

  it("keeps the file's channels by default", function()
    local depths = { ["grey JPEG"] = 1, ["LA PNG"] = 2, ["CMYK JPEG"] = 3, ["palette PNG"] = 4 }
    for name, depth in pairs(depths) do assert.equal(depth, decode(pixels.file(name)):size(1)) end
  end)

  it("ignores the orientation on request, or if the EXIF data is malformed", function()
    local upright, turned = decode(pixels.file "JPEG of orientation 1"), pixels.file "JPEG of orientation 6"
    assert.is_true(upright:equal(decode(turned, nil, { exif = false })))
    local directory = select(2, turned:find("Exif\0\0", 1, true)) + 4
    assert.is_true(upright:equal(decode(turned:sub(1, directory) .. "\255\255\255\255" .. turned:sub(directory + 5))))
  end)

  it("goes by content, not by name, and gives floats from 0 to 1", function()
    local path, bytes = scratch.write(folder .. "/really-png.JPEG", pixels.file "RGB PNG"), pixels.pattern(3, 7, 9)
    assert.is_true(image.load(path, 3, "byte"):equal(bytes))
    assert.equal(pixels.digest(bytes:float():div(255)), pixels.digest(image.load(path)))
    assert.equal(bytes[2][3][4] / 255, image.load(path, 3, "double")[2][3][4])
  end)

  it("reads a byte tensor", function()
    local file = torch.ByteTensor { pixels.file("RGB PNG"):byte(1, -1) }
    assert.is_true(decode(file):equal(pixels.pattern(3, 7, 9)))
    assert.error_matches(function() decode(file:float()) end, "string or byte tensor")
  end)

  it("refuses a file cut short anywhere", function()
    for _, name in ipairs { "JPEG", "progressive JPEG", "palette PNG" } do
      local file = pixels.file(name)
      for length = 8, #file - 1 do assert.matches("truncated", mistake_of(decode, file:sub(1, length))) end
    end
  end)

  it("refuses damaged pixels, but not padding in the header", function()
    local jpeg, png = pixels.file "JPEG", pixels.file "RGB PNG"
    assert.matches("Corrupt JPEG data", mistake_of(decode, jpeg:sub(1, -40) .. "\255\217"))
    assert.matches("CRC error", mistake_of(decode, png:sub(1, -14) .. "?" .. png:sub(-12)))
    assert.is_true(decode(jpeg):equal(decode((jpeg:gsub("\255\219", "pad%0", 1)))))
  end)

  it("gives an image or a mistake whichever byte is changed", function()
    for _, name in ipairs { "progressive JPEG", "CMYK JPEG", "JPEG of orientation 6", "PNG of orientation 8" } do
      local file = pixels.file(name)
      for i = 1, #file do
        local ok, result = pcall(decode, file:sub(1, i - 1) .. string.char(file:byte(i) ~ 0x13) .. file:sub(i + 1), 3)
        assert.is_true(ok and torch.isTensor(result) or mistake.is(result))
      end
    end
  end)

  it("refuses too many pixels before allocating them", function()
    local jpeg = pixels.file "JPEG"
    local size = jpeg:find("\255\192", 1, true) + 4
    local huge = jpeg:sub(1, size) .. string.pack(">I2I2", 60000, 50000) .. jpeg:sub(size + 5)
    assert.matches("50000x60000 is over the limit of " .. image.maxPixels, mistake_of(decode, huge))
  end)

  it("names the file in each error", function()
    local cases = {
      [folder .. "/missing.jpg"] = "No such file",
      [scratch.mkdir(folder .. "/folder.jpg")] = "Is a directory",
      [scratch.write(folder .. "/empty.jpg", "")] = "the file is empty",
      [scratch.write(folder .. "/100%s.jpg", "<html>")] = "it is not a JPEG, PNG, BMP, Netpbm, TIFF or WebP file",
      ["/dev/zero"] = "it is not a JPEG, PNG, BMP, Netpbm, TIFF or WebP file",
      [scratch.write(folder .. "/short.jpg", pixels.file("JPEG"):sub(1, -20))] = "the file is truncated",
    }
    for path, cause in pairs(cases) do
      assert.matches(("'%s': %s"):format(path, cause), mistake_of(image.load, path), 1, true)
    end
  end)

  it("checks its arguments", function()
    assert.error_matches(function() image.load("a.jpg", 5) end, "depth must be 1, 2, 3 or 4, not 5")
    assert.error_matches(function() image.load("a.jpg", 3, "long") end, "byte, float or double, not long")
  end)
end)

describe("image.save", function()
  it("writes PNG without loss, at any depth and strides", function()
    for depth = 1, 4 do
      local x = pixels.pattern(depth, 9, 8):narrow(3, 2, 5)
      image.save(folder .. "/x.PNG", x)
      assert.is_true(image.load(folder .. "/x.PNG", nil, "byte"):equal(x))
    end
  end)

  it("writes the JPEG that Pillow does", function()
    image.save(folder .. "/x.jpg", pixels.pattern(3, 19, 21))
    assert.is_true(image.load(folder .. "/x.jpg", 3, "byte"):equal(decode(pixels.file "JPEG")))
  end)

  it("has room for noise at the best quality", function()
    torch.manualSeed(1)
    local noise = torch.rand(1, 96, 96):mul(2):byte():mul(255)
    image.save(folder .. "/noise.jpeg", noise, { quality = 100 })
    assert.is_true((image.load(folder .. "/noise.jpeg") - image.normalize(noise)):abs():max() < 0.01)
  end)

  it("rounds and clamps floats", function()
    image.save(folder .. "/x.png", torch.Tensor { { -1, 0.499, 0.501, 7 } })
    assert.same({ { { 0, 127, 128, 255 } } }, image.load(folder .. "/x.png", 1, "byte"):totable())
  end)

  it("leaves the earlier file when it fails", function()
    local path = scratch.write(folder .. "/kept.jpg", "earlier")
    assert.matches("kept.jpg': JPEG holds 1 or 3 channels", mistake_of(image.save, path, pixels.pattern(4, 2, 2)))
    assert.equal("earlier", scratch.read(path))
  end)

  it("names a path that it cannot write, and leaves nothing there", function()
    local x, taken = pixels.pattern(3, 2, 2), scratch.mkdir(folder .. "/taken.png")
    assert.matches("x.gif': its name must end in", mistake_of(image.save, folder .. "/x.gif", x))
    assert.matches("no/x.png': No such file", mistake_of(image.save, folder .. "/no/x.png", x))
    assert.matches("taken.png': Is a directory", mistake_of(image.save, taken, x))
    assert.is_nil(lfs.attributes(taken .. ".partial"))
  end)
end)

it("knows image names", function()
  for _, name in ipairs { "a.jpg", "b.c.JPEG", "d.Png" } do assert.is_true(image.isImageName(name)) end
  for _, name in ipairs { "jpg", "Thumbs.db", "a.jpg.txt" } do assert.is_false(image.isImageName(name)) end
end)
