-- The first format of torch.save, which some of torchvision's published weights still have: a tar file. Its member
-- "pickle" refers by number to the members "tensors" and "storages", which are pickles mixed with binary numbers.
local convert = require "torch.pytorch.convert"
local core = require "sys.core"
local limits = require "sys.limits"
local pickle = require "torch.pytorch.pickle"
local storage = require "torch.pytorch.storage"
local stored = require "torch.stored"

local BLOCK, MAX_HEADERS = 512, 32
local REBUILD = { kind = "name", name = "torch._utils._rebuild_tensor" }

---@param input torch.Input
---@return table<string, integer> offsets of the members' contents, by name
local function find_members(input)
  local offsets = {}
  for _ = 1, MAX_HEADERS do
    local header = input.file:read(BLOCK) or ""
    local size = #header == BLOCK and tonumber(header:sub(125, 136):match("^ *([0-7]*)"), 8)
    if not size then break end
    local offset = input.file:seek()
    if size > input.size - offset then input.fail("it is cut short") end
    offsets[header:sub(1, 100):match("^[^\0]*")] = offset
    input.file:seek("cur", size + -size % BLOCK)
  end
  if not (offsets.pickle and offsets.tensors and offsets.storages) then
    input.fail("it is cut short, or is a tar file that torch.save did not write and that needs unpacking")
  end
  return offsets
end

---@param input torch.Input
---@param persistent? fun(id: any): any
---@return any value
---@return torch.Spend
local function next_pickle(input, persistent)
  return pickle.load(input.file, input.size - input.file:seek(), input.fail, persistent)
end

---@param input torch.Input
---@param value any
---@param least integer
---@return any[]
local function list_of(input, value, least)
  return pickle.is(value, "list") and #value >= least and value or input.fail("its list of tensors is damaged")
end

---@param input torch.Input
---@return integer
local function next_count(input) return math.tointeger((next_pickle(input))) or input.fail("a count is damaged") end

---@param input torch.Input
---@param count integer
---@return pickle.Node list
local function next_integers(input, count)
  local bytes, list = input.file:read(8 * count) or "", { kind = "list" }
  if #bytes < 8 * count then input.fail("it is cut short inside its tensors") end
  for i = 1, count do list[i] = string.unpack("<i8", bytes, 8 * i - 7) end
  return list
end

---@param input torch.Input
---@param key any
---@return integer
local function key_of(input, key) return math.type(key) == "integer" and key or input.fail("a key is damaged") end

---@param input torch.Input
---@param nodes table<integer, pickle.Node> gains the storages
---@return torch.pytorch.Fetch
local function read_storages(input, nodes)
  local fail, places = input.fail, {}
  for _ = 1, next_count(input) do
    local entry = list_of(input, next_pickle(input), 3)
    local key, encoding = key_of(input, entry[1]), storage.encoding(entry[3], fail)
    places[key] = storage.pass(input, encoding)
    nodes[key] = storage.new(entry[3], key, places[key].bytes // core.elementBytes(encoding), fail)
  end
  for _, range in ipairs(list_of(input, next_pickle(input), 0)) do
    local whole = nodes[list_of(input, range, 4)[2]] or fail("a storage's range is damaged")
    nodes[key_of(input, range[1])] = storage.part(whole --[[@as torch.pytorch.Storage]], range[3], range[4], fail)
  end
  return storage.fetcher(input, places)
end

---@param input torch.Input
---@param nodes table<integer, pickle.Node> gains the tensors, as the calls that later formats pickle
local function read_tensors(input, nodes)
  for _ = 1, next_count(input) do
    local entry = list_of(input, next_pickle(input), 2)
    local rank = next_integers(input, 1)[1] & 0xFFFFFFFF -- the other half is padding
    if rank > limits.rank then input.fail("one of its tensors %s", stored.TOO_MANY_DIMENSIONS) end
    local sizes, strides, offset = next_integers(input, rank), next_integers(input, rank), next_integers(input, 1)[1]
    if rank == 0 then sizes[1], strides[1] = 0, 1 end -- which then meant an empty tensor
    local arguments = { kind = "list", nodes[entry[2]] or pickle.NONE, offset, sizes, strides }
    nodes[key_of(input, entry[1])] = { kind = "object", class = REBUILD, arguments = arguments }
  end
end

---@param input torch.Input
---@return any
return function(input)
  local offsets, nodes = find_members(input), {}
  input.file:seek("set", offsets.storages)
  local fetch = read_storages(input, nodes)
  input.file:seek("set", offsets.tensors)
  read_tensors(input, nodes)
  input.file:seek("set", offsets.pickle)
  local root, spend = next_pickle(input, function(id)
    if pickle.is(id, "list") then return id[1] end -- a module's class, with its source
    return nodes[tonumber(id)]
  end)
  return convert(root, spend, fetch, input.fail)
end
