-- The mean of a series of numbers, which can be saved in a checkpoint.

---@class train.Meter
---@field mean number
---@field count integer
---@field latest number?
---@field decay number?
local Meter = {}
Meter.__index = Meter

---Forgets the values so far.
function Meter:reset()
  self.mean, self.count = 0.0, 0
end

---Adds a value to the mean.
---@param value number one that is not finite, as after an overflow, stays out of the mean
---@param count integer? how many samples `value` is the mean of
function Meter:add(value, count)
  count, self.latest = count or 1, value
  if value - value ~= 0 then return end
  local share = self.decay and self.count > 0 and 1 - self.decay or count / (self.count + count)
  self.mean, self.count = (1 - share) * self.mean + share * value, self.count + count
end

---What a checkpoint needs of it.
---@return table
function Meter:state() return { mean = self.mean, count = self.count } end

---Restores what `state` gave.
---@param state table
function Meter:loadState(state)
  self.mean, self.count = state.mean, state.count
end

---The mean of a series of numbers, which can be saved in a checkpoint.
---@param decay number? makes it a running mean, which starts at the first value and keeps this share of the old one
---@return train.Meter
return function(decay) return setmetatable({ mean = 0.0, count = 0, decay = decay }, Meter) end
