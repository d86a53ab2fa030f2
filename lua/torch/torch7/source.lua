-- The numbers and bytes of a Torch7 file, which was written in binary or as text. Nothing is allocated for a count
-- that the rest of the file could not hold.
local core = require "sys.core"
local torch = require "torch"

---@class torch.torch7.Source
---@field int fun(): integer
---@field long fun(): integer
---@field double fun(): number
---@field bytes fun(count: integer): string
---@field longs fun(count: integer): integer[]
---@field elements fun(encoding: string, count: integer): torch.Tensor

local source = {}

local CUT_SHORT = "it is cut short"
local BATCH = 1 << 16
local SPECIAL = { nan = 0 / 0, ["-nan"] = 0 / 0, inf = math.huge, ["-inf"] = -math.huge }

---@param input torch.Input
---@param count integer
---@param width integer the fewest bytes that each takes
local function check_room(input, count, width)
  if count < 0 then input.fail("it is damaged: it has a count of %d", count) end
  if count > (input.size - input.file:seek()) // width then input.fail(CUT_SHORT) end
end

---@param input torch.Input
---@param encoding string
---@param count integer
local function raw_elements(input, encoding, count)
  check_room(input, count, assert(core.elementBytes(encoding)))
  local elements, reason = core.readTensor(input.file, encoding, { count })
  return elements or input.fail("%s", reason)
end

---@param input torch.Input
---@param count integer
local function raw_bytes(input, count)
  check_room(input, count, 1)
  return count > 0 and input.file:read(count) or ""
end

---@param input torch.Input
---@param long_bytes integer 8, or 4 from Windows and 32-bit systems
---@return torch.torch7.Source
function source.binary(input, long_bytes)
  local function reader(format, width)
    return function()
      local bytes = input.file:read(width)
      return bytes and #bytes == width and string.unpack(format, bytes) or input.fail(CUT_SHORT)
    end
  end
  local self = { int = reader("<i4", 4), long = reader("<i" .. long_bytes, long_bytes), double = reader("<d", 8) }
  function self.bytes(count) return raw_bytes(input, count) end
  function self.longs(count) return self.elements("I64", count):totable() end
  function self.elements(encoding, count)
    if encoding == "I64" and long_bytes == 4 then return raw_elements(input, "I32", count):long() end
    return raw_elements(input, encoding, count)
  end
  return self
end

---Each value or array is a line. Bytes are written as they are.
---@param input torch.Input
---@return torch.torch7.Source
function source.text(input)
  local self = {}
  local function line()
    local text = input.file:read "L"
    return text and text:sub(-1) == "\n" and text:sub(1, -2) or input.fail(CUT_SHORT)
  end
  local function number(word)
    return tonumber(word) or SPECIAL[word] or input.fail("it is damaged: a number is missing")
  end
  local function end_line(count, value)
    if count > 0 then line() end
    return value
  end

  function self.double() return number(line()) end
  function self.int() return math.tointeger(self.double()) or input.fail("it is damaged: a count is not whole") end
  self.long = self.int
  function self.bytes(count) return end_line(count, raw_bytes(input, count)) end
  function self.longs(count) return self.elements("I64", count):totable() end
  function self.elements(encoding, count)
    if core.elementBytes(encoding) == 1 then return end_line(count, raw_elements(input, encoding, count)) end
    check_room(input, count, 2)
    local elements, words = torch.empty(core.elementType(encoding), count), (count > 0 and line() or ""):gmatch "%S+"
    for first = 1, count, BATCH do
      local batch = {}
      for i = 1, math.min(BATCH, count - first + 1) do batch[i] = number(words() or "") end
      elements:narrow(1, first, #batch):copy(torch.tensor(batch, elements:dtype()))
    end
    return elements
  end
  return self
end

return source
