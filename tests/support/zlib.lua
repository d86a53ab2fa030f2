-- Writes zlib streams, which may end in a long run of zeros.
local zlib = { HEADER = "\x78\1" }

local LONGEST_MATCH, ADLER = 258, 65521

-- A block with codes of its own: 10 for a zero, 11 for its end, 0 for the longest match and 0 for the distance 1.
local function zeros_block(matches)
  local bytes, byte, used = {}, 0, 0
  local function put(value, bits)
    for bit = 0, bits - 1 do
      byte, used = byte | (value >> bit & 1) << used, used + 1
      if used == 8 then bytes[#bytes + 1], byte, used = string.char(byte), 0, 0 end
    end
  end
  put(5, 3) -- the last block, and its kind
  put(29, 5)
  put(0, 5)
  put(14, 4)
  for place = 1, 18 do put(place == 3 and 1 or (place == 16 or place == 18) and 2 or 0, 3) end
  local function skip(symbols) put(symbols - 11 << 1, 8) end
  local ONE, TWO = 1, 3 -- the codes of these lengths
  put(TWO, 2)
  skip(138)
  skip(117)
  put(TWO, 2)
  skip(28)
  put(ONE, 2)
  put(ONE, 2)
  put(1, 2) -- a zero
  put(0, 2 * math.min(matches, 4 + matches % 4))
  bytes[#bytes + 1] = ("\0"):rep(math.max(matches // 4 - 1, 0))
  put(3, 2)
  put(0, -used % 8)
  return table.concat(bytes)
end

-- What a stream of `text` and then of some `zeros` ends with.
function zlib.checksum(text, zeros)
  local low, high = 1, 0
  for _, byte in ipairs { text:byte(1, -1) } do low, high = (low + byte) % ADLER, (high + low + byte) % ADLER end
  return string.pack(">I2I2", (high + low * (zeros or 0)) % ADLER, low)
end

-- A block that holds `text` as it is.
function zlib.stored(text, is_last) return string.pack("<BI2I2", is_last and 1 or 0, #text, #text ~ 0xFFFF) .. text end

-- `text` and, if `zeros` is given, at least one zero and about that many.
function zlib.compress(text, zeros)
  if not zeros then return zlib.HEADER .. zlib.stored(text, true) .. zlib.checksum(text) end
  local matches = zeros // LONGEST_MATCH
  return zlib.HEADER .. zlib.stored(text) .. zeros_block(matches) .. zlib.checksum(text, 1 + matches * LONGEST_MATCH)
end

return zlib
