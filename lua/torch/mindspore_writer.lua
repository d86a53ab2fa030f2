-- Writes named tensors as a MindSpore checkpoint, which `torch.mindspore` reads.
local core = require "sys.core"
local order = require "torch.order"
local protobuf = require "sys.protobuf"
local stored = require "torch.stored"
local sys = require "sys"

local RECORD = 1 -- the numbers of the fields: of the file, of a record, and of a tensor
local NAME, TENSOR = 1, 2
local SIZES, TYPE, CONTENT = 1, 2, 3

local TYPES = { F = "Float", BF = "BFloat", I = "Int", U = "UInt" }

---@param tensor torch.Tensor
---@return protobuf.Message
local function tensor_message(tensor)
  local message, encoding = protobuf.message(), stored.ENCODINGS[tensor:dtype()]
  for _, size in ipairs(tensor:dim() > 0 and tensor:size() or { 0 }) do message:integer(SIZES, size) end
  message:string(TYPE, (encoding:gsub("^%u+", TYPES)))
  local bytes = tensor:nElement() * core.elementBytes(encoding)
  return message:payload(CONTENT, bytes, function(file, check) check(core.writeTensor(file, tensor)) end)
end

---@param path string
---@param state table<string, torch.Tensor> written in the order of `torch.keys`
return function(path, state)
  local message = protobuf.message()
  for _, name in ipairs(order.keys(state)) do
    message:message(RECORD, protobuf.message():string(NAME, name):message(TENSOR, tensor_message(state[name])))
  end
  sys.replace(path, function(file, check) message:write(file, check) end)
end
