---@meta matfile.matio
local matio = {}

---A MATLAB array. One of a kind that is not listed has only its sizes.
---@class matfile.Array
---@field sizes integer[]
---@field entries matfile.Array[]? of a cell array
---@field fields table<string, matfile.Array>? of a single struct
---@field encoding string? of real numbers, as sys.core.readTensor names it
---@field bytes string? those numbers, column by column

---Unpacks a zlib stream. A result shorter than `limit` is the whole of it, and its checksum is verified.
---@param packed string
---@param limit integer the most bytes to give
---@return string? plain
---@return string? reason
function matio.inflate(packed, limit) end

---The first variable of a file. matio trusts what it reads, so the bytes must come from matfile.isolate.
---@param bytes string
---@return matfile.Array? variable
---@return string? reason
function matio.decode(bytes) end

return matio
