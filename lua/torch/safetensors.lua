-- The safetensors format: the header's length in 8 bytes, a JSON header, and then the tensors' bytes without gaps.
-- What else we store goes into the header's metadata, which other readers ignore.
local core = require "sys.core"
local json = require "sys.json"
local limits = require "sys.limits"
local signature = require "torch.signature"
local stored = require "torch.stored"
local sys = require "sys"
local torch = require "torch"
local tree = require "torch.tree"

local safetensors = {}

local METADATA = "__metadata__"
local VALUE, ABOUT, CHECKSUM = "nnlua.value", "nnlua.about", "nnlua.crc32"
local CHECKSUM_FIELD = '("nnlua%.crc32":")()%x%x%x%x%x%x%x%x"' -- the CRC covers the header, with these digits as zeros

---@class torch.safetensors.Entry
---@field name string
---@field dtype string
---@field shape integer[]
---@field first integer the offset of its first byte
---@field bytes integer

---@param value any
---@return boolean
local function is_flat(value)
  if type(value) ~= "table" or getmetatable(value) then return false end
  for name, item in pairs(value) do
    if type(name) ~= "string" or name == METADATA or not utf8.len(name) or not torch.isTensor(item) then
      return false
    end
  end
  return true
end

---@param value any
---@param about any
---@return table<string, torch.Tensor> tensors
---@return table<string, string> metadata
local function flatten(value, about)
  local tensors, metadata = {}, { format = "pt", [CHECKSUM] = "00000000" }
  if about ~= nil then metadata[ABOUT] = tree.describe(about) end
  if is_flat(value) then return value, metadata end
  metadata[VALUE] = tree.encode(value, function(tensor, place)
    local name = place == "" and "tensor" or place
    while tensors[name] or name == METADATA do name = name .. "_" end
    tensors[name] = tensor
    return name
  end)
  return tensors, metadata
end

---Wider elements go first, so that each tensor is aligned for readers that map the file.
---@param tensors table<string, torch.Tensor>
---@param metadata table<string, string>
---@return string header
---@return string[] names in the file's order
local function lay_out(tensors, metadata)
  local names, widths = {}, {}
  for name, tensor in pairs(tensors) do
    names[#names + 1], widths[name] = name, core.elementBytes(stored.ENCODINGS[tensor:dtype()])
  end
  table.sort(names, function(a, b) return widths[a] > widths[b] or widths[a] == widths[b] and a < b end)

  local fields, first = { [METADATA] = metadata }, 0
  for _, name in ipairs(names) do
    local tensor = tensors[name]
    local after = first + tensor:nElement() * widths[name]
    fields[name] = { dtype = stored.ENCODINGS[tensor:dtype()], shape = tensor:size(), data_offsets = { first, after } }
    first = after
  end
  local header = json.encode(fields)
  return header .. (" "):rep(-#header % 8), names
end

---Like `save`, with a description of the contents that `read` returns and `torch.load` leaves out.
---@param path string
---@param value any
---@param about any plain data
function safetensors.write(path, value, about)
  if type(path) ~= "string" then torch.fail("the path to save to must be a string, not " .. type(path)) end
  local flattened, tensors, metadata = pcall(flatten, value, about)
  if not flattened then torch.fail(tensors) end
  local header, names = lay_out(tensors, metadata)
  if #header > limits.headerBytes then torch.fail("cannot save over 100 MB of plain data; put it in a tensor") end

  sys.replace(path, function(file, check)
    local crc = core.crc32(header)
    check(file:write(string.pack("<I8", #header), header))
    for _, name in ipairs(names) do crc = check(core.writeTensor(file, tensors[name], crc)) end
    local _, digits = header:match(CHECKSUM_FIELD)
    check(file:seek("set", 8 + digits - 1))
    check(file:write(("%08x"):format(crc)))
  end)
end

---Writes a tensor, or nested tensors and plain data. A table from names to tensors is stored under those names.
---@param path string
---@param value any
function safetensors.save(path, value) return safetensors.write(path, value) end

---@param file file*
---@param size integer
---@param fail fun(format: string, ...)
---@return string
local function read_header(file, size, fail)
  local format, description = signature(file)
  if format ~= "safetensors" then fail(format and "it is %s, not a safetensors file" or "it is %s", description) end
  local length = string.unpack("<i8", file:read(8))
  if length > limits.headerBytes then
    fail("its header claims %d bytes, which is over the limit of %d", length, limits.headerBytes)
  end
  if length > size - 8 then fail("it is cut short inside its header") end
  return file:read(length) or fail("its header cannot be read")
end

---@param list any
---@return integer[]? nil unless it is an array of whole numbers from 0
local function whole_numbers(list)
  if type(list) ~= "table" or not json.isArray(list) then return nil end
  local numbers = {}
  for i, number in ipairs(list) do
    numbers[i] = type(number) == "number" and number >= 0 and math.tointeger(number)
    if not numbers[i] then return nil end
  end
  return numbers
end

---@param name string
---@param field any
---@param fail fun(format: string, ...): any
---@return torch.safetensors.Entry
local function parse_entry(name, field, fail)
  local label = stored.quote(name)
  if type(field) ~= "table" or type(field.dtype) ~= "string" then fail("tensor %s has no type", label) end
  local width = core.elementBytes(field.dtype)
    or fail("tensor %s has the type %s, which is not supported", label, stored.quote(field.dtype))
  local shape = whole_numbers(field.shape) or fail("tensor %s has a damaged shape", label)
  local range = whole_numbers(field.data_offsets) or {}
  if #range ~= 2 then fail("tensor %s has damaged offsets", label) end

  local count, reason = stored.count(shape)
  if not count then fail("tensor %s %s", label, reason) end
  if range[2] - range[1] ~= count * width then fail("the bytes of tensor %s do not match its shape", label) end
  return { name = name, dtype = field.dtype, shape = shape, first = range[1], bytes = count * width }
end

---@param header string
---@param available integer the bytes after the header
---@param fail fun(format: string, ...)
---@return torch.safetensors.Entry[] entries in the file's order
---@return table<string, string> metadata
local function parse_header(header, available, fail)
  local fields, reason = json.decode(header)
  if reason and reason:find("nested") then fail("%s", stored.TOO_DEEP) end
  if not fields then fail("its header is damaged: %s", reason) end
  local metadata = type(fields[METADATA]) == "table" and fields[METADATA] or {}
  for _, text in pairs(metadata) do
    if type(text) ~= "string" then fail("its metadata is damaged") end
  end

  local entries = {}
  for name, field in pairs(fields) do
    if name ~= METADATA then entries[#entries + 1] = parse_entry(name, field, fail) end
  end
  table.sort(entries, function(a, b) return a.first < b.first or a.first == b.first and a.bytes < b.bytes end)
  local used = 0
  for _, entry in ipairs(entries) do
    if entry.first ~= used then fail("tensor %s overlaps another or follows a gap", stored.quote(entry.name)) end
    used = used + entry.bytes
    if used > available then fail("it is cut short inside tensor %s", stored.quote(entry.name)) end
  end
  if used < available then fail("it has %d bytes after its last tensor", available - used) end
  return entries, metadata
end

---What `save` wrote, or another program's file as a table from names to tensors, and the description given to `write`.
---@param path string
---@param wanted? fun(name: string, about: any): boolean tensors that it turns down take no memory and read as false
---@param keep_types boolean? as for `torch.load`
---@return any value
---@return any about
function safetensors.read(path, wanted, keep_types)
  local opened, size, fail = stored.open(path)
  local file <close> = opened
  local header = read_header(file, size, fail)
  local entries, metadata = parse_header(header, size - 8 - #header, fail)
  local about = metadata[ABOUT] and tree.decode(metadata[ABOUT], {}, fail)

  local tensors, crc = {}, core.crc32((header:gsub(CHECKSUM_FIELD, '%100000000"', 1)))
  for _, entry in ipairs(entries) do
    if not wanted or wanted(entry.name, about) then
      local tensor = stored.destination(entry.dtype, entry.shape, keep_types or metadata[CHECKSUM] ~= nil)
      tensors[entry.name], crc = core.readTensor(file, entry.dtype, tensor, crc)
      if not tensors[entry.name] then fail("%s", crc) end
    else
      tensors[entry.name], crc = false, stored.checksum(file, entry.bytes, crc)
    end
  end
  if metadata[CHECKSUM] and metadata[CHECKSUM] ~= ("%08x"):format(crc) then
    fail("it is damaged: its checksum does not match")
  end

  if not metadata[VALUE] then return tensors, about end
  return tree.decode(metadata[VALUE], tensors, fail), about
end

---Like `torch.load`, for safetensors alone.
---@param path string
---@return any
function safetensors.load(path)
  if type(path) ~= "string" then torch.fail("the path to load must be a string, not " .. type(path)) end
  return (safetensors.read(path))
end

return safetensors
