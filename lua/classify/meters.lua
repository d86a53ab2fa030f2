-- The loss and precision of the latest batch and of all so far, as the original's log lines end.
local Meter = require "train.meter"

---@class classify.Meters
---@field package of table<string, train.Meter>
local Meters = {}
Meters.__index = Meters

---@param means {loss: number, accuracy: number, accuracy5: number}
---@param count integer images
function Meters:add(means, count)
  for name, meter in pairs(self.of) do meter:add(means[name], count) end
end

function Meters:reset()
  for _, meter in pairs(self.of) do meter:reset() end
end

---@return string
function Meters:format()
  local loss, top1, top5 = self.of.loss, self.of.accuracy, self.of.accuracy5
  return ("Loss %.4f (%.4f)\tPrec@1 %.3f (%.3f)\tPrec@5 %.3f (%.3f)"):format(loss.latest, loss.mean,
    100 * top1.latest, 100 * top1.mean, 100 * top5.latest, 100 * top5.mean)
end

---@return table
function Meters:state()
  local state = {}
  for name, meter in pairs(self.of) do state[name] = meter:state() end
  return state
end

---@param state table
function Meters:loadState(state)
  for name, meter in pairs(self.of) do meter:loadState(state[name]) end
end

---@return classify.Meters
return function() return setmetatable({ of = { loss = Meter(), accuracy = Meter(), accuracy5 = Meter() } }, Meters) end
