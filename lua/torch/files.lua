-- Hands a file to the reader of its format, and a value to the writer.
local signature = require "torch.signature"
local stored = require "torch.stored"
local sys = require "sys"
local torch = require "torch"

local files = {}

local OBJECTS = "nnlua.objects" -- the one key of a saved value that has objects in it

---@alias torch.Format "safetensors"|"pytorch"|"mindspore"|"torch7"

---@class torch.Input a file being read
---@field path string
---@field file file*
---@field size integer
---@field fail torch.Fail
---@field keep_types boolean?

---@type table<string, {format: torch.Format, reader: string?}>
local LAYOUTS = {
  safetensors = { format = "safetensors" },
  zip = { format = "pytorch", reader = "torch.pytorch.zip" },
  legacy = { format = "pytorch", reader = "torch.pytorch.legacy" },
  tar = { format = "pytorch", reader = "torch.pytorch.tar" },
  mindspore = { format = "mindspore", reader = "torch.mindspore" },
  torch7 = { format = "torch7", reader = "torch.torch7.read" },
}

---A file's format, from its first bytes.
---@param path string
---@return torch.Format? nil unless it is a file in a format that is read
function files.identify(path)
  if not sys.isFile(path) then return nil end
  local file <close> = sys.open(path, "rb")
  local layout = signature(file)
  return layout and LAYOUTS[layout].format
end

---@param path string
---@param wanted? fun(name: string, about: any): boolean
---@param keep_types boolean?
local function read(path, wanted, keep_types)
  local opened, size, fail = stored.open(path)
  local file <close> = opened
  local name, description = signature(file)
  local layout = LAYOUTS[name] or fail("it is %s", description)
  local value, about
  if layout.reader then
    local input = { path = path, file = file, size = size, fail = fail, keep_types = keep_types }
    value, about = require(layout.reader)(input)
  else
    value, about = require("torch.safetensors").read(path, wanted, keep_types)
  end
  return value, about, layout.format
end

---@param nodes any
---@return any root
local function unpack_objects(nodes)
  require("nn.untrusted").checkNodes(nodes)
  return require("nn.objects").unpack(nodes)[1]
end

---@param path string
---@param wanted? fun(name: string, about: any): boolean as for `safetensors.read`; other formats are read whole
---@param keep_types boolean? as for `torch.load`
---@return any value
---@return any about the description in a file that we wrote
---@return torch.Format
function files.read(path, wanted, keep_types)
  local value, about, format = stored.blame(path, read, path, wanted, keep_types)
  if format == "safetensors" and type(value) == "table" and value[OBJECTS] then
    value = stored.blame(path, unpack_objects, value[OBJECTS])
  end
  return value, about, format
end

---The description in a file that we wrote. The tensors of a safetensors file take no memory meanwhile.
---@param path string
---@return any
function files.about(path) return (select(2, stored.blame(path, read, path, function() return false end))) end

---@param value any
---@param seen table
---@return boolean
local function holds_object(value, seen)
  if torch.isTensor(value) or torch.type(value) == "torch.LongStorage" or seen[value] then return false end
  if torch.typename(value) then return true end
  if type(value) ~= "table" then return false end
  seen[value] = true
  for _, item in pairs(value) do
    if holds_object(item, seen) then return true end
  end
  return false
end

local function refuse(value, key, owner)
  torch.fail("cannot save the %s '%s' of a %s: a file holds only data", torch.type(value), key, owner)
end

---@param path string
---@param value any
function files.write(path, value)
  if holds_object(value, {}) then value = { [OBJECTS] = require("nn.objects").pack(value, refuse) } end
  require("torch.safetensors").save(path, value)
end

return files
