-- The bytes of an image file. One that is of no use is not read whole, since it could be huge.
local core = require "image.core"
local limits = require "sys.limits"
local mistake = require "nnlua.mistake"

local content = {}

local JPEG_START_BYTES, PROBE_BYTES, LARGE_BYTES = 1 << 14, 1 << 20, 1 << 26

---Lua's message about a file, without the path that it starts with.
---@param message string
---@param path string
---@return string
function content.reason(message, path)
  return message:sub(1, #path + 2) == path .. ": " and message:sub(#path + 3) or message
end

---@param file file*
---@param bytes integer
---@return string?
---@return string? reason
local function start_of(file, bytes)
  file:seek("set")
  return file:read(bytes)
end

---@param path string
---@return string? bytes
---@return string? reason
local function read(path)
  local file <close>, failure = io.open(path, "rb")
  if not file then return nil, failure end
  local start, unreadable = file:read(core.signatureBytes)
  if unreadable then return nil, unreadable end
  if not (start and core.recognizes(start)) then return start or "" end
  local size = file:seek("end")
  if not size then -- a pipe
    local rest, broken = file:read("a")
    return rest and start .. rest, broken
  end
  if size > LARGE_BYTES then
    local _, damage = core.size(start_of(file, PROBE_BYTES) or "", false)
    if type(damage) == "string" and damage:find("is over the limit") then return nil, damage end
  end
  if size > limits.imageBytes then return nil, ("it is larger than the limit of %d bytes"):format(limits.imageBytes) end
  return start_of(file, size)
end

---The whole file, or only its first bytes if they show that it cannot be decoded.
---@param path string
---@return string
function content.of(path)
  local bytes, failure = read(path)
  return bytes or mistake.raise("cannot read image '%s': %s", path, content.reason(failure or "it has shrunk", path))
end

---The start of a JPEG, which usually holds its whole header. Other formats may keep their orientation at the end.
---@param path string
---@return string # empty for any other file
function content.jpegStart(path)
  local file <close> = io.open(path, "rb")
  local start = file and file:read(JPEG_START_BYTES)
  return start and start:find("^\xFF\xD8") and start or ""
end

return content
