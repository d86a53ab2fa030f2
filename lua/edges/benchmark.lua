-- The BSDS boundary benchmark. A map is H×W or 1×H×W, and holds bytes, or floats from 0 to 1.
local dist = require "dist"
local files = require "edges.benchmark_files"
local mistake = require "nnlua.mistake"
local torch = require "torch"
local vision = require "vision.core"
local with_defaults = require "torch.options"

local benchmark = { summary = files.summary, write = files.write }

local DEFAULTS = {
  names = {}, thresholds = 99, maxDistance = 0.0075, nms = true, comm = false, map = false, truth = false,
}
local MAX_THRESHOLDS = 1000
local ROUNDING = 1e-5 -- an average or a resampling of probabilities may leave their range by this much

---@class edges.Point
---@field threshold number
---@field recall number
---@field precision number
---@field f number

---@class edges.ImageScore: edges.Point at the image's best threshold
---@field name string

---@class edges.Scores as fractions
---@field ods number
---@field ois number
---@field ap number
---@field r50 number
---@field threshold number of ODS, as are the next two
---@field recall number
---@field precision number
---@field oisRecall number
---@field oisPrecision number
---@field curve edges.Point[] for each threshold
---@field images edges.ImageScore[]
---@field counts torch.Tensor images×thresholds×4: cntR, sumR, cntP and sumP
---@field maxDistance number
---@field nms boolean
---@field left_out integer? bad images, under --skip-bad-images

---@class edges.TallyOptions
---@field names string[] of the images, the same on every rank
---@field thresholds integer? 99 by default
---@field maxDistance number? between matched pixels, as a fraction of the diagonal; 0.0075 by default
---@field nms boolean? false for maps that are already thin
---@field comm dist.Communicator? dist.world by default

---@class edges.ScoreOptions: edges.TallyOptions
---@field map fun(index: integer): torch.Tensor
---@field truth fun(index: integer): torch.Tensor K×H×W for K annotators, or H×W; not 0 on a boundary

local function shape_of(value) return torch.isTensor(value) and table.concat(value:size(), "x") or type(value) end

---@param map torch.Tensor
---@param what string names it
---@return torch.Tensor plane H×W
local function checked(map, what)
  if torch.isTensor(map) and map:dim() == 3 and map:size(1) == 1 then map = map[1] end
  if not torch.isTensor(map) or map:dim() ~= 2 or map:nElement() == 0 then
    mistake.raise("%s must be HxW or 1xHxW, not %s", what, shape_of(map))
  end
  if map:dtype() ~= "byte" then
    local low, high, sum = map:min(), map:max(), map:sum()
    if sum ~= sum then mistake.raise("%s holds values that are not numbers", what) end
    if low < -ROUNDING or high > 1 + ROUNDING then
      mistake.raise("%s must hold values from 0 to 1, not from %g to %g", what, low, high)
    end
  end
  return map
end

local function fractions(map) return map:dtype() == "byte" and map:to("double"):div(255) or map:to("double") end

---Non-maximum suppression: keeps the ridges of a soft map.
---@param map torch.Tensor
---@return torch.Tensor bytes H×W, from 0 to 255
function benchmark.suppress(map) return vision.suppress(fractions(checked(map, "the map"))) end

---Lines one pixel wide through the pixels that reach a threshold.
---@param map torch.Tensor
---@param threshold number? a fraction; without one, every pixel above 0 counts
---@return torch.Tensor bytes H×W, 0 or 1
function benchmark.thin(map, threshold)
  map = checked(map, "the map")
  return vision.thin(threshold and fractions(map):ge(threshold) or map:gt(0))
end

---Collects the counts of images, in any order and on any rank.
---@class edges.Tally
---@field names string[]
---@field maxDistance number
---@field nms boolean
---@field comm dist.Communicator
---@field counts torch.Tensor
---@field additions torch.Tensor for each image
local Tally = {}
Tally.__index = Tally

---@param given edges.TallyOptions
---@return edges.Tally
function benchmark.Tally(given)
  given = with_defaults("the benchmark", given, DEFAULTS)
  local thresholds, distance = given.thresholds, given.maxDistance
  if type(thresholds) ~= "number" or thresholds % 1 ~= 0 or thresholds < 1 or thresholds > MAX_THRESHOLDS then
    mistake.raise("the number of thresholds must be a whole number from 1 to %d, not %s", MAX_THRESHOLDS, thresholds)
  end
  if type(distance) ~= "number" or not (distance >= 0 and distance <= 1) then
    mistake.raise("the maximum distance is a fraction of the diagonal, from 0 to 1, not %s", distance)
  end
  if #given.names == 0 then mistake.raise("there are no images to score") end
  files.stems(given.names) -- so that a clash is found before the work, not after it
  return setmetatable({
    names = given.names, maxDistance = distance, nms = given.nms, comm = given.comm or dist.world,
    counts = torch.empty("long", #given.names, thresholds, 4):fill(0),
    additions = torch.empty("long", { #given.names }):fill(0),
  }, Tally)
end

---@param index integer into the names
---@param map torch.Tensor
---@param truth torch.Tensor K×H×W for K annotators, or H×W; not 0 on a boundary
function Tally:add(index, map, truth)
  local name = self.names[index] or error(("there is no image %s among %d"):format(index, #self.names), 2)
  map = checked(map, "the map of " .. name)
  if torch.isTensor(truth) and truth:dim() == 2 then truth = truth:unsqueeze(1) end
  if not torch.isTensor(truth) or truth:dim() ~= 3 or truth:nElement() == 0 then
    mistake.raise("the ground truth of %s must be HxW or KxHxW, not %s", name, shape_of(truth))
  end
  if truth:size(2) ~= map:size(1) or truth:size(3) ~= map:size(2) then
    mistake.raise("the map of %s is %dx%d, but its ground truth is %dx%d", name, map:size(2), map:size(1),
      truth:size(3), truth:size(2))
  end
  if self.nms then map = vision.suppress(fractions(map)) end
  local counts, reason = vision.countBoundaries(map, truth:ne(0), self.counts:size(2), self.maxDistance)
  self.counts[index]:copy(counts or mistake.raise("cannot score %s: %s", name, reason))
  self.additions[index] = self.additions[index] + 1
end

---@param rows torch.Tensor
---@return any[]
local function points(rows)
  local list = rows:totable()
  for i, row in ipairs(list) do list[i] = { threshold = row[1], recall = row[2], precision = row[3], f = row[4] } end
  return list
end

---Every rank calls this once each image has been added on one of them, and all get the same scores.
---@param skipped integer[]? images that no rank has added, and that the scores are without
---@return edges.Scores
function Tally:scores(skipped)
  local additions = dist.patiently(self.comm.allreduce, self.comm, self.additions:clone()) -- shares take unequal times
  local is_skipped, kept = {}, {}
  for _, index in ipairs(skipped or {}) do is_skipped[index] = true end
  for index, times in ipairs(additions:totable()) do
    if not is_skipped[index] then
      if times ~= 1 then error(("the image %s was added %d times, not once"):format(self.names[index], times), 2) end
      kept[#kept + 1] = index
    end
  end
  local counts = self.comm:allreduce(self.counts:index(1, torch.LongTensor(kept)))
  local scores, curve, best = vision.measureBoundaries(counts)
  scores.curve, scores.images, scores.counts = points(curve), points(best), counts
  scores.maxDistance, scores.nms = self.maxDistance, self.nms
  for place, image in ipairs(scores.images) do image.name = self.names[kept[place]] end
  return scores
end

---Scores a list of images. Each rank takes a share of them, one at a time, and all get the same scores.
---@param given edges.ScoreOptions
---@return edges.Scores
function benchmark.score(given)
  local tally = benchmark.Tally(given)
  for index = tally.comm:rank() + 1, #given.names, tally.comm:size() do
    tally:add(index, given.map(index), given.truth(index))
  end
  return tally:scores()
end

return benchmark
