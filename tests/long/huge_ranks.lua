-- Collectives of more than 2^31 elements, which MPI's counts cannot hold. It needs 13 GB of memory.
--   mpiexec -n 2 nnlua tests/long/huge_ranks.lua
local dist = require "dist"
local torch = require "torch"

local COUNT = (1 << 31) + 5
local world = dist.world
local rank = world:rank()
assert(world:size() == 2, "this needs two ranks")

---Checks both ends, and the elements around 2^31.
local function check(what, bytes, wanted)
  local places = torch.LongTensor { 1, (1 << 31) - 1, 1 << 31, (1 << 31) + 1, COUNT }
  assert(bytes:nElement() == COUNT and bytes:index(1, places):eq(wanted):sum() == places:nElement(), what)
  print(("ok %s on rank %d"):format(what, rank))
end

local bytes = torch.ByteTensor(COUNT)
check("allreduce", world:allreduce(bytes:fill(rank + 1)), 3)
check("broadcast", world:broadcast(bytes:fill(rank + 4), 1), 5)

local part = rank == 1 and bytes:fill(6) or "small"
if rank == 0 then local _ <close> = bytes end
local gathered = world:gather(part, 0)
if gathered then check("gather", gathered[2], 6) end
