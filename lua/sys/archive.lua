-- Writes a zip file whose entries are not compressed. libzip would neither align them for readers that map the file,
-- nor take each one's bytes as they are made. Sizes always have the 64-bit form, so large files are no special case.
local core = require "sys.core"

local ALIGNMENT = 64
local VERSION, UTF8_NAMES, DATE = 45, 1 << 11, 0x21 -- 1 January 1980, so that equal contents give equal files
local ELSEWHERE = 0xFFFFFFFF -- the value is in a 64-bit field
local ZIP64_FIELD, PADDING_FIELD = 0x0001, 0x4246
local CRC_OFFSET = 14

---@class sys.Archive
---@field private file file*
---@field private check fun(result: any, reason: string?): any
---@field private directory string[]
local Archive = {}
Archive.__index = Archive

---The part that an entry's header shares with its line in the directory.
---@param name string
---@param crc integer
---@param extra string
---@return string
local function facts(name, crc, extra)
  return ("<I2I2I2I2I2I4I4I4I2I2"):pack(VERSION, UTF8_NAMES, 0, 0, DATE, crc, ELSEWHERE, ELSEWHERE, #name, #extra)
end

---@param name string
---@param size integer
---@param write fun(): integer writes exactly `size` bytes to the file, and returns their CRC-32
function Archive:stream(name, size, write)
  local file, check = self.file, self.check
  local offset, extra = check(file:seek()), ("<I2s2"):pack(ZIP64_FIELD, ("<I8I8"):pack(size, size))
  local unpadded = offset + 4 + #facts(name, 0, extra) + #name + #extra + 4
  extra = extra .. ("<I2s2"):pack(PADDING_FIELD, ("\0"):rep(-unpadded % ALIGNMENT))
  check(file:write("PK\3\4", facts(name, 0, extra), name, extra))
  local crc = write()
  check(file:seek("set", offset + CRC_OFFSET))
  check(file:write(("<I4"):pack(crc)))
  check(file:seek("end"))

  extra = ("<I2s2"):pack(ZIP64_FIELD, ("<I8I8I8"):pack(size, size, offset))
  local place = ("<I2I2I2I4I4"):pack(0, 0, 0, 0, ELSEWHERE)
  table.insert(self.directory, "PK\1\2" .. ("<I2"):pack(VERSION) .. facts(name, crc, extra) .. place .. name .. extra)
end

---@param name string
---@param text string
function Archive:add(name, text)
  self:stream(name, #text, function()
    self.check(self.file:write(text))
    return core.crc32(text)
  end)
end

function Archive:finish()
  local count, directory, offset = #self.directory, table.concat(self.directory), self.check(self.file:seek())
  local summary = ("<I2I2I4I4I8I8I8I8"):pack(VERSION, VERSION, 0, 0, count, count, #directory, offset)
  self.check(self.file:write(
    directory,
    "PK\6\6", ("<s8"):pack(summary),
    "PK\6\7", ("<I4I8I4"):pack(0, offset + #directory, 1),
    "PK\5\6", ("<I2I2I2I2I4I4I2"):pack(0, 0, 0xFFFF, 0xFFFF, ELSEWHERE, ELSEWHERE, 0)
  ))
end

---@param file file* empty
---@param check fun(result: any, reason: string?): any is given the result of each write, as in `sys.replace`
---@return sys.Archive
return function(file, check) return setmetatable({ file = file, check = check, directory = {} }, Archive) end
