-- What torch.save writes since PyTorch 1.6: a zip file with one folder, which holds the pickle as data.pkl and each
-- storage as data/KEY.
local convert = require "torch.pytorch.convert"
local core = require "sys.core"
local limits = require "sys.limits"
local open_zip = require "sys.zip"
local pickle = require "torch.pytorch.pickle"
local storage = require "torch.pytorch.storage"
local stored = require "torch.stored"
local tree = require "torch.tree"

local MAX_INFLATION = 1032 -- deflate can do no more
local TOO_LARGE = "%s unpacks to %.0f bytes, which is over the limit of %d for its size"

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
  local prefix, most, unpacked = nil, limits.zipBytes + limits.zipRatio * input.size, 0.0
  for _, entry in ipairs(all or input.fail("its zip directory is damaged: %s", reason)) do
    if entry.packed > input.size or entry.size // MAX_INFLATION > entry.packed then
      input.fail("its entry %s claims more bytes than the file can hold", stored.quote(entry.name))
    end
    prefix, unpacked = prefix or entry.name:match("^([^/]*/)data%.pkl$"), unpacked + entry.size
  end
  if not prefix then input.fail("it is a zip file that torch.save did not write; it may need unpacking") end
  if unpacked > most then input.fail(TOO_LARGE, "it", unpacked, most) end

  local entries = {}
  for _, entry in ipairs(all or {}) do
    if entry.name:sub(1, #prefix) == prefix then entries[entry.name:sub(#prefix + 1)] = entry end
  end
  local function fail(...)
    if archive:lackedMemory() then error("out of memory", 0) end
    return input.fail(...)
  end
  return setmetatable({ archive = archive, entries = entries, fail = fail }, Folder)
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

---An entry that is to be parsed, and not only copied.
---@param name string
---@return sys.zip.Entry?
function Folder:textEntry(name)
  local entry = self.entries[name]
  local most = entry and limits.zipTextBytes + limits.zipTextRatio * entry.packed
  if entry and entry.size > most then self.fail(TOO_LARGE, "its entry " .. name, entry.size, most) end
  return entry
end

---@param name string
---@return string? contents nil if there is no such entry
function Folder:record(name)
  local entry = self:textEntry(name)
  if not entry then return nil end
  if entry.size > limits.headerBytes then
    self.fail("its entry %s has more bytes than the limit of %d", name, limits.headerBytes)
  end
  local file <close> = self:open(entry)
  local text = file:read(entry.size) or ""
  self:check(entry, core.crc32(text))
  return text
end

---@return any root
---@return torch.Spend
function Folder:unpickle()
  local entry = assert(self:textEntry("data.pkl"))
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
  local root, spend = folder:unpickle()
  local value = convert(root, spend, folder:fetcher(input.keep_types), input.fail)
  local about = folder:record("nnlua.about")
  return value, about and tree.decode(about, {}, input.fail)
end
