---@meta runtime.core
-- What libnnlua says of itself, in any program that has loaded it.

---@class runtime.core
---@field version string
---@field home string the folder that holds lua/, models/ and recipes/
local core = {}

function core.provideGlobals() end

function core.startMPI() end

---Like package.searchpath, but a lack of memory never passes for a missing file.
---@param name string
---@param path string
---@return string?
function core.searchPath(name, path) end

return core
