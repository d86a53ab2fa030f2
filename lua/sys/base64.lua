-- Base64, as RFC 4648 has it.
local base64 = {}

local ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
local DIGITS = { ALPHABET:byte(1, -1) }

---@param three string
---@return string
local function encode_group(three)
  local bits = string.unpack(">I3", three)
  return string.char(DIGITS[(bits >> 18) + 1], DIGITS[(bits >> 12 & 63) + 1], DIGITS[(bits >> 6 & 63) + 1],
    DIGITS[(bits & 63) + 1])
end

---@param four string
---@return string
local function decode_group(four)
  local bits = 0
  for digit in four:gmatch(".") do bits = bits << 6 | ALPHABET:find(digit, 1, true) - 1 end
  return string.pack(">I3", bits)
end

---@param bytes string
---@return string
function base64.encode(bytes)
  local padding = -#bytes % 3
  return (bytes .. ("\0"):rep(padding)):gsub("...", encode_group):sub(1, -1 - padding) .. ("="):rep(padding)
end

---@param text string
---@return string? bytes nil if the text is not base64
function base64.decode(text)
  local digits, padding = text:gsub("%s", ""):match("^([A-Za-z0-9+/]*)(=?=?)$")
  if not digits or (#digits + #padding) % 4 ~= 0 then return nil end
  return (digits .. ("A"):rep(#padding)):gsub("....", decode_group):sub(1, -1 - #padding)
end

return base64
