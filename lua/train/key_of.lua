-- A number that stands for a text, so that a checkpoint stays small however long the paths that it remembers are.
local sys = require "sys"

---@param text string
---@return integer
return function(text) return sys.crc32(text) << 32 | sys.crc32(text:reverse()) end
