-- The image formats that we decode ourselves, BMP and Netpbm, and EXIF's orientation.
local images = require "tests.fuzz.images"
local mutate = require "tests.fuzz.mutate"
local sys = require "sys"

local target = {
  read = images.read,
  tokens = mutate.words "P1 P2 P3 P4 P5 P6 P7 BM # 255 65535 Exif MM\0* II*\0 \0\0 \0\1 \0\2 \1\x12 \x12\1 \xFF\0",
}
for _, token in ipairs { " ", "\n", "\r" } do table.insert(target.tokens, token) end

-- Offsets of a BMP's fields, and values that mean something there.
local FIELDS = {
  { 10, { 0, 26, 54, 66, 70, 122 } }, { 14, { 12, 16, 40, 52, 56, 64, 108, 124 } }, { 18, { 1, 2, 3, 7, 9, 33, -1 } },
  { 22, { 1, 2, 3, -1, -2, -3 } }, { 28, { 1, 2, 4, 8, 16, 24, 32 } }, { 30, { 0, 1, 2, 3, 4, 6 } },
  { 46, { 0, 1, 2, 3, 16, 256, 257 } }, { 54, { 0, 1, 5, -1, 1 << 31 } }, { 66, { 0, 1, -1 } },
}

function target.seeds() return images.recorded("BMP$", "P[BGP]M$", "PNG .*orientation", "EXIF$") end

function target.inside(file, pool)
  if file:find("^BM") then
    local offset, values = table.unpack(mutate.pick(FIELDS))
    return file:sub(1, offset) .. string.pack("<I4", mutate.pick(values) & 0xFFFFFFFF) .. file:sub(offset + 5)
  end
  local at = file:find("eXIf", 1, true)
  if not at then return nil end
  local length = string.unpack(">I4", file, at - 4)
  local chunk = "eXIf" .. mutate.bytes(file:sub(at + 4, at + 3 + length), pool)
  local mended = string.pack(">I4", #chunk - 4) .. chunk .. string.pack(">I4", sys.crc32(chunk))
  return file:sub(1, at - 5) .. mended .. file:sub(at + 8 + length)
end

return target
