---@meta runtime.core
-- What libnnlua says of itself, in any program that has loaded it.

---@class runtime.core
---@field version string
---@field home string the folder that holds lua/, models/ and recipes/
local core = {}

function core.provideGlobals() end

function core.startMPI() end

return core
