---@meta profiler.core
-- What C implements of the profiler. Times are in nanoseconds.

---@class profiler.core
---@field start fun(): any
---@field stop fun(trace: any): profiler.Event[], integer
---@field now fun(): integer
local core = {}

return core
