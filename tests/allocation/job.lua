-- Fails each of nnlua's own allocations in C on one rank of a real job of two, from its start to its end:
--   allocation_test job.lua
-- The job must give the right answer, or end at once and say that memory ran out. MPI's allocations never fail.
local failing = require "failing"
local kinds = require "tests.allocation.kinds"
local nested = require "nn.nested"
local nnlua = require "nnlua"
local ranks = require "tests.support.ranks"
local torch = require "torch"

local function work()
  nnlua.startMPI()
  return require "tests.allocation.collectives"(torch.Tensor { { 1, 2, 3 }, { 4, 5, 6 } }:t())
end

local function be_a_rank(first, last)
  local fails = os.getenv "PMI_RANK" == "1"
  local requests, ok, result = failing.call(fails and kinds.OWN or 0, first, last, work)
  if not ok then
    if fails and last > requests then failing.start(kinds.OWN, 1, kinds.EVER) end -- for the job's last words too
    error(result, 0)
  end
  assert(nested.equal(work(), result), "a wrong answer")
  if fails then print(requests) end
end

if arg[1] then return be_a_rank(math.tointeger(arg[1]), math.tointeger(arg[2])) end

local function run_job(first, last) return ranks.run(2, { arg[0], first, last, env = { NNLUA_TIMEOUT = 30 } }) end

local _, said, complaint = run_job(0, 0)
local requests = assert(math.tointeger(tonumber(said)), complaint)
for _, way in ipairs { { name = "one", further = 0 }, { name = "all from one on", further = kinds.EVER } } do
  local refused = 0
  for n = 1, requests do
    local status, _, errors = run_job(n, n + way.further)
    local is_told = status == 1 and errors:find "out of memory" and not errors:find "timed out"
    assert(status == 0 or is_told, ("failing %s at %d, the status is %d: %s"):format(way.name, n, status, errors))
    refused = refused + status
  end
  print(("failing %s: %d of %d, %d refused"):format(way.name, requests, requests, refused))
  assert(refused > 0, "no failure was noticed")
end
