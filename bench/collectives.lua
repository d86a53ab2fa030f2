-- Times allreduce, as in: mpiexec -n 2 nnlua bench/collectives.lua
local dist = require "dist"
local sys = require "sys"
local torch = require "torch"

local world = dist.world

local function time(x, repeats)
  local times = {}
  for i = 1, repeats do
    local start = sys.clock()
    world:allreduce(x)
    times[i] = sys.clock() - start
  end
  table.sort(times)
  return times[(repeats + 1) // 2], times[1]
end

if world:rank() == 0 then print(dist.layout()) end
for _, case in ipairs { { 256, 501 }, { 8192, 501 }, { 250000, 51 }, { 6250000, 21 } } do
  local floats, repeats = table.unpack(case)
  local median, best = time(torch.zeros(floats), repeats)
  if world:rank() == 0 then
    print(("%9d bytes: median %8.3f ms, best %8.3f ms"):format(4 * floats, 1e3 * median, 1e3 * best))
  end
end
