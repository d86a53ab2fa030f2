-- Files on which a codec's library only warns, or leaves the choice to its caller.
local forged = require "tests.support.forged"
local image = require "image"
local pixels = require "tests.support.pixels"
local program = require "tests.support.program"
local scratch = require "tests.support.scratch"
local torch = require "torch"
local zlib = require "tests.support.zlib"

local function decode(file) return image.decompress(file, nil, "byte") end

local function refusal(file)
  local decoded, problem = pcall(decode, file)
  assert.is_false(decoded)
  return tostring(problem)
end

local function with_last_byte_changed(text) return text:sub(1, -2) .. string.char(text:byte(-1) ~ 1) end

describe("a PNG", function()
  local file, expected = pixels.file "RGB PNG", pixels.pattern(3, 7, 9)
  local function holding(chunk) return file:sub(1, 33) .. chunk .. file:sub(34) end
  local function grey(width, height, stream, bits)
    local header = forged.chunk("IHDR", string.pack(">I4I4BBxxx", width, height, bits or 8, 0))
    return file:sub(1, 8) .. header .. forged.chunk("IDAT", stream) .. file:sub(-12)
  end

  it("is read past text that is damaged, or unpacks to a gigabyte", function()
    for _, chunk in ipairs {
      with_last_byte_changed(forged.chunk("tEXt", "a\0b")),
      forged.chunk("zTXt", "a\0\0" .. zlib.compress("", 1 << 30)),
    } do
      assert.is_true(expected:equal(decode(holding(chunk))))
    end
  end)

  it("is refused if its transparency or its orientation is damaged", function()
    for kind, content in pairs { tRNS = "\0\1\0\2\0\3", eXIf = "MM\0*\0\0\0\8\0\0" } do
      assert.is_true(expected:equal(decode(holding(forged.chunk(kind, content))):narrow(1, 1, 3)))
      assert.matches(kind .. ": CRC error", refusal(holding(with_last_byte_changed(forged.chunk(kind, content)))))
    end
  end)

  it("is refused if the checksum of its pixels is wrong, also in a chunk of its own", function()
    local before, at = file:match("^(.-)()....IDAT")
    local packed = string.unpack(">c" .. string.unpack(">I4", file, at), file, at + 8)
    local function ending_in(checksum)
      return before .. forged.chunk("IDAT", packed:sub(1, -5)) .. forged.chunk("IDAT", checksum) .. file:sub(-12)
    end
    assert.is_true(expected:equal(decode(ending_in(packed:sub(-4)))))
    assert.matches("IDAT: .*check", refusal(ending_in(with_last_byte_changed(packed:sub(-4)))))
  end)

  it("may have more after its last row, but only if that leads to the checksum", function()
    assert.same({ { { 7 } } }, decode(grey(1, 1, zlib.compress "\0\7more")):totable())
    assert.matches("IDAT: invalid block type", refusal(grey(1, 1, zlib.HEADER .. zlib.stored "\0\7more" .. "\7????")))
  end)

  it("may have a chunk that is over libpng's own limit of 8 MB", function()
    assert.same({ { { 7 } } }, decode(grey(1, 1, zlib.compress "\0\7" .. ("\0"):rep(8000000))):totable())
  end)

  it("is read although its zlib header names too small a window", function()
    local SMALLEST_WINDOW, COPY_3_FROM_301_BACK = "\8\x1D", "\3\6\x16\0"
    local rows = "\0\7\9" .. ("\0"):rep(298)
    local stream = SMALLEST_WINDOW .. zlib.stored(rows) .. COPY_3_FROM_301_BACK .. zlib.checksum(rows .. "\0\7\9")
    assert.same({ 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 7, 9 }, decode(grey(15, 19, stream))[1][19]:totable())
  end)

  it("is not written wider than libpng allows", function()
    assert.error_matches(function() image.save(scratch.folder() .. "/x.png", torch.ByteTensor(1, 1000001):zero()) end,
      "1000001x1 is over libpng's limit of 1000000 pixels on a side")
  end)

  it("may be large and nearly empty", function()
    local side = 4200
    local black = decode(grey(side, side, zlib.compress("", side * (side // 8 + 2)), 1))
    assert.same({ { 1, side, side }, 0 }, { { table.unpack(black:size()) }, black[1][side]:max() })
  end)
end)

describe("a JPEG", function()
  it("is turned by EXIF data that follows very many other markers", function()
    local file = pixels.file "JPEG of orientation 6"
    local turned = decode(file:sub(1, 2) .. ("\xFF\xE1\0\4no"):rep(100000) .. file:sub(3))
    assert.is_true(turned:equal(decode(file)))
    assert.equal(5, turned:size(2))
  end)

  it("is refused if no scan holds one of its colours", function()
    local in_colour, count = pixels.file("grey JPEG"):gsub("\xFF\xC0\0\11(.....)\1(...)", function(sizes, first)
      return "\xFF\xC0\0\17" .. sizes .. "\3" .. first .. "\2\x11\0\3\x11\0"
    end)
    assert.equal(1, count)
    assert.matches("no scan holds its component 2", refusal(in_colour))
  end)

  it("is read whatever memory JPEGMEM allows libjpeg's own programs", function()
    local path = scratch.write(scratch.folder() .. "/x.jpg", forged.flatProgressiveJpeg(128))
    local script = ("print(require('image').load(%q, 1, 'byte'):min())"):format(path)
    assert.same({ 0, "128\n", "" }, { program.run { "-e", script, env = { JPEGMEM = "1" } } })
  end)
end)

describe("a TIFF", function()
  local JPEG, DEFLATE, jpeg = 7, 8, pixels.file "grey JPEG"
  local grey = decode(jpeg)
  local function holding(data, changes)
    local tags = { width = grey:size(3), height = grey:size(2), photometric = 1, compression = JPEG }
    for name, value in pairs(changes or {}) do tags[name] = value end
    return forged.tiff(tags, data)
  end

  it("is RGB if it has three samples and does not say what they are", function()
    local file = forged.tiff({ width = 2, height = 1, samples = 3 }, "\1\2\3\4\5\6")
    assert.same({ { { 1, 4 } }, { { 2, 5 } }, { { 3, 6 } } }, decode(file):totable())
  end)

  it("is refused if a run reaches past its pixels", function()
    local PACKBITS = 32773
    local function run_of(length)
      local run = string.char(257 - length, 7)
      return forged.tiff({ width = 3, height = 1, photometric = 1, compression = PACKBITS }, run)
    end
    assert.same({ { { 7, 7, 7 } } }, decode(run_of(3)):totable())
    assert.matches("libtiff reports: .*overrun", refusal(run_of(5)))
  end)

  it("is refused if the JPEG in it ends early or is too small", function()
    assert.is_true(grey:equal(decode(holding(jpeg))))
    assert.matches("libtiff reports: Premature", refusal(holding(jpeg:sub(1, -12))))
    assert.matches("libtiff reports: Improper JPEG strip", refusal(holding(jpeg, { height = grey:size(2) + 1 })))
  end)

  it("may have a JPEG that is smaller than its tile, but not than the image there", function()
    assert.is_true(grey:equal(decode(holding(jpeg, { tileWidth = 64, tileHeight = 64 }))))
    for side, length in pairs { width = grey:size(3) + 1, height = grey:size(2) + 1 } do
      local tags = { tileWidth = 64, tileHeight = 64, [side] = length }
      assert.matches("Improper JPEG strip/tile", refusal(holding(jpeg, tags)))
    end
  end)

  it("is refused for the damage that a JPEG file is refused for", function()
    local function ending_in(extra) return holding(jpeg:sub(1, -3) .. extra .. jpeg:sub(-2)) end
    assert.is_true(grey:equal(decode(ending_in(("x"):rep(12)))))
    assert.matches("extraneous bytes", refusal(ending_in(("x"):rep(100))))
    local flat, size = forged.flatProgressiveJpeg(16), { width = 16, height = 16 }
    local function restarting(marker)
      return flat:sub(1, 2) .. "\xFF\xDD\0\4\0\2" .. flat:sub(3, -4) .. "\x3F\xFF" .. marker .. "\x3F\xFF\xD9"
    end
    assert.equal(128, decode(holding(restarting "\xD0", size)):min())
    assert.matches("found marker 0xd4 instead of RST0", refusal(holding(restarting "\xD4", size)))
    local twice = flat:sub(1, -3) .. flat:match "\xFF\xDA.*"
    assert.matches("Inconsistent progression", refusal(holding(forged.put(twice, #twice - 3, "\x21"), size)))
  end)

  it("is refused for damage in its JPEG that follows a harmless oddity", function()
    local quantization = jpeg:find("\xFF\xDB", 1, true)
    local frame = quantization + 2 + string.unpack(">I2", jpeg, quantization + 2)
    local tables = "\xFF\xD8" .. jpeg:sub(quantization, frame - 1) .. "\xFF\xD9"
    local padded = jpeg:sub(1, frame - 1) .. "xx" .. jpeg:sub(frame)
    local abbreviated = "\xFF\xD8xx" .. jpeg:sub(frame)
    for odd, tags in pairs { [padded] = {}, [abbreviated] = { jpegTables = tables } } do
      assert.is_true(grey:equal(decode(holding(odd, tags))))
      assert.matches("strip 1 is damaged: .*premature end", refusal(holding(odd:sub(1, -12) .. "\xFF\xD9", tags)))
    end
  end)

  it("is refused if a strip is missing or short", function()
    local function strips(tags, last)
      tags.width, tags.height, tags.rows, tags.photometric = 2, 2, 1, 1
      return forged.tiff(tags, "\1\2", last)
    end
    assert.same({ { { 1, 2 }, { 3, 4 } } }, decode(strips({}, "\3\4")):totable())
    assert.matches("strip 2 has 1 of its 2 bytes", refusal(strips({}, "\3")))
    assert.matches("strip 2 is missing", refusal(strips({ offsets = 8 }, "\3\4")))
    local tiled = { width = 2, height = 2, photometric = 1, tileWidth = 16, tileHeight = 16 }
    assert.matches("tile 1 has 200 of its 256 bytes", refusal(forged.tiff(tiled, ("x"):rep(200))))
  end)

  describe("that is deflated", function()
    local function ending_in(strip)
      local tags = { width = 2, height = 3, rows = 2, photometric = 1, compression = DEFLATE }
      return forged.tiff(tags, zlib.compress "\1\2\3\4", strip)
    end

    it("may have a last strip with rows to spare", function()
      assert.same({ { { 1, 2 }, { 3, 4 }, { 5, 6 } } }, decode(ending_in(zlib.compress "\5\6\0\0")):totable())
    end)

    it("is refused if a strip's checksum is wrong or absent, however much it unpacks to", function()
      for _, strip in ipairs { zlib.compress "\5\6", zlib.compress "\5\6\0\0" } do
        assert.matches("strip 2 is damaged: incorrect data check", refusal(ending_in(with_last_byte_changed(strip))))
        assert.matches("strip 2 is damaged: it ends early", refusal(ending_in(strip:sub(1, -2))))
      end
    end)
  end)

  for _, layout in ipairs { "tiff", "bigTiff" } do
    it("takes a palette of 16 bits, or of 8 as old programs wrote it, and needs one: " .. layout, function()
      local function indexed(palette)
        return forged[layout]({ width = 1, height = 1, photometric = 3, palette = palette }, "\7")
      end
      for _, scale in ipairs { 257, 1 } do
        local palette = {}
        for i = 0, 767 do palette[i + 1] = (i % 256 + i // 256) % 256 * scale end
        assert.same({ { { 7 } }, { { 8 } }, { { 9 } } }, decode(indexed(palette)):totable())
      end
      assert.matches("palette is missing or damaged", refusal(indexed()))
      assert.matches("palette is missing or damaged", refusal(indexed { 1, 2, 3 }))
    end)
  end

  it("is refused if a tag that its pixels depend on is damaged, and only then", function()
    local function with(name, value)
      local tags = { width = 2, height = 1, photometric = 1, compression = DEFLATE, predictor = 2 }
      tags[name] = value
      return forged.tiff(tags, zlib.compress "\5\1")
    end
    assert.same({ { { 5, 6 } } }, decode(with("resolutionUnit", 99)):totable())
    assert.same({ { { 5, 6 } } }, decode(with("palette", { 1, 2, 3 })):totable())
    assert.matches('Incorrect count for "Predictor"', refusal(with("predictor", { 2, 2 })))
    assert.matches('Incorrect count for "PhotometricInterpretation"', refusal(with("photometric", { 1, 1 })))
  end)
end)

it("a Netpbm header may end in CR LF, or in a comment and a blank, if the file's length says so", function()
  for _, ending in ipairs { "\r\n", "#note\n\n", "#note\r\n", "#note\n", "\r" } do
    assert.same({ { { 10, 2, 3 } } }, decode("P5 3 1 255" .. ending .. "\n\2\3"):totable())
  end
  assert.same({ { { 10, 2, 3 } } }, decode("P5 3 1 255\n\n\2\3\n"):totable())
  assert.matches("copied as text", refusal "P5\r\n3 1\r\n255\r\n\r\n\2\3")
end)

it("a WebP animation is black around a first frame that is smaller than it", function()
  local still = pixels.file "lossless WebP"
  local frame = image.decompress(still, 3, "byte")
  local width, height = frame:size(3), frame:size(2)
  local file = forged.riff("RIFF", "WEBP" .. forged.riff("VP8X", string.pack("<I4I3I3", 2, width + 4, height + 4))
    .. forged.riff("ANIM", ("\xFF"):rep(6))
    .. forged.riff("ANMF", string.pack("<I3I3I3I3I4", 1, 2, width - 1, height - 1, 0) .. still:sub(13)))
  assert.is_true(image.pad(frame, 2, 4, 3, 1):equal(decode(file)))
end)

it("a BMP's runs leave what they skip in the first colour", function()
  local move_up_and_right, one_pixel, finish = "\0\2\1\1", "\1\5", "\0\1"
  local file = forged.bmp(2, 8, 1, move_up_and_right .. one_pixel .. finish)
  assert.same({ { { 255, 250 }, { 255, 255 } } }, decode(file):totable())
end)
