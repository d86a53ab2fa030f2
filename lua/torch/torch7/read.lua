-- Torch7's files. Each value is a tag and its contents; a table or object also has a number, by which later values
-- refer to it. Stored functions are skipped unread, and no class's `__init` or `read` is called.
local Sizes = require "torch.sizes"
local core = require "sys.core"
local limits = require "sys.limits"
local mistake = require "nnlua.mistake"
local source = require "torch.torch7.source"
local stored = require "torch.stored"
local torch = require "torch"

local NIL, NUMBER, STRING, TABLE, OBJECT, BOOLEAN = 0, 1, 2, 3, 4, 5
local FUNCTION, OLD_SHARED_FUNCTION, SHARED_FUNCTION = 6, 7, 8
local LEAST_VALUE_BYTES = 8

local ENCODINGS = {
  Byte = "U8", Char = "I8", Short = "I16", Int = "I32", Long = "I64", Half = "F16", Float = "F32", Double = "F64",
}

---Stands for every function in a file.
local function stored_function() torch.fail "this function came from a Torch7 file, and stored code is never run" end

---@class torch.torch7.Reader
---@field source torch.torch7.Source
---@field fail torch.Fail
---@field seen table<integer, any>
---@field depth integer
---@field models nn.Torch7File what its modules share
local Reader = {}
Reader.__index = Reader

---@param count integer of items
---@return integer
function Reader:checked(count)
  return count >= 0 and count or self.fail("it is damaged: it has a count of %d", count)
end

function Reader:string() return self.source.bytes(self.source.int()) end

function Reader:skipFunction()
  self:string()
  self:value() -- its upvalues, which later values may refer to
  return stored_function
end

---@param into table
---@param count integer
function Reader:pairs(into, count)
  for _ = 1, self:checked(count) do
    local key = self:value()
    if key == nil or key ~= key then self.fail "it is damaged: a table has a key that is nil or NaN" end
    into[key] = self:value()
  end
  return into
end

---@param value any
---@return boolean
local function is_storage(value) return torch.isTypeOf(value, "torch.Storage") and torch.isTensor(value.elements) end

---@param encoding string
function Reader:tensor(encoding)
  local rank = self.source.int()
  if rank > limits.rank then self.fail("one of its tensors %s", stored.TOO_MANY_DIMENSIONS) end
  local sizes, strides, offset = self.source.longs(rank), self.source.longs(rank), self.source.long()
  local storage = self:value()
  if rank == 0 or storage == nil then return torch.empty(core.elementType(encoding), 0) end
  local count, reason = stored.count(sizes)
  if not count then self.fail("one of its tensors %s", reason) end
  return is_storage(storage) and core.strided(storage.elements, offset - 1, sizes, strides)
    or self.fail "it is damaged: a tensor reaches outside its storage"
end

---@param encoding string
function Reader:storage(encoding)
  local elements = self.source.elements(encoding, self.source.long())
  return elements:storage()
end

local placeholders = setmetatable({}, { __mode = "v" })

---An object of a class that is not defined here. It has its fields and its class's name.
---@param name string
local function placeholder(name)
  local class = placeholders[name] or setmetatable({ __name = name, __typename = name }, {})
  placeholders[name] = class
  return setmetatable({}, class)
end

---Outside a tensor, a short LongStorage is a list of sizes.
---@param fields table
local function convert_sizes(fields)
  for key, value in pairs(fields) do
    if is_storage(value) and value.elements:dtype() == "long" and #value <= limits.rank then
      fields[key] = setmetatable(value:totable(), Sizes)
    end
  end
  return fields
end

---@param number integer
---@param name string
function Reader:instance(number, name)
  local modules = require "nn.from_torch7"
  local module = modules.blank(name)
  local is_users = not (name:find "^torch%." or name:find "^nngraph%.") -- those here have other fields
  local object = module or is_users and require("nn.objects").blank(name) or placeholder(name)
  self.seen[number] = object
  local fields = self:value()
  if type(fields) ~= "table" or getmetatable(fields) then
    self.fail("it holds a %s, which has a file format of its own", stored.quote(name))
  end
  for _ in pairs(fields) do self.models.spend(1) end -- which other objects may have too
  if module then return modules.fill(module, name, fields, self.models) end
  for key, value in pairs(fields) do rawset(object, key, value) end
  return object
end

---@param number integer
function Reader:object(number)
  local name = self:string()
  if name:find "^V %d+$" then name = self:string() end -- the oldest files have no version
  local element, kind = name:match "^torch%.(%a*)(Tensor)$"
  if not element then element, kind = name:match "^torch%.(%a*)(Storage)$" end
  local encoding = element and ENCODINGS[element == "Cuda" and "Float" or element:gsub("^Cuda", "")]
  if encoding then return kind == "Tensor" and self:tensor(encoding) or self:storage(encoding) end
  if name ~= "tds.Hash" and name ~= "tds.Vec" then return self:instance(number, name) end

  local items, count = {}, self.source.long()
  if name == "tds.Hash" then return self:pairs(items, count) end
  for i = 1, self:checked(count) do items[i] = self:value() end
  return items
end

---@param tag integer
function Reader:numbered(tag)
  local number = self.source.int()
  if self.seen[number] ~= nil then return self.seen[number] end
  if tag == TABLE then
    self.seen[number] = {}
    return convert_sizes(self:pairs(self.seen[number], self.source.int()))
  end
  if tag ~= OBJECT then self.seen[number] = stored_function end
  self.seen[number] = tag == OBJECT and self:object(number) or self:skipFunction()
  return self.seen[number]
end

---@return any
function Reader:value()
  local tag = self.source.int()
  if tag == NIL then return nil end
  if tag == BOOLEAN then return self.source.int() == 1 end
  if tag == STRING then return self:string() end
  if tag == NUMBER then -- Lua 5.1 has no integers, and sizes and counts should print as such
    local number = self.source.double()
    return math.abs(number) <= 2 ^ 53 and math.tointeger(number) or number
  end
  if not (tag == TABLE or tag == OBJECT or tag == FUNCTION or tag == OLD_SHARED_FUNCTION or tag == SHARED_FUNCTION) then
    self.fail("it is damaged: it has a value of the unknown kind %d", tag)
  end
  if self.depth == limits.torch7Nesting then self.fail("it is nested deeper than the limit of %d", self.depth) end
  self.depth = self.depth + 1
  local value = tag == FUNCTION and self:skipFunction() or self:numbered(tag)
  self.depth = self.depth - 1
  return value
end

---@param input torch.Input
---@param from torch.torch7.Source
---@return boolean
---@return any
local function attempt(input, from)
  input.file:seek "set"
  local models = { parameters = {}, spend = stored.budget(input.size // LEAST_VALUE_BYTES, 0, input.fail) }
  local reader = setmetatable({ source = from, fail = input.fail, seen = {}, depth = 0, models = models }, Reader)
  local read, result = pcall(reader.value, reader)
  if not read then mistake.passOnLackOfMemory(result) end
  return read, result
end

---@param input torch.Input
---@return any
return function(input)
  local is_text = input.file:read(2):find "\n" ~= nil
  local read, result = attempt(input, is_text and source.text(input) or source.binary(input, 8))
  if read then return result end
  if not is_text then -- nothing in the file says how wide a long is
    local read_narrow, narrow = attempt(input, source.binary(input, 4))
    if read_narrow and input.file:seek() == input.size then return narrow end
  end
  error(result, 0)
end
