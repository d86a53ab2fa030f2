-- TensorBoard's event files: records with checksums, each holding a `tensorflow.Event`.
local protobuf = require "sys.protobuf"
local sys = require "sys"

local message = protobuf.message

-- Field numbers and constants, from TensorBoard's event.proto, summary.proto and tensor.proto.
local EVENT = { wall_time = 1, step = 2, file_version = 3, summary = 5, session_log = 7 }
local VALUE = { tag = 1, simple_value = 2, image = 4, tensor = 8, metadata = 9 }
local IMAGE = { height = 1, width = 2, colorspace = 3, encoded = 4 }
local TENSOR = { dtype = 1, shape = 2, string_val = 8 }
local SESSION_START, RGB, STRING = 1, 3, 7

local CRC_OF_BYTE = {}
for byte = 0, 255 do
  local crc = byte
  for _ = 1, 8 do crc = crc >> 1 ~ (crc & 1) * 0x82F63B78 end
  CRC_OF_BYTE[byte] = crc
end

---CRC-32C, masked as in TFRecord files.
---@param bytes string
---@return string
local function checksum(bytes)
  local crc, byte = 0xFFFFFFFF, string.byte
  for i = 1, #bytes do crc = CRC_OF_BYTE[(crc ~ byte(bytes, i)) & 255] ~ crc >> 8 end
  crc = crc ~ 0xFFFFFFFF
  return string.pack("<I4", (crc >> 15 | crc << 17) + 0xA282EAD8 & 0xFFFFFFFF)
end

---@class report.Events
---@field private file file*
---@field private path string
---@field private clock fun(): number
local Events = {}
Events.__index = Events

---@package
---@param step integer
---@param field integer
---@param content string
function Events:write(step, field, content)
  local stamped = message():double(EVENT.wall_time, self.clock()):integer(EVENT.step, step)
  local event = stamped:string(field, content):encode()
  local length = string.pack("<I8", #event)
  sys.append(self.file, self.path, length .. checksum(length) .. event .. checksum(event))
end

---@param tag string
---@return protobuf.Message
local function value_named(tag) return message():string(VALUE.tag, tag) end

---@param step integer
---@param group string that their tags start with
---@param names string[]
---@param values table<string, number>
function Events:scalars(step, group, names, values)
  local summary = message()
  for _, name in ipairs(names) do
    summary:message(1, value_named(group .. "/" .. name):float(VALUE.simple_value, values[name]))
  end
  self:write(step, EVENT.summary, summary:encode())
end

---@param step integer
---@param tag string
---@param file string the content of a JPEG or PNG
---@param width integer
---@param height integer
function Events:image(step, tag, file, width, height)
  local image = message():integer(IMAGE.height, height):integer(IMAGE.width, width):integer(IMAGE.colorspace, RGB)
  local value = value_named(tag):message(VALUE.image, image:string(IMAGE.encoded, file))
  self:write(step, EVENT.summary, message():message(1, value):encode())
end

---TensorBoard reads Markdown, so the text is indented to be shown as it is.
---@param step integer
---@param tag string
---@param text string
function Events:text(step, tag, text)
  local tensor = message():integer(TENSOR.dtype, STRING):message(TENSOR.shape, message())
  tensor:string(TENSOR.string_val, (text:gsub("[^\r\n]+", "    %0")))
  local value = value_named(tag):message(VALUE.tensor, tensor)
  value:message(VALUE.metadata, message():message(1, message():string(1, "text"))) -- the plug-in that shows it
  self:write(step, EVENT.summary, message():message(1, value):encode())
end

function Events:close() self.file:close() end

---Starts a file. Reading it, TensorBoard forgets what earlier files of the folder hold from `first_step` on.
---@param path string whose name must contain "tfevents", and sort after those of the earlier files
---@param first_step integer
---@param clock (fun(): number)? seconds since 1970
---@return report.Events
return function(path, first_step, clock)
  local self = setmetatable({ file = sys.open(path, "wb"), path = path, clock = clock or sys.time }, Events)
  self:write(0, EVENT.file_version, "brain.Event:2")
  self:write(first_step, EVENT.session_log, message():integer(1, SESSION_START):encode())
  return self
end
