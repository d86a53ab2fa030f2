-- Collectives between the processes that mpiexec has started. Without a launcher the world has one rank.
local core = require "dist.core"
local counted = require "sys.counted"
require "dist.communicator"

---@class dist
---@field world dist.Communicator # All the ranks of the job.
local dist = {
  world = core.world,
  timeout = core.timeout,
  setTimeout = core.setTimeout,
  patiently = require "dist.patiently",
  parallelize = (require "dist.parallel"),
}

---A line such as "4 ranks on 2 hosts, 8 threads each". It is not a collective.
---@return string
function dist.layout()
  local ranks, hosts, fewest, most = dist.world:size(), core.layout()
  return ("%s on %s, %s%s%s"):format(counted(ranks, "rank"), counted(hosts, "host"),
    fewest < most and fewest .. " to " or "", counted(most, "thread"), ranks > 1 and " each" or "")
end

return dist
