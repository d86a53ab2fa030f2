-- What the readers and writers of tensor files share.
local core = require "sys.core"
local json = require "sys.json"
local limits = require "sys.limits"
local mistake = require "nnlua.mistake"
local sys = require "sys"
local torch = require "torch"

local stored = {}

local CHUNK, MAX_QUOTED = 1 << 16, 100
local BYTES_PER_VALUE, USES_PER_VALUE = 16, 3

stored.TOO_DEEP = ("it is nested deeper than the limit of %d"):format(limits.nesting)
stored.TOO_MANY_DIMENSIONS = ("has more dimensions than the limit of %d"):format(limits.rank)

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
---@param reason string
---@return any never
local function refuse(path, reason) return mistake.raise("cannot load %s: %s", path, reason) end

---@param path string
---@return file* file
---@return integer size
---@return torch.Fail
function stored.open(path)
  local function fail(format, ...) return refuse(path, format:format(...)) end
  local file = sys.open(path, "rb")
  local size = file:seek("end") or fail("it is not an ordinary file")
  file:seek("set")
  return file, size, fail
end

---The number of elements in a shape that a file gives.
---@param sizes any[]
---@return integer? count nil if no tensor can have that shape
---@return string? reason which follows the tensor's name
function stored.count(sizes)
  if #sizes > limits.rank then return nil, stored.TOO_MANY_DIMENSIONS end
  local count, bound = 1, 1.0
  for dim = 1, #sizes do
    local size = sizes[dim]
    if math.type(size) ~= "integer" or size < 0 then return nil, "has a damaged shape" end
    count, bound = count * size, bound * math.max(size, 1)
  end
  if bound <= limits.elements then return count end
  return nil, ("is larger than the limit of %d elements"):format(limits.elements)
end

---@alias torch.Spend fun(values: integer, bytes: integer?) counts work, and fails once there has been too much

---A file can name one value many times over, so the work of building its contents is limited by what it holds.
---@param values integer how many it holds
---@param bytes integer its size
---@param fail torch.Fail
---@return torch.Spend
function stored.budget(values, bytes, fail)
  local left = limits.repeats + USES_PER_VALUE * (values + bytes // BYTES_PER_VALUE)
  return function(more_values, more_bytes)
    left = left - more_values - (more_bytes or 0) // BYTES_PER_VALUE
    if left < 0 then fail("it repeats its own values more often than the limit of %d", limits.repeats) end
  end
end

---An error's message without its place in the code.
---@param message string
---@return string
function stored.reason(message) return (message:gsub("^[^\n]-:%d+: ", "")) end

---Calls a function that reads or builds a file's contents. Whatever it raises becomes a mistake that names the file.
---@param path string
---@param read function
---@param ... any
---@return any ...
function stored.blame(path, read, ...)
  local results = table.pack(pcall(read, ...))
  local problem = results[2]
  if results[1] then return table.unpack(results, 2, results.n) end
  if type(problem) ~= "string" then error(problem, 0) end
  return refuse(path, stored.reason(problem))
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
