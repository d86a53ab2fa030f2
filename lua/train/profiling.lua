-- --profile: which step of a run is recorded, and where each rank's trace goes.
local dist = require "dist"
local sys = require "sys"

local WARM_STEPS = 5

---@class train.Profiling
---@field package path string
---@field package steps integer made so far
---@field private recording boolean?
local Profiling = {}
Profiling.__index = Profiling

---@param is_last boolean whether --max-steps allows no more
function Profiling:beginStep(is_last)
  self.recording = is_last or self.steps == WARM_STEPS
  if self.recording then require("train.profile").begin() end
end

---@param log train.Log
---@return boolean done
function Profiling:endStep(log)
  self.steps = self.steps + 1
  if not self.recording then return false end
  sys.makeFolder(sys.parent(self.path))
  require("train.profile").finish(self.path, log)
  return true
end

---@param path string the first rank's; rank 1 turns trace.json into trace.rank1.json
---@return train.Profiling
return function(path)
  local rank, stem, ending = dist.world:rank(), path:match("^(.*[^/])(%.[^./]*)$")
  if rank > 0 then path = ("%s.rank%d%s"):format(stem or path, rank, ending or "") end
  return setmetatable({ path = path, steps = 0 }, Profiling)
end
