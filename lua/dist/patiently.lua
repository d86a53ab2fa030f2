local core = require "dist.core"

---Calls `f(...)` with the timeout off, and returns what it returns.
---@param f function
---@param ... any
---@return any ...
return function(f, ...)
  local limit = core.timeout()
  local _ <close> = setmetatable({}, { __close = function() core.setTimeout(limit) end })
  core.setTimeout(math.huge)
  return f(...)
end
