-- Torch7's stopwatches.
local core = require "sys.core"
---@class torch
---@field Timer fun(): torch.Timer
local torch = require "torch"

---A stopwatch, which runs from when it is made.
---@class torch.Timer
---@field private banked {real: number, user: number}
---@field private since {real: number, user: number}?
local Timer = torch.class("torch.Timer", nil, torch)

local function now() return { real = core.clock(), user = os.clock() } end

function Timer:__init() self:reset():resume() end

---Seconds so far: `real` by the clock and `user` of all threads' processor time. That includes `sys`, which is 0.
---@return {real: number, user: number, sys: number}
function Timer:time()
  local times, present = { sys = 0 }, now()
  for kind, banked in pairs(self.banked) do
    times[kind] = banked + (self.since and present[kind] - self.since[kind] or 0)
  end
  return times
end

---Goes back to 0. If it was running, it runs on.
---@return self
function Timer:reset()
  self.banked, self.since = { real = 0, user = 0 }, self.since and now()
  return self
end

---Pauses it.
---@return self
function Timer:stop()
  local times = self:time()
  self.banked, self.since = { real = times.real, user = times.user }, nil
  return self
end

---Runs on after `stop`.
---@return self
function Timer:resume()
  self.since = self.since or now()
  return self
end

---The clock's reading, for `torch.toc`.
---@return number
function torch.tic() return core.clock() end

---The seconds since `torch.tic` gave `start`.
---@param start number
---@return number
function torch.toc(start) return core.clock() - start end
