-- The batch that a loader last handed out, for the report of an anomaly.

---@class data.latest
---@field wanted boolean? nothing is kept otherwise
---@field batch any[]?
---@field names string[]? of its samples
local latest = {}

return latest
