---@meta profiler.core
-- What C implements of the profiler. Times are in nanoseconds.

---@class profiler.core
---@field start fun(): userdata
---@field stop fun(trace: userdata): profiler.Event[], integer
---@field now fun(): integer
local core = {}

return core
