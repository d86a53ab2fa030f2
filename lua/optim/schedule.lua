-- Schedules: functions from a time, in epochs or steps, to the factor for `optimizer:setRateFactor`.
local torch = require "torch"

local schedule = {}

---@alias optim.Schedule fun(t: number): number

---`gamma` to the power of how many milestones have been reached.
---@param milestones number[]
---@param gamma number
---@return optim.Schedule
function schedule.steps(milestones, gamma)
  return function(t)
    local reached = 0
    for _, milestone in ipairs(milestones) do
      if milestone <= t then reached = reached + 1 end
    end
    return gamma ^ reached
  end
end

---1 from `length` on. Before that, `factor`, rising in a line towards 1 unless the method is "constant".
---@param length number
---@param factor number
---@param method ("linear"|"constant")?
---@return optim.Schedule
function schedule.warmup(length, factor, method)
  if method and method ~= "linear" and method ~= "constant" then
    torch.fail("a warm-up is 'linear' or 'constant', not '%s'", method)
  end
  return function(t)
    if t >= length then return 1 end
    return method == "constant" and factor or factor + (1 - factor) * t / length
  end
end

---(1 - t / length) ^ power: from 1 at time 0 down to 0 at `length`, where it stays.
---@param length number
---@param power number
---@return optim.Schedule
function schedule.polynomial(length, power)
  return function(t) return (t < length and 1 - t / length or 0) ^ power end
end

---Half a cosine wave: from 1 at time 0 down to `least` at `length`, where it stays.
---@param length number
---@param least number? 0
---@return optim.Schedule
function schedule.cosine(length, least)
  least = least or 0
  return function(t) return t < length and least + (1 - least) * (1 + math.cos(math.pi * t / length)) / 2 or least end
end

---A schedule whose factor is the product of the others'.
---@param ... optim.Schedule
---@return optim.Schedule
function schedule.product(...)
  local schedules = { ... }
  return function(t)
    local factor = 1
    for _, part in ipairs(schedules) do
      factor = factor * part(t)
    end
    return factor
  end
end

return schedule
