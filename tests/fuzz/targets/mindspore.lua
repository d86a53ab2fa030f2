-- MindSpore's checkpoints, and the protocol buffers that they are made of.
local mutate = require "tests.fuzz.mutate"
local protobuf = require "sys.protobuf"
local sys = require "sys"
local weights = require "tests.fuzz.weights"
local write = require "torch.mindspore_writer"

local target = { read = weights.read }

target.tokens = mutate.words [[Float16 BFloat16 Float32 Float64 Bool Int8 Int16 Int64 UInt16 UInt64 str random_op
  crc_num network. moments. gamma learning_rate]]
for _, token in ipairs { "\n", "\x12", "\x1A", "\x08\0", "\x08" .. ("\xFF"):rep(9) .. "\1", "\x80", "\x0D", "\x09" } do
  table.insert(target.tokens, token)
end

function target.seeds(path)
  local recorded = weights.recorded "%.ckpt$"[1]
  write(path, weights.state())
  return { recorded, recorded:sub(1, -18), sys.read(path) }
end

-- A message as a list of {number, value}. Two levels down are the tensors' fields.
local function fields_of(span, depth)
  local fields = {}
  for number, value in span:fields() do
    local is_message = depth == 1 or depth == 2 and number == 2
    if type(value) == "table" then value = is_message and fields_of(value, depth + 1) or value:read() end
    fields[#fields + 1] = { number, value }
  end
  return fields
end

local function message_of(fields)
  local message = protobuf.message()
  for _, field in ipairs(fields) do
    local number, value = field[1], field[2]
    if type(value) == "table" then
      message:message(number, message_of(value))
    else
      message[math.type(value) == "float" and "double" or math.type(value) or "string"](message, number, value)
    end
  end
  return message
end

function target.inside(file, pool)
  local fields = fields_of(protobuf.span((file:gsub("crc_num.*", ""))), 1)
  local body = message_of(mutate.tree(fields, pool)):encode()
  return math.random(4) > 1 and body or body .. "crc_num\0\0\0\0\0\0" .. string.pack(">I4", sys.crc32(body))
end

return target
