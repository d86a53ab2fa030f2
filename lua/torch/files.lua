-- Hands a file to the reader of its format.
local signature = require "torch.signature"
local stored = require "torch.stored"
local sys = require "sys"

local files = {}

---@alias torch.Format "safetensors"|"pytorch"|"mindspore"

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
---@param wanted? fun(name: string, about: any): boolean as for `safetensors.read`; other formats are read whole
---@param keep_types boolean? as for `torch.load`
---@return any value
---@return any about the description in a file that we wrote
---@return torch.Format
function files.read(path, wanted, keep_types)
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

return files
