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
  width = 256, height = 257, compression = 259, photometric = 262, samples = 277, tileWidth = 322, tileHeight = 323,
}

-- Of 8-bit samples in one strip or tile. `tags` has values by the names above.
function forged.tiff(tags, data)
  local values = tags.tileWidth and { [324] = 8, [325] = #data } or { [273] = 8, [279] = #data }
  values[258] = 8
  for name, value in pairs(tags) do values[TIFF_TAGS[name]] = value end
  local entries = torch.keys(values)
  for i, tag in ipairs(entries) do entries[i] = string.pack("<I2I2I4I4", tag, 4, 1, values[tag]) end
  local directory = string.pack("<I2", #entries) .. table.concat(entries) .. "\0\0\0\0"
  return string.pack("<c4I4", "II*", 8 + #data) .. data .. directory
end

-- Of a WebP.
function forged.riff(kind, content) return kind .. string.pack("<s4", content) .. ("\0"):rep(#content % 2) end

-- A lossless one of `padding` bytes of nonsense.
function forged.webp(side, padding)
  local sizes = string.pack("<BI4", 0x2F, side - 1 | side - 1 << 14)
  return forged.riff("RIFF", "WEBP" .. forged.riff("VP8L", sizes .. ("\xFF"):rep(padding + 1)))
end

return forged
