-- A meter for each of several measurements, as one part of a checkpoint.
local Meter = require "train.meter"

---@class train.Meters
---@field [string] train.Meter
local Meters = {}
Meters.__index = Meters

---Gives each meter the value of its name.
---@param means table<string, number> such as `run:reduce` returns
---@param count integer? how many samples they are the means of
function Meters:add(means, count)
  for name, meter in pairs(self) do meter:add(means[name], count) end
end

---Forgets the values so far.
function Meters:reset()
  for _, meter in pairs(self) do meter:reset() end
end

---What a checkpoint needs of them.
---@return table
function Meters:state()
  local state = {}
  for name, meter in pairs(self) do state[name] = meter:state() end
  return state
end

---Restores what `state` gave.
---@param state table
function Meters:loadState(state)
  for name, meter in pairs(self) do meter:loadState(state[name]) end
end

---A `train.Meter` under each name, which can be saved in a checkpoint as one part.
---@param names string[]
---@param decay number? makes them running means
---@return train.Meters
return function(names, decay)
  local self = {}
  for _, name in ipairs(names) do self[name] = Meter(decay) end
  return setmetatable(self, Meters)
end
