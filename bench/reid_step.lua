-- Prints the seconds of each training step: nnlua bench/reid_step.lua BACKBONE HEIGHT WIDTH STEPS
-- Under mpiexec every second step is data-parallel and the others are each rank's own; a line has every rank's seconds.
local dist = require "dist"

local step, modules = require "bench.reid_workload"(arg[1], arg[2], arg[3])
local parallel = dist.parallelize(modules)
for number = 1, tonumber(arg[4]) do
  for _, module in ipairs(modules) do module.parallel = number % 2 == 0 and parallel or nil end
  dist.world:barrier()
  local seconds = dist.world:gather(step())
  if seconds then print(table.concat(seconds, " ")) end
end
