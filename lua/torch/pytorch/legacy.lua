-- What torch.save wrote before PyTorch 1.6: five pickles (a magic number, a version, facts about the machine, the
-- value, and the keys of its storages), and then those storages, which are little-endian whatever the machine.
local convert = require "torch.pytorch.convert"
local pickle = require "torch.pytorch.pickle"
local storage = require "torch.pytorch.storage"

local VERSION = 1001

---@param input torch.Input
---@return any
return function(input)
  local fail, encodings = input.fail, {}
  local function persistent(id)
    local node = storage.referredTo(id, fail)
    if pickle.is(node, "storage") then encodings[node.key] = encodings[node.key] or node.encoding end
    return node
  end
  local function next_pickle() return pickle.load(input.file, input.size - input.file:seek(), fail, persistent) end

  next_pickle()
  if next_pickle() ~= VERSION then fail("it has an unknown version of PyTorch's legacy format") end
  next_pickle()
  local root, spend = next_pickle()
  local keys, places = next_pickle(), {}
  for _, key in ipairs(pickle.is(keys, "list") and keys or fail("its list of storages is damaged")) do
    places[key] = storage.pass(input, encodings[key] or fail("its list of storages is damaged"))
  end
  return convert(root, spend, storage.fetcher(input, places), fail)
end
