-- What loading Market-1501 adds to a training step: nnlua bench/loader.lua DATA BACKBONE HEIGHT WIDTH PAIRS
-- Steps on a loaded and on a synthetic batch take turns. Taking a batch starts work on a later one, so each loaded step
-- bears the cost of one.
local data = require "data"
local sys = require "sys"
local torch = require "torch"

local WARM_UP_PAIRS = 1
local size, pair_count = { tonumber(arg[3]), tonumber(arg[4]) }, tonumber(arg[5]) or 0
local step = require "bench.workloads.reid"(arg[2], table.unpack(size))
local samples = require("reid.datasets").load("market1501", arg[1]).train
local mean, std = { 0.485, 0.456, 0.406 }, { 0.229, 0.224, 0.225 }
local loader <close> = data.Loader {
  samples = samples,
  sampler = data.IdentitySampler { labels = samples:column "label", batchSize = 64, instances = 4 },
  transform = require("reid.transforms").training {
    size = size, flip = 0.5, padding = 10, erase = 0.5, mean = mean, std = std,
  },
  workers = 8,
}
assert(pair_count >= 2 and pair_count + WARM_UP_PAIRS <= #loader, "PAIRS must be from 2 to the length of an epoch")

local next_batch, rows = loader:batches(), {}
for pair = 1 - WARM_UP_PAIRS, pair_count do
  local start = sys.clock()
  step(next_batch())
  local middle = sys.clock()
  step()
  rows[pair] = { middle - start, sys.clock() - middle }
end
local seconds = torch.DoubleTensor(rows)
local loaded, synthetic = seconds:select(2, 1), seconds:select(2, 2)
local cost = (loaded - synthetic) * (100 / synthetic:mean())
print(("step: loaded %.3f s, synthetic %.3f s; the loader adds %.1f%% (standard error %.1f)"):format(
  loaded:mean(), synthetic:mean(), cost:mean(), cost:std() / math.sqrt(pair_count)))
