-- Writes a state dict as torch.save does, with only the instructions that torch.load(weights_only=True) accepts.
local Archive = require "sys.archive"
local core = require "sys.core"
local mistake = require "nnlua.mistake"
local order = require "torch.order"
local stored = require "torch.stored"
local sys = require "sys"
local tree = require "torch.tree"

local FOLDER = "archive/"
local STORAGES = {
  byte = "Byte", int = "Int", long = "Long", half = "Half", bfloat16 = "BFloat16", float = "Float", double = "Double",
}

-- PyTorch's modules take a state without a version for an old one: MNASNet refuses it, and at version 1 changes its
-- own shape. 2 is current for those that look, and the others ignore it.
local MODULE_VERSION = 2

-- Each of these gives the pickle of a value.
local FALSE = "\x89"
local function text(value) return "X" .. ("<s4"):pack(value) end
local function integer(value)
  return value < 1 << 31 and "J" .. ("<i4"):pack(value) or "\x8A\8" .. ("<i8"):pack(value)
end
local function tuple(items) return "(" .. table.concat(items) .. "t" end
local function import(module, name) return ("c%s\n%s\n"):format(module, name) end
local function call(callee, arguments) return callee .. tuple(arguments) .. "R" end
local function with_items(dict, items) return dict .. "(" .. table.concat(items) .. "u" end
local ORDERED_DICT = call(import("collections", "OrderedDict"), {})

---@param tensor torch.Tensor
---@param key integer of its storage
---@return string
local function pickle_tensor(tensor, key)
  local sizes, strides, stride = tensor:size(), {}, 1
  for dim = #sizes, 1, -1 do
    strides[dim], stride = integer(stride), stride * math.max(sizes[dim], 1)
    sizes[dim] = integer(sizes[dim])
  end
  local class = import("torch", STORAGES[tensor:dtype()] .. "Storage")
  local storage = tuple { text "storage", class, text(tostring(key)), text "cpu", integer(tensor:nElement()) } .. "Q"
  local arguments = { storage, integer(0), tuple(sizes), tuple(strides), FALSE, ORDERED_DICT }
  return call(import("torch._utils", "_rebuild_tensor_v2"), arguments)
end

---The state dict's attribute `_metadata`, which has an entry for each module.
---@param names string[]
---@return string
local function pickle_metadata(names)
  local version = with_items("}", { text "version", integer(MODULE_VERSION) })
  local items, listed = { text "", version }, {}
  for _, name in ipairs(names) do
    for dot in name:gmatch("()%.") do
      local module = name:sub(1, dot - 1)
      if not listed[module] then items[#items + 1], listed[module] = text(module) .. version, true end
    end
  end
  return with_items("}", { text "_metadata", with_items(ORDERED_DICT, items) })
end

---@param path string
---@param state table<string, torch.Tensor> written in the order of `torch.keys`
---@param about any plain data, kept in an entry that PyTorch ignores
return function(path, state, about)
  local names, items, storages, keys = order.keys(state), {}, {}, {}
  for i, name in ipairs(names) do
    if not utf8.len(name) then mistake.raise("cannot write %s: the name %s is not UTF-8", path, stored.quote(name)) end
    local tensor = state[name]
    if not keys[tensor] then keys[tensor], storages[#storages + 1] = #storages, tensor end -- tied weights stay tied
    items[i] = text(name) .. pickle_tensor(tensor, keys[tensor])
  end

  sys.replace(path, function(file, check)
    local archive = Archive(file, check)
    archive:add(FOLDER .. "data.pkl", "\x80\2" .. with_items(ORDERED_DICT, items) .. pickle_metadata(names) .. "b.")
    archive:add(FOLDER .. "byteorder", "little")
    for _, tensor in ipairs(storages) do
      local size = tensor:nElement() * core.elementBytes(stored.ENCODINGS[tensor:dtype()])
      local name = FOLDER .. "data/" .. keys[tensor]
      archive:stream(name, size, function() return check(core.writeTensor(file, tensor)) end)
    end
    archive:add(FOLDER .. "version", "3\n")
    if about ~= nil then archive:add(FOLDER .. "nnlua.about", tree.describe(about)) end
    archive:finish()
  end)
end
