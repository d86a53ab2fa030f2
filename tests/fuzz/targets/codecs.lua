-- Our code around libjpeg-turbo, libpng, libtiff and libwebp.
local forged = require "tests.support.forged"
local images = require "tests.fuzz.images"
local mutate = require "tests.fuzz.mutate"
local sys = require "sys"

local target = {
  read = images.read,
  tokens = mutate.words("IHDR PLTE tRNS IDAT IEND eXIf iCCP zTXt sBIT acTL VP8X VP8L ALPH ANIM ANMF EXIF Exif\0\0 "
    .. "\xFF\xC0 \xFF\xC2 \xFF\xC9 \xFF\xCA \xFF\xDA \xFF\xD9 \xFF\xD0 \xFF\xDD\0\4\0\1 \xFF\xE1 \xFF\xEE"),
}

local TIFF_TAGS = { 256, 257, 258, 259, 262, 266, 273, 274, 277, 278, 279, 284, 317, 320, 322, 323, 332, 338, 339, 530 }
local TIFF_VALUES = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 16, 32, 255, 4096, 32773, 32946, 34925, 50000, 50001, 65535 }

function target.seeds()
  local seeds = images.recorded("JPEG$", "JPEG of orientation [16]", "PNG$", "TIFF", "WebP")
  local padded_jpeg = "\xFF\xD8xx" .. forged.flatProgressiveJpeg(16):sub(3)
  table.insert(seeds, forged.bigTiff({ width = 16, height = 16, photometric = 1, compression = 7 }, padded_jpeg))
  return seeds
end

local function change_png(file, pool)
  local chunks, at = {}, 9
  while at + 11 <= #file do
    local length = string.unpack(">I4", file, at)
    chunks[#chunks + 1], at = file:sub(at + 4, at + 7 + length), at + 12 + length
  end
  local chosen = math.random(#chunks)
  local original = math.random(4) == 1 and chunks[chosen] or table.remove(chunks, chosen)
  table.insert(chunks, chosen, mutate.bytes(original, pool))
  for i, chunk in ipairs(chunks) do
    chunks[i] = string.pack(">I4", #chunk - 4) .. chunk .. string.pack(">I4", sys.crc32(chunk))
  end
  return file:sub(1, 8) .. table.concat(chunks)
end

-- Gives one entry of the directory another value, and perhaps another tag.
local function change_tiff(file)
  local order = file:find("^II") and "<" or ">"
  local directory = string.unpack(order .. "I4", file, 5)
  local at = directory + 3 + 12 * math.random(0, string.unpack(order .. "I2", file, directory + 1) - 1)
  local tag = math.random(3) == 1 and mutate.pick(TIFF_TAGS) or string.unpack(order .. "I2", file, at)
  local entry = string.pack(order .. "I2I2I4I2xx", tag, 3, 1, mutate.pick(TIFF_VALUES))
  return file:sub(1, at - 1) .. entry .. file:sub(at + #entry)
end

function target.inside(file, pool)
  if file:find("^\x89PNG") then return change_png(file, pool) end
  if file:find("^RIFF") then return "RIFF" .. string.pack("<s4", "WEBP" .. mutate.bytes(file:sub(13), pool)) end
  return file:find("^[IM][IM]") and math.random(2) == 1 and change_tiff(file)
end

return target
