local options = require "data.options"

---@class data.SyntheticLoader: data.Source
---@field package batch fun(share: data.Share?): any
---@field package shares data.Share[]
---@field package count integer
local SyntheticLoader = require "data.source" "data.SyntheticLoader"

function SyntheticLoader:length() return self.count * math.max(1, #self.shares) end

function SyntheticLoader:shareOf(_, number) return self.shares[(number - 1) % math.max(1, #self.shares) + 1] end

function SyntheticLoader:fetch(epoch, number) return self.batch(self:shareOf(epoch, number)) end

---A loader with no data, for timing: each of an epoch's `length` batches is whatever `batch` returns. With `shares`,
---each is that many pieces, and `batch` is given the one that is wanted.
---@param given {batch: function, length: integer, shares: data.Share[]?}
---@return data.SyntheticLoader
return function(given)
  given = options.check("data.SyntheticLoader", given, { "batch", "length", "shares" })
  if type(given.batch) ~= "function" then error("batch must be a function", 2) end
  local count = options.integer(given, "length", 1)
  local self = { batch = given.batch, count = count, shares = given.shares or {} }
  self.current = { epoch = 1, position = 0 }
  return setmetatable(self, SyntheticLoader)
end
