-- MindSpore's checkpoints: a protocol buffer that lists named tensors. A large tensor is cut into slices, which are
-- consecutive records with the same name and the whole tensor's shape.
local core = require "sys.core"
local order = require "torch.order"
local protobuf = require "sys.protobuf"
local stored = require "torch.stored"

local RECORD = 1 -- the numbers of the fields: of the file, of a record, and of a tensor
local NAME, TENSOR = 1, 2
local SIZES, TYPE, CONTENT = 1, 2, 3
local TRAILER, TRAILER_BYTES = "^crc_num\0\0\0\0\0\0(....)$", 17
local MAX_NAME = 4096

local ENCODINGS = {
  Float16 = "F16", BFloat16 = "BF16", Float32 = "F32", Float64 = "F64", Bool = "BOOL",
  Int8 = "I8", Int16 = "I16", Int32 = "I32", Int64 = "I64", UInt8 = "U8", UInt16 = "U16", UInt32 = "U32",
}

---@class torch.mindspore.Record
---@field name string
---@field type string
---@field sizes integer[]
---@field slices protobuf.Span[]

---@param value any a field's
---@param fail torch.Fail
---@return protobuf.Span
local function span_of(value, fail) return type(value) == "table" and value or fail("one of its records is damaged") end

---@param value any a field's
---@param fail torch.Fail
---@return string
local function name_in(value, fail)
  return span_of(value, fail).size <= MAX_NAME and value:read() or fail("one of its names is damaged")
end

---@param message protobuf.Span
---@param record table
---@param fail torch.Fail
local function parse_tensor(message, record, fail)
  for number, value in message:fields() do
    if number == TYPE then record.type = name_in(value, fail) end
    if number == CONTENT then record.slices = { span_of(value, fail) } end
    if number == SIZES then
      if type(value) == "table" and value.size > MAX_NAME then fail("one of its shapes is damaged") end
      local sizes = type(value) == "table" and value:integers() or { value }
      table.move(sizes, 1, #sizes, #record.sizes + 1, record.sizes)
      local count, reason = stored.count(record.sizes)
      if not count then fail("one of its tensors %s", reason) end
    end
  end
end

---@param message protobuf.Span
---@param fail torch.Fail
---@return torch.mindspore.Record
local function parse_record(message, fail)
  local record = { sizes = {} }
  for number, value in message:fields() do
    if number == NAME then record.name = name_in(value, fail) end
    if number == TENSOR then parse_tensor(span_of(value, fail), record, fail) end
  end
  if not record.name then fail("one of its records has no name") end
  if not (record.type and record.slices) then fail("%s is not an ordinary tensor", stored.quote(record.name)) end
  return record
end

---@param input torch.Input
---@param record torch.mindspore.Record
---@return torch.Tensor
local function read_tensor(input, record)
  local label, sizes, fail = stored.quote(record.name), record.sizes, input.fail
  local encoding = ENCODINGS[record.type]
    or fail("tensor %s has the type %s, which is not supported", label, stored.quote(record.type))
  local width, count = assert(core.elementBytes(encoding)), 0
  for _, slice in ipairs(record.slices) do
    if slice.size % width ~= 0 then fail("tensor %s ends inside an element", label) end
    count = count + slice.size // width
  end
  if #sizes == 1 and sizes[1] == 0 and count == 1 then sizes = {} end -- how MindSpore writes a single number
  if count ~= stored.count(sizes) then fail("the bytes of tensor %s do not match its shape", label) end

  local elements, done = stored.destination(encoding, { count }, input.keep_types), 0
  for _, slice in ipairs(record.slices) do
    local length = slice.size // width
    input.file:seek("set", slice.offset)
    local read, reason = core.readTensor(input.file, encoding, assert(core.strided(elements, done, { length }, { 1 })))
    if not read then fail("%s", reason) end
    done = done + length
  end
  return elements:view(sizes)
end

---Checks the CRC-32 that a file may end with.
---@param input torch.Input
---@return integer size of what precedes it
local function check_trailer(input)
  local size = input.size - TRAILER_BYTES
  local crc = size > 0 and input.file:seek("set", size) and (input.file:read(TRAILER_BYTES) or ""):match(TRAILER)
  if not crc then return input.size end
  input.file:seek("set")
  if stored.checksum(input.file, size, 0) ~= string.unpack(">I4", crc) then
    input.fail("it is damaged: its checksum does not match")
  end
  return size
end

---@param input torch.Input
---@return table<string, torch.Tensor|string>
return function(input)
  local message, records = protobuf.span(input.file, input.fail), {}
  message.size = check_trailer(input)
  for number, value in message:fields() do
    if number == RECORD then
      local record, previous = parse_record(span_of(value, input.fail), input.fail), records[#records]
      if previous and previous.name == record.name then
        table.insert(previous.slices, record.slices[1])
      else
        records[#records + 1] = record
      end
    end
  end

  local contents = {}
  for _, record in ipairs(records) do
    if record.type == "str" then
      order.put(contents, record.name, stored.text(record.slices[1]:read()))
    elseif record.type ~= "random_op" then -- the state of MindSpore's generators
      order.put(contents, record.name, read_tensor(input, record))
    end
  end
  return contents
end
