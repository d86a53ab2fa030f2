-- Image files put together by hand, which need not hold what they claim.
local pixels = require "tests.support.pixels"
local sys = require "sys"
local torch = require "torch"
local zlib = require "tests.support.zlib"

local forged = {}

-- Overwrites bytes.
function forged.put(file, at, bytes) return file:sub(1, at - 1) .. bytes .. file:sub(at + #bytes) end

-- A recorded JPEG that claims another size, with `padding` kilobytes of comments.
function forged.jpeg(name, side, padding)
  local file = pixels.file(name)
  file = forged.put(file, file:find("\xFF[\xC0\xC2]") + 5, string.pack(">I2I2", side, side))
  return file:sub(1, 2) .. ("\xFF\xFE\3\xEA" .. (" "):rep(1000)):rep(padding or 0) .. file:sub(3)
end

-- Mid-grey, in one scan that spends a zero bit on each block of 8x8.
function forged.flatProgressiveJpeg(side)
  local function segment(marker, content) return string.pack(">BBI2", 0xFF, marker, #content + 2) .. content end
  local blocks = side * side // 64
  return "\xFF\xD8" .. segment(0xDB, "\0" .. ("\1"):rep(64))
    .. segment(0xC2, string.pack(">BI2I2", 8, side, side) .. "\1\1\x11\0")
    .. segment(0xC4, "\0\1" .. ("\0"):rep(16))
    .. segment(0xDA, "\1\1\0\0\0\0") .. ("\0"):rep((blocks + 7) // 8) .. "\xFF\xD9"
end

-- Of a PNG.
function forged.chunk(kind, content)
  return string.pack(">I4", #content) .. kind .. content .. string.pack(">I4", sys.crc32(kind .. content))
end

-- It has a few pixels after the chunks in `more`, and no end.
function forged.png(width, height, more)
  local header = forged.chunk("IHDR", string.pack(">I4I4BBxxx", width, height, 8, 6))
  return "\x89PNG\r\n\x1A\n" .. header .. (more or "") .. forged.chunk("IDAT", zlib.compress("", 2580))
end

-- With a palette of greys from white down.
function forged.bmp(side, bits, compression, data)
  local pieces = { string.pack("<c2I8I4 I4i4i4I2I2I4c20", "BM", 0, 1078, 40, side, side, 1, bits, compression, "") }
  for grey = 255, 0, -1 do pieces[#pieces + 1] = string.char(grey, grey, grey, 0) end
  return table.concat(pieces) .. (data or "")
end

local TIFF_TAGS = {
  width = 256, height = 257, bits = 258, compression = 259, photometric = 262, offsets = 273, samples = 277,
  rows = 278, counts = 279, predictor = 317, palette = 320, tileWidth = 322, tileHeight = 323, resolutionUnit = 296,
  jpegTables = 347,
}

-- `word` is the format of an offset or a count of values, and `count` that of a directory's length.
local CLASSIC = { magic = "II*\0", word = "I4", count = "I2" }
local BIG = { magic = "II+\0\8\0\0\0", word = "I8", count = "I8" }

local function tiff_in(layout, tags, ...)
  local UNDEFINED, LONG = 7, 4
  local word = layout.word
  local room = string.packsize(word)
  local start, data, offsets, counts = #layout.magic + room, "", {}, {}
  for i, block in ipairs { ... } do data, offsets[i], counts[i] = data .. block, start + #data, #block end
  local values = tags.tileWidth and { [324] = offsets, [325] = counts } or { [273] = offsets, [279] = counts }
  values[258] = 8
  for name, value in pairs(tags) do values[TIFF_TAGS[name]] = value end
  local entries = torch.keys(values)
  for i, tag in ipairs(entries) do
    local bytes, kind, count = values[tag], UNDEFINED, nil
    if type(bytes) ~= "string" then
      local list = type(bytes) == "table" and bytes or { bytes }
      bytes, kind, count = string.pack("<" .. ("I4"):rep(#list), table.unpack(list)), LONG, #list
    end
    local field = #bytes > room and string.pack("<" .. word, start + #data) or bytes
    entries[i] = string.pack("<I2I2" .. word .. "c" .. room, tag, kind, count or #bytes, field)
    if #bytes > room then data = data .. bytes end
  end
  local directory = string.pack("<" .. layout.count, #entries) .. table.concat(entries) .. ("\0"):rep(room)
  return layout.magic .. string.pack("<" .. word, start + #data) .. data .. directory
end

-- Of these strips or tiles, by default of 8-bit samples. `tags` has numbers, lists or bytes by the names above.
function forged.tiff(tags, ...) return tiff_in(CLASSIC, tags, ...) end
function forged.bigTiff(tags, ...) return tiff_in(BIG, tags, ...) end

-- Of a WebP.
function forged.riff(kind, content) return kind .. string.pack("<s4", content) .. ("\0"):rep(#content % 2) end

-- A lossless one of `padding` bytes of nonsense.
function forged.webp(side, padding)
  local sizes = string.pack("<BI4", 0x2F, side - 1 | side - 1 << 14)
  return forged.riff("RIFF", "WEBP" .. forged.riff("VP8L", sizes .. ("\xFF"):rep(padding + 1)))
end

return forged
