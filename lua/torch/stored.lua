-- What the readers and writers of tensor files share.
local core = require "sys.core"
local json = require "sys.json"
local mistake = require "nnlua.mistake"
local sys = require "sys"
local torch = require "torch"

local stored = {}

local MAX_RANK, MAX_ELEMENTS = 8, 2 ^ 48
local CHUNK, MAX_QUOTED = 1 << 16, 100

---How each type of tensor is written.
stored.ENCODINGS = {
  byte = "U8", int = "I32", long = "I64", half = "F16", bfloat16 = "BF16", float = "F32", double = "F64",
}

local NARROW = { F16 = "half", BF16 = "bfloat16" }

---A tensor to read elements into.
---@param encoding string
---@param sizes integer[]
---@param keep_types boolean? or 16-bit floats become float
---@return torch.Tensor
function stored.destination(encoding, sizes, keep_types)
  return torch.empty(keep_types and NARROW[encoding] or core.elementType(encoding), sizes)
end

---@alias torch.Fail fun(format: string, ...: any): any raises a mistake that names the file being read

---@param path string
---@return file* file
---@return integer size
---@return torch.Fail
function stored.open(path)
  local function fail(format, ...) return mistake.raise("cannot load %s: %s", path, format:format(...)) end
  local file = sys.open(path, "rb")
  local size = file:seek("end") or fail("it is not an ordinary file")
  file:seek("set")
  return file, size, fail
end

---The number of elements in a shape that a file gives.
---@param sizes any[]
---@return integer? nil if no tensor can have that shape
function stored.count(sizes)
  if #sizes > MAX_RANK then return nil end
  local count, bound = 1, 1.0
  for _, size in ipairs(sizes) do
    if math.type(size) ~= "integer" or size < 0 then return nil end
    count, bound = count * size, bound * math.max(size, 1)
  end
  return bound <= MAX_ELEMENTS and count or nil
end

---Reads past some bytes, for their CRC-32.
---@param file file*
---@param bytes integer
---@param crc integer of what came before
---@return integer crc
function stored.checksum(file, bytes, crc)
  for done = 0, bytes - 1, CHUNK do
    local chunk = file:read(math.min(CHUNK, bytes - done))
    if not chunk then break end
    crc = core.crc32(chunk, crc)
  end
  return crc
end

---A name from a file, made fit for a one-line message.
---@param name any
---@return string
function stored.quote(name) return json.encode(tostring(name):sub(1, MAX_QUOTED)) end

---numpy's text, which is UTF-32 padded with zeros, as UTF-8.
---@param bytes string
---@param big_endian boolean?
---@return string
function stored.text(bytes, big_endian)
  return (bytes:gsub("....", function(unit)
    local code = string.unpack(big_endian and ">I4" or "<I4", unit)
    return code == 0 and "" or utf8.char(code <= 0x10FFFF and code or 0xFFFD)
  end))
end

return stored
