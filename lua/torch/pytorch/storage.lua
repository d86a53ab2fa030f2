-- PyTorch keeps elements outside the pickle, in storages, and each tensor is a view of one.
local core = require "sys.core"
local pickle = require "torch.pytorch.pickle"
local stored = require "torch.stored"

local storage = {}

-- By the names of storage classes, and of the types that tensors over untyped storages have.
local ENCODINGS = {
  FloatStorage = "F32", DoubleStorage = "F64", HalfStorage = "F16", BFloat16Storage = "BF16", BoolStorage = "BOOL",
  ByteStorage = "U8", CharStorage = "I8", ShortStorage = "I16", IntStorage = "I32", LongStorage = "I64",
  UntypedStorage = "U8", uint16 = "U16", uint32 = "U32",
}

---@class torch.pytorch.Storage: pickle.Node
---@field key string|integer names its bytes in the file
---@field encoding string
---@field bytes integer
---@field part {first: integer, count: integer}? in old files, a storage may be a range of another's elements

---@alias torch.pytorch.Fetch fun(storage: torch.pytorch.Storage, encoding: string, count: integer): torch.Tensor

---@param class any a storage class or element type, in the pickle
---@param fail torch.Fail
---@return string
function storage.encoding(class, fail)
  if not pickle.is(class, "name") then fail("the type of one of its tensors is damaged") end
  return ENCODINGS[class.name:match("[^.]*$")]
    or fail("it has a tensor of the type %s, which is not supported", stored.quote(class.name))
end

---@param class any
---@param key any
---@param count any
---@param fail torch.Fail
---@return torch.pytorch.Storage
function storage.new(class, key, count, fail)
  local encoding = storage.encoding(class, fail)
  if not (type(key) == "string" or math.type(key) == "integer") then fail("the name of a storage is damaged") end
  local is_sound, reason = stored.count { count or false }
  if not is_sound then fail("storage %s %s", stored.quote(key), reason) end
  return { kind = "storage", key = key, encoding = encoding, bytes = count * core.elementBytes(encoding) }
end

---@param whole torch.pytorch.Storage
---@param first any from 0
---@param count any
---@param fail torch.Fail
---@return torch.pytorch.Storage
function storage.part(whole, first, count, fail)
  if math.type(first) ~= "integer" or not stored.count { count or false } then fail("a storage's range is damaged") end
  local part = { first = first, count = count }
  return { kind = "storage", key = whole.key, encoding = whole.encoding, bytes = whole.bytes, part = part }
end

---What a pickle's reference to the outside stands for: a storage, or in legacy files a module's class.
---@param id any
---@param fail torch.Fail
---@return any
function storage.referredTo(id, fail)
  if not pickle.is(id, "list") then return nil end
  if id[1] == "module" then return id[2] end
  if id[1] ~= "storage" then return nil end
  local whole, range = storage.new(id[2], id[3], id[5], fail), id[6]
  return pickle.is(range, "list") and storage.part(whole, range[2], range[3], fail) or whole
end

---Moves past a storage in a legacy or tar file, where it is a count followed by that many elements.
---@param input torch.Input
---@param encoding string
---@return {offset: integer, bytes: integer} place of the elements
function storage.pass(input, encoding)
  local header, width = input.file:read(8) or "", core.elementBytes(encoding)
  local count, offset = #header == 8 and string.unpack("<i8", header) or -1, input.file:seek()
  if count < 0 or count > (input.size - offset) // width then input.fail("it is cut short inside its tensors") end
  input.file:seek("cur", count * width)
  return { offset = offset, bytes = count * width }
end

---@param input torch.Input
---@param places table<any, {offset: integer, bytes: integer}> what `pass` gave, by key
---@return torch.pytorch.Fetch
function storage.fetcher(input, places)
  return function(wanted, encoding, count)
    local place = places[wanted.key]
    if not place or place.bytes ~= wanted.bytes then
      input.fail("storage %s is missing or has the wrong size", stored.quote(wanted.key))
    end
    input.file:seek("set", place.offset)
    local into = stored.destination(encoding, { count }, input.keep_types)
    local elements, reason = core.readTensor(input.file, encoding, into)
    return elements or input.fail("%s", reason)
  end
end

return storage
