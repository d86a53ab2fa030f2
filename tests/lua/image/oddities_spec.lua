-- Files on which a codec's library only warns, or leaves the choice to its caller.
local forged = require "tests.support.forged"
local image = require "image"
local pixels = require "tests.support.pixels"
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

  it("is read past text that is damaged, very long, or unpacks to a gigabyte", function()
    for _, chunk in ipairs {
      with_last_byte_changed(forged.chunk("tEXt", "a\0b")), forged.chunk("iTXt", ("a"):rep(9 << 20)),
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

  it("may be large and nearly empty", function()
    local side = 4200
    local header = forged.chunk("IHDR", string.pack(">I4I4BBxxx", side, side, 1, 0))
    local rows = forged.chunk("IDAT", zlib.compress("", side * (side // 8 + 2)))
    local black = decode(file:sub(1, 8) .. header .. rows .. file:sub(-12))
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
end)

describe("a TIFF", function()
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
    local JPEG, jpeg = 7, pixels.file "grey JPEG"
    local grey = decode(jpeg)
    local function holding(data, height)
      return forged.tiff({ width = grey:size(3), height = height, photometric = 1, compression = JPEG }, data)
    end
    assert.is_true(grey:equal(decode(holding(jpeg, grey:size(2)))))
    assert.matches("libtiff reports: Premature", refusal(holding(jpeg:sub(1, -12), grey:size(2))))
    assert.matches("libtiff reports: Improper JPEG strip", refusal(holding(jpeg, grey:size(2) + 1)))
  end)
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
