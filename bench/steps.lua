-- Takes a training step for each line of input, and prints its seconds: nnlua bench/steps.lua WORKLOAD [ARGUMENT...]
-- Under mpiexec every second step is data-parallel and the others are each rank's own; a line has every rank's seconds.
local dist = require "dist"
local sys = require "sys"

local step, modules = require("bench.workload").make(table.unpack(arg))
local parallel = dist.parallelize(modules)
local together = false
while dist.world:onFirst(function() return io.read() ~= nil end) do
  for _, module in ipairs(modules) do module.parallel = together and parallel or nil end
  local start = sys.clock()
  step()
  local seconds = dist.world:gather(sys.clock() - start)
  if seconds then io.write(table.concat(seconds, " "), "\n"):flush() end
  together = not together
end
