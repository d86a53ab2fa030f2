local options = require "data.options"

---@class data.SyntheticLoader: data.Source
---@field package batch fun(): any
---@field package count integer
local SyntheticLoader = require "data.source" "data.SyntheticLoader"

function SyntheticLoader:length() return self.count end

function SyntheticLoader:fetch() return self.batch() end

---A loader with no data, for timing: each of an epoch's `length` batches is whatever `batch` returns.
---@param given {batch: function, length: integer}
---@return data.SyntheticLoader
return function(given)
  options.check(given, { "batch", "length" })
  if type(given.batch) ~= "function" then error("batch must be a function", 2) end
  local count = options.integer(given, "length", 1)
  return setmetatable({ batch = given.batch, count = count, current = { epoch = 1, position = 0 } }, SyntheticLoader)
end
