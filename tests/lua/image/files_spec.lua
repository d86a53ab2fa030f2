local forged = require "tests.support.forged"
local image = require "image"
local lfs = require "lfs"
local mistake = require "nnlua.mistake"
local pixels = require "tests.support.pixels"
local program = require "tests.support.program"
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
    local depths = { ["grey JPEG"] = 1, ["LA PNG"] = 2, ["CMYK JPEG"] = 3, ["palette PNG"] = 4, ["L BMP"] = 1,
      ["RGBA BMP"] = 3, ["masked alpha BMP"] = 4, PBM = 1, ["LA TIFF"] = 2, ["CMYK TIFF"] = 3, WebP = 3 }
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
    for _, name in ipairs { "JPEG", "progressive JPEG", "palette PNG", "5-6-5 BMP", "16-bit PPM", "text PGM",
      "RGB TIFF", "animated WebP" } do
      local file = pixels.file(name)
      for length = 12, #file - 1 do assert.matches("truncated", mistake_of(decode, file:sub(1, length))) end
    end
    assert.matches("truncated", mistake_of(decode, pixels.file("RLE8 BMP"):sub(1, -5)))
  end)

  it("refuses by name what it does not read", function()
    for words, file in pairs(pixels.answers.refused) do
      local path = scratch.write(folder .. "/other.jpg", pixels.unhex(file))
      assert.matches(words, mistake_of(image.load, path), 1, true)
    end
    assert.matches("HEIC files", mistake_of(decode, "\0\0\0\24ftypheic\0\0\0\0"))
  end)

  it("scales 16-bit grey Netpbm, and checks its numbers", function()
    assert.same({ { { 0, 128, 255 } } }, decode("P5 3 1 65535\n\0\100\128\128\255\255"):totable())
    assert.matches("sample 8 is over the file's maximum of 7", mistake_of(decode, "P2 1 1 7 8"))
    assert.matches("1 to 65535, not 0", mistake_of(decode, "P5 1 1 0 x"))
    assert.matches("no pixels", mistake_of(decode, "P5 0 1 255 x"))
    assert.matches("over the limit", mistake_of(decode, "P5 4294967296 4294967296 255 x"))
  end)

  it("prints nothing about a damaged TIFF", function()
    local file = forged.tiff({ width = 9, height = 9, photometric = 1, compression = 5 }, "no LZW")
    local path = scratch.write(folder .. "/damaged.tif", file)
    assert.matches("damaged.tif': libtiff reports: ", mistake_of(image.load, path))
    assert.same({ 0, "", "" }, { program.run { "-e", ("pcall(image.load, %q)"):format(path) } })
  end)

  it("refuses damaged pixels, but not padding", function()
    local jpeg, png = pixels.file "JPEG", pixels.file "RGB PNG"
    assert.matches("Corrupt JPEG data", mistake_of(decode, jpeg:sub(1, -40) .. "\255\217"))
    assert.matches("CRC error", mistake_of(decode, png:sub(1, -14) .. "?" .. png:sub(-12)))
    assert.is_true(decode(jpeg):equal(decode((jpeg:gsub("\255\219", "pad%0", 1)))))
    local function ending_in(extra) return jpeg:sub(1, -3) .. extra .. jpeg:sub(-2) end
    assert.is_true(decode(jpeg):equal(decode(ending_in(("x"):rep(12)))))
    assert.is_true(decode(jpeg):equal(decode(ending_in(("\0"):rep(100)))))
    assert.matches("extraneous bytes", mistake_of(decode, ending_in(("x"):rep(100))))
  end)

  it("gives an image or a mistake whichever byte is changed", function()
    for _, name in ipairs { "progressive JPEG", "CMYK JPEG", "JPEG of orientation 6", "PNG of orientation 8",
      "RLE4 BMP", "5-6-5 BMP", "text PPM", "palette TIFF", "WebP of orientation 5" } do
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
    assert.error_matches(function() image.load("a.jpg", 3, "byte", { EXIF = false }) end, "no option 'EXIF'")
  end)
end)

describe("decoding a part", function()
  local function crop_to(...)
    local corners = { ... }
    return { crop = function() return table.unpack(corners) end }
  end

  it("gives the pixels of the whole image, in any format and orientation", function()
    math.randomseed(1)
    for _, case in ipairs(pixels.answers.files) do
      local file = pixels.unhex(case.file)
      local whole = decode(file, 3)
      for _ = 1, case.name == "wide JPEG" and 300 or 4 do
        local x1, y1 = math.random(0, whole:size(3) - 1), math.random(0, whole:size(2) - 1)
        local x2, y2 = math.random(x1 + 1, whole:size(3)), math.random(y1 + 1, whole:size(2))
        assert.is_true(decode(file, 3, crop_to(x1, y1, x2, y2)):equal(image.crop(whole, x1, y1, x2, y2)), case.name)
      end
    end
  end)

  it("still refuses a file that is cut short below the part", function()
    assert.matches("truncated", mistake_of(decode, pixels.file("wide JPEG"):sub(1, -9), 3, crop_to(0, 0, 2, 2)))
  end)

  it("tells the upright size, as image.size does", function()
    local path, told = scratch.write(folder .. "/turned.jpg", pixels.file "JPEG of orientation 6"), nil
    image.load(path, 3, "byte", { crop = function(...) told = { ... } return 0, 0, 1, 1 end })
    assert.same({ 3, 5 }, told)
    assert.same({ 3, 5 }, { image.size(path) })
    assert.same({ 5, 3 }, { image.size(path, { exif = false }) })
    assert.matches("text.jpg': it is not a", mistake_of(image.size, scratch.write(folder .. "/text.jpg", "text")))
  end)

  it("checks the rectangle", function()
    local file = pixels.file "PGM"
    assert.error_matches(function() decode(file, 1, crop_to(0, 0, 6, 3)) end, "from an image 5 wide and 3 high")
    assert.error_matches(function() decode(file, 1, crop_to(0, 0, 1.5, 3)) end, "four whole numbers")
    assert.error_matches(function() decode(file, 1, { crop = { 0, 0, 1, 1 } }) end, "must be a function")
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
  for _, name in ipairs { "a.jpg", "b.c.JPEG", "d.Png", "e.ppm", "f.bmp", "g.pgm", "h.tif", "i.TIFF", "j.webp" } do
    assert.is_true(image.isImageName(name))
  end
  for _, name in ipairs { "jpg", "Thumbs.db", "a.jpg.txt" } do assert.is_false(image.isImageName(name)) end
end)
