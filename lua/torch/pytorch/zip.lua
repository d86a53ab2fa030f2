-- What torch.save writes since PyTorch 1.6: a zip file with one folder, which holds the pickle as data.pkl and each
-- storage as data/KEY.
local convert = require "torch.pytorch.convert"
local core = require "sys.core"
local open_zip = require "sys.zip"
local pickle = require "torch.pytorch.pickle"
local storage = require "torch.pytorch.storage"
local stored = require "torch.stored"
local tree = require "torch.tree"

local MAX_INFLATION = 1032 -- deflate's limit
local MAX_PICKLE_INFLATION, SMALL_PICKLE = 100, 1 << 20 -- a byte of pickle costs far more than a byte of tensor
local MAX_RECORD = 1 << 26

---@class torch.pytorch.Folder
---@field archive sys.zip.Archive
---@field entries table<string, sys.zip.Entry> by their names within it
---@field fail torch.Fail
local Folder = {}
Folder.__index = Folder

---@param input torch.Input
---@param archive sys.zip.Archive
---@return torch.pytorch.Folder
local function find_folder(input, archive)
  local all, reason = archive:entries()
  local prefix, left = nil, input.size
  for _, entry in ipairs(all or input.fail("its zip directory is damaged: %s", reason)) do
    if entry.packed > left or entry.size // MAX_INFLATION > entry.packed then
      input.fail("its entry %s claims more bytes than the file can hold", stored.quote(entry.name))
    end
    prefix, left = prefix or entry.name:match("^([^/]*/)data%.pkl$"), left - entry.packed
  end
  if not prefix then input.fail("it is a zip file that torch.save did not write; it may need unpacking") end

  local entries = {}
  for _, entry in ipairs(all or {}) do
    if entry.name:sub(1, #prefix) == prefix then entries[entry.name:sub(#prefix + 1)] = entry end
  end
  return setmetatable({ archive = archive, entries = entries, fail = input.fail }, Folder)
end

---@param entry sys.zip.Entry
---@return file*
function Folder:open(entry)
  local file, reason = self.archive:open(entry.index)
  return file or self.fail("its entry %s cannot be read: %s", stored.quote(entry.name), reason)
end

---@param entry sys.zip.Entry
---@param crc integer? nil if the entry could not be read to its end
function Folder:check(entry, crc)
  if not crc or crc ~= entry.crc and entry.crc ~= 0 then -- PyTorch can be told to write zeros
    self.fail("its entry %s is damaged: its checksum does not match", stored.quote(entry.name))
  end
end

---@param name string
---@return string? contents nil if there is no such entry
function Folder:record(name)
  local entry = self.entries[name]
  if not entry then return nil end
  if entry.size > MAX_RECORD then self.fail("its entry %s is too large", stored.quote(entry.name)) end
  local file <close> = self:open(entry)
  local text = file:read(entry.size) or ""
  self:check(entry, core.crc32(text))
  return text
end

---@return any root
---@return integer size
function Folder:unpickle()
  local entry = self.entries["data.pkl"]
  if entry.size > SMALL_PICKLE + MAX_PICKLE_INFLATION * entry.packed then
    self.fail("its pickle inflates to an absurd size")
  end
  local trial <close> = self:open(entry)
  self:check(entry, stored.checksum(trial, entry.size, 0))
  local file <close> = self:open(entry)
  return pickle.load(file, entry.size, self.fail, function(id) return storage.referredTo(id, self.fail) end)
end

---@param keep_types boolean?
---@return torch.pytorch.Fetch
function Folder:fetcher(keep_types)
  local byte_order = self:record("byteorder") or "little"
  if byte_order ~= "little" and byte_order ~= "big" then self.fail("its byte order is %s", stored.quote(byte_order)) end
  return function(wanted, encoding, count)
    local entry = self.entries["data/" .. wanted.key]
    if not entry or entry.size ~= wanted.bytes then
      self.fail("storage %s is missing or has the wrong size", stored.quote(wanted.key))
    end
    local file <close> = self:open(entry)
    local into = stored.destination(encoding, { count }, keep_types)
    local elements, crc = core.readTensor(file, encoding, into, 0, byte_order == "big")
    self:check(entry, elements and crc)
    return elements --[[@as torch.Tensor]]
  end
end

---@param input torch.Input
---@return any value
---@return any about
return function(input)
  local archive <close>, reason = open_zip(input.path)
  if not archive then return input.fail("it is a zip file that is cut short or damaged (%s)", reason) end
  local folder = find_folder(input, archive)
  if folder.entries["constants.pkl"] then
    input.fail("it is a TorchScript archive, which is not supported; save the model's state_dict() with torch.save")
  end
  local root, size = folder:unpickle()
  local value = convert(root, size, folder:fetcher(input.keep_types), input.fail)
  local about = folder:record("nnlua.about")
  return value, about and tree.decode(about, {})
end
