-- The wire format of Protocol Buffers, without schemas: callers know their own field numbers.
local protobuf = {}

local VARINT, FIXED64, DELIMITED, FIXED32 = 0, 1, 2, 5
local MAX_VARINT_BYTES = 10

---@param value integer a negative one takes ten bytes, as for the type int64
---@return string
local function varint(value)
  local bytes = {}
  while value >> 7 ~= 0 do bytes[#bytes + 1], value = value & 127 | 128, value >> 7 end
  bytes[#bytes + 1] = value
  return string.char(table.unpack(bytes))
end

---@alias protobuf.Check fun(result: any, reason: string?): any
---@alias protobuf.Writer fun(file: file*, check: protobuf.Check)

---A message being written. Each method adds one field and returns the message; a repeated field is added repeatedly.
---@class protobuf.Message
---@field size integer in bytes
---@field private pieces (string|protobuf.Writer)[]
local Message = {}
Message.__index = Message

---@return protobuf.Message
function protobuf.message() return setmetatable({ size = 0, pieces = {} }, Message) end

---@private
---@param number integer
---@param wire_type integer
---@param encoded string
---@return protobuf.Message
function Message:add(number, wire_type, encoded)
  local piece = varint(number << 3 | wire_type) .. encoded
  self.pieces[#self.pieces + 1], self.size = piece, self.size + #piece
  return self
end

---@param number integer
---@param value integer
---@return protobuf.Message
function Message:integer(number, value) return self:add(number, VARINT, varint(value)) end

---@param number integer
---@param value number
---@return protobuf.Message
function Message:float(number, value) return self:add(number, FIXED32, string.pack("<f", value)) end

---@param number integer
---@param value number
---@return protobuf.Message
function Message:double(number, value) return self:add(number, FIXED64, string.pack("<d", value)) end

---@param number integer
---@param text string
---@return protobuf.Message
function Message:string(number, text) return self:add(number, DELIMITED, varint(#text) .. text) end

---@param number integer
---@param inner protobuf.Message as it is now
---@return protobuf.Message
function Message:message(number, inner)
  self:add(number, DELIMITED, varint(inner.size))
  table.move(inner.pieces, 1, #inner.pieces, #self.pieces + 1, self.pieces)
  self.size = self.size + inner.size
  return self
end

---A field of bytes that go straight to the file when the message is written, so they are never copied to a string.
---@param number integer
---@param size integer
---@param writer protobuf.Writer must write exactly `size` bytes
---@return protobuf.Message
function Message:payload(number, size, writer)
  self:add(number, DELIMITED, varint(size))
  self.pieces[#self.pieces + 1], self.size = writer, self.size + size
  return self
end

---The bytes of a message that has no payloads.
---@return string
function Message:encode() return table.concat(self.pieces) end

---@param file file*
---@param check protobuf.Check is given the result of each write, as in `sys.replace`
function Message:write(file, check)
  for _, piece in ipairs(self.pieces) do
    if type(piece) == "string" then
      check(file:write(piece))
    else
      piece(file, check)
    end
  end
end

---Bytes of a string or file that have not been read yet: a message, a string or a packed list.
---@class protobuf.Span
---@field offset integer of its first byte, from 0
---@field size integer
---@field private fetch fun(offset: integer, size: integer): string
---@field private fail fun(format: string, ...): any
local Span = {}
Span.__index = Span

---@param format string
---@param ... any
local function raise(format, ...) error("bad protocol buffer: " .. format:format(...), 0) end

---The whole of a string or an open file. A span seeks before each read, so the caller may move the file's position.
---@param source string|file*
---@param fail? fun(format: string, ...): any must raise; it is told what is wrong, as in "it is cut short at byte 9"
---@return protobuf.Span
function protobuf.span(source, fail)
  fail = fail or raise
  local file = source --[[@as file*]]
  local function fetch(offset, size)
    if type(source) == "string" then return source:sub(offset + 1, offset + size) end
    local bytes = size == 0 and "" or file:seek("set", offset) and file:read(size)
    return bytes and #bytes == size and bytes or fail("it cannot be read at byte %d", offset)
  end
  local size = type(source) == "string" and #source or file:seek("end") or fail("it is not an ordinary file")
  return setmetatable({ offset = 0, size = size, fetch = fetch, fail = fail }, Span)
end

---@return string
function Span:read() return self.fetch(self.offset, self.size) end

---@private
---@param at integer an offset in the source
---@return integer value
---@return integer after
function Span:varint(at)
  local bytes, value = self.fetch(at, math.min(MAX_VARINT_BYTES, self.offset + self.size - at)), 0
  for i = 1, #bytes do
    value = value | (bytes:byte(i) & 127) << 7 * (i - 1)
    if bytes:byte(i) < 128 then return value, at + i end
  end
  return self.fail(#bytes < MAX_VARINT_BYTES and "it is cut short at byte %d" or "it is damaged at byte %d", at), at
end

---@private
---@param at integer
---@param size integer
---@return protobuf.Span
---@return integer after
function Span:part(at, size)
  if size < 0 or size > self.offset + self.size - at then self.fail("it is cut short in the field at byte %d", at) end
  return setmetatable({ offset = at, size = size, fetch = self.fetch, fail = self.fail }, Span), at + size
end

---Walks a message, giving each field's number and value. A varint's value is an integer. Any other is a span, which
---costs nothing until it is read: `string.unpack("<f", value:read())` gives a float.
---@return fun(): integer?, integer|protobuf.Span|nil
function Span:fields()
  local at = self.offset
  return function()
    if at == self.offset + self.size then return nil end
    local key, after = self:varint(at)
    local number, wire_type, value = key >> 3, key & 7, nil
    if number == 0 then self.fail("it is damaged at byte %d", at) end
    if wire_type == VARINT then
      value, at = self:varint(after)
    elseif wire_type == DELIMITED then
      local size, first = self:varint(after)
      value, at = self:part(first, size)
    elseif wire_type == FIXED32 or wire_type == FIXED64 then
      value, at = self:part(after, wire_type == FIXED32 and 4 or 8)
    else
      self.fail("it is damaged at byte %d", at)
    end
    return number, value
  end
end

---The varints of a packed repeated field.
---@return integer[]
function Span:integers()
  local values, at = {}, self.offset
  while at < self.offset + self.size do values[#values + 1], at = self:varint(at) end
  return values
end

return protobuf
