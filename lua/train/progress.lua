-- Rate and time left: kept up to date on a terminal, and logged now and then.
local Meter = require "train.meter"

local SHOW_SECONDS, LOG_SECONDS = 0.2, 60

---@class train.Progress
---@field private log train.Log
---@field private seconds train.Meter of a step
---@field private samples train.Meter of a step
---@field private until_show number
---@field private until_log number
local Progress = {}
Progress.__index = Progress

---@param seconds number
---@return string
local function duration(seconds)
  local whole = math.ceil(seconds)
  return ("%d:%02d:%02d"):format(whole // 3600, whole // 60 % 60, whole % 60)
end

---Counts a step.
---@param place string where the work stands
---@param samples integer in this step
---@param seconds number that it took
---@param steps_left integer
function Progress:step(place, samples, seconds, steps_left)
  self.seconds:add(seconds)
  self.samples:add(samples)
  self.until_show, self.until_log = self.until_show - seconds, self.until_log - seconds
  local rate, left = self.samples.mean / self.seconds.mean, duration(steps_left * self.seconds.mean)
  local text = ("%s, %.1f samples/s, %s left"):format(place, rate, left)
  if self.until_log <= 0 then
    self.log:info("%s", text)
    self.until_log = LOG_SECONDS
  end
  if self.until_show <= 0 and self.log.terminal then
    self.log:status(text)
    self.until_show = SHOW_SECONDS
  end
end

---Shows the speed of a run and the time left.
---@param log train.Log
---@param quiet_seconds number? of work before the first line in the log
---@return train.Progress
return function(log, quiet_seconds)
  local self = { log = log, seconds = Meter(0.9), samples = Meter(0.9), until_show = 0, until_log = quiet_seconds or 0 }
  return setmetatable(self, Progress)
end
