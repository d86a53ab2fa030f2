-- A safetensors file whose one tensor, `features`, grows by a row at a time, so that the rows need no memory.
local core = require "sys.core"
local json = require "sys.json"
local mistake = require "nnlua.mistake"
local sys = require "sys"

local HEADER_BYTES = 248

---@class reid.Rows
---@field path string
---@field file file*
---@field width integer
---@field count integer
local Rows = {}
Rows.__index = Rows

---The header is padded to one length, so that it can be written again once the rows are counted.
function Rows:writeHeader()
  local entry = { dtype = "F32", shape = { self.count, self.width }, data_offsets = { 0, 4 * self.count * self.width } }
  local header = json.encode { __metadata__ = { format = "pt" }, features = entry }
  self.file:seek("set")
  sys.append(self.file, self.path, string.pack("<I8", HEADER_BYTES) .. header .. (" "):rep(HEADER_BYTES - #header))
end

---@param row torch.Tensor
function Rows:add(row)
  local written, reason = core.writeTensor(self.file, row)
  if not written then mistake.raise("cannot write %s: %s", self.path, reason) end
  self.count = self.count + 1
end

function Rows:__close()
  local _ <close> = self.file
  self:writeHeader()
end

---@param path string
---@param width integer
---@return reid.Rows
return function(path, width)
  local rows = setmetatable({ path = path, file = sys.open(path, "wb"), width = width, count = 0 }, Rows)
  rows:writeHeader()
  return rows
end
