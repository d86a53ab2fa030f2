---@meta sys.zip

---@class sys.zip.Entry what the archive's directory claims, unchecked
---@field name string
---@field index integer
---@field size integer
---@field packed integer its size in the archive
---@field crc integer

---@class sys.zip.Archive closed by `<close>` or the collector
local Archive = {}

---@return sys.zip.Entry[]? entries
---@return string? reason
function Archive:entries() end

---An entry's contents, as a file that cannot seek. Comparing their CRC-32 is left to the caller.
---@param index integer
---@return file*? file
---@return string? reason
function Archive:open(index) end

---Whether reading an entry has failed for want of memory, which otherwise looks like damage.
---@return boolean
function Archive:lackedMemory() end

---Opens a zip file for reading.
---@param path string
---@return sys.zip.Archive? archive
---@return string? reason
local function open(path) end

return open
