-- A recipe's profile of one step.
local dist = require "dist"
local profiler = require "profiler"
local sys = require "sys"

local profile = { begin = profiler.start }

---The first rank takes the name as it is; for the others, trace.json becomes trace.rank1.json and so on.
---@param path string
---@param rank integer
---@return string
local function path_of_rank(path, rank)
  local stem, ending = path:match("^(.*[^/])(%.[^./]*)$")
  return rank == 0 and path or ("%s.rank%d%s"):format(stem or path, rank, ending or "")
end

---Logs the tables of what has run since `begin`, and writes this rank's trace.
---@param path string
---@param log train.Log
function profile.finish(path, log)
  local result, rank, ranks = profiler.stop(), dist.world:rank(), dist.world:size()
  log:info("Profile of one step of %.1f ms, by op:\n%s", result.seconds * 1e3, result:table())
  log:info("By shape:\n%s", result:table { byShape = true })
  sys.makeFolder(sys.parent(path))
  result:save(path_of_rank(path, rank), rank)
  local others = ranks > 1 and (", and the other ranks' to %s and so on"):format(path_of_rank(path, 1)) or ""
  log:info("Wrote a trace for Perfetto or Chrome's DevTools to %s%s", path, others)
end

return profile
