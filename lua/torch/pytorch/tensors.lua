-- Tensors from pickled descriptions: PyTorch's views of storages, and numpy's arrays.
local core = require "sys.core"
local limits = require "sys.limits"
local pickle = require "torch.pytorch.pickle"
local stored = require "torch.stored"

local tensors = {}

local NUMPY_ENCODINGS = {
  f2 = "F16", f4 = "F32", f8 = "F64", b1 = "BOOL",
  i1 = "I8", i2 = "I16", i4 = "I32", i8 = "I64", u1 = "U8", u2 = "U16", u4 = "U32",
}

---A storage as a flat tensor. Its bytes are read once, so that tensors which shared them in PyTorch still do.
---@param converter torch.pytorch.Converter
---@param storage any
---@param encoding string? to read its bytes in, if not its own
---@return torch.Tensor
function tensors.elements(converter, storage, encoding)
  if not pickle.is(storage, "storage") then converter.fail("one of its tensors has no storage") end
  encoding = encoding or storage.encoding
  local name, part = encoding .. " " .. storage.key, storage.part
  converter.spend(1, #name)
  local elements = converter.storages[name]
    or converter.fetch(storage, encoding, storage.bytes // core.elementBytes(encoding))
  converter.storages[name] = elements
  if not part then return elements end
  return core.strided(elements, part.first, { part.count }, { 1 })
    or converter.fail("a range reaches outside storage %s", stored.quote(storage.key))
end

---@param list any
---@param length integer
---@return boolean
local function is_integers(list, length)
  if not pickle.is(list, "list") or #list ~= length then return false end
  for _, item in ipairs(list) do
    if math.type(item) ~= "integer" then return false end
  end
  return true
end

---@param converter torch.pytorch.Converter
---@param sizes any
---@return integer
local function count_of(converter, sizes)
  local count, reason = stored.count(pickle.is(sizes, "list") and sizes or { false })
  return count or converter.fail("one of its tensors %s", reason)
end

---@param converter torch.pytorch.Converter
---@param description any[] storage, offset, sizes and strides
---@param encoding string?
---@return torch.Tensor
function tensors.view(converter, description, encoding)
  local storage, offset, sizes, strides = table.unpack(description, 1, 4)
  if pickle.is(sizes, "object") then sizes = sizes.arguments[1] end -- a torch.Size
  local count = count_of(converter, sizes)
  if math.type(offset) ~= "integer" or not is_integers(strides, #sizes) then
    converter.fail("one of its tensors has a damaged offset or strides")
  end
  local elements = tensors.elements(converter, storage, encoding)
  local view = core.strided(elements, offset, sizes, strides)
    or converter.fail("a tensor reaches outside storage %s", stored.quote(storage.key))
  if count > math.max(elements:nElement(), limits.repeatedElements) then
    local label = stored.quote(storage.key)
    converter.fail("a tensor repeats storage %s beyond the limit of %d elements", label, limits.repeatedElements)
  end
  return view
end

---@param dtype any a pickled numpy.dtype
---@return any code such as "f4"
---@return boolean big_endian
function tensors.numpyType(dtype)
  if not pickle.is(dtype, "object") then return nil, false end
  return dtype.arguments[1], pickle.is(dtype.state, "list") and dtype.state[2] == ">"
end

---@param converter torch.pytorch.Converter
---@param data any
---@param dtype any
---@param sizes any
---@param axes any? how to permute the result
---@return torch.Tensor? nil if no tensor has such elements
function tensors.array(converter, data, dtype, sizes, axes)
  local code, big_endian = tensors.numpyType(dtype)
  local encoding = NUMPY_ENCODINGS[code]
  if not encoding then return nil end
  local bytes = converter:value(data)
  if type(bytes) ~= "string" or #bytes ~= count_of(converter, sizes) * core.elementBytes(encoding) then
    converter.fail("the bytes of a numpy array do not match its shape")
  end
  converter.spend(1, #bytes)
  local array = assert(core.readTensor(bytes, encoding, sizes, 0, big_endian))
  if not axes then return array end

  local permuted, strides = {}, {}
  for i, axis in ipairs(is_integers(axes, #sizes) and axes or converter.fail("a numpy array has damaged axes")) do
    if not sizes[axis + 1] then converter.fail("a numpy array has damaged axes") end
    permuted[i], strides[i] = sizes[axis + 1], array:stride(axis + 1)
  end
  return stored.count(permuted) and core.strided(array, 0, permuted, strides)
    or converter.fail("a numpy array has damaged axes")
end

---Like `array`, for elements in which the first dimension varies fastest.
---@param converter torch.pytorch.Converter
---@param data any
---@param dtype any
---@param sizes any
---@return torch.Tensor?
function tensors.fortranArray(converter, data, dtype, sizes)
  count_of(converter, sizes)
  local reversed, axes = { kind = "list" }, { kind = "list" }
  for i = 1, #sizes do reversed[i], axes[i] = sizes[#sizes + 1 - i], #sizes - i end
  return tensors.array(converter, data, dtype, reversed, axes)
end

return tensors
