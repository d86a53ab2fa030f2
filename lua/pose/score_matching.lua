-- COCO's keypoint benchmark: object keypoint similarity, greedy matching, and precision over recall.
local annotations = require "pose.annotations"

local matching = {}

local EPSILON = 2.0 ^ -52
local MAX_DETECTIONS = 20 -- in an image
local RECALL_STEPS = 100

-- These round as numpy's linspace does, which decides what falls exactly on one.
local THRESHOLDS = {}
for i = 1, 10 do THRESHOLDS[i] = i < 10 and (i - 1) * ((0.95 - 0.5) / 9) + 0.5 or 0.95 end
local AT_50, AT_75 = 1, 6

local RANGES = { { name = "", 0, 1e10 }, { name = "Medium", 32 ^ 2, 96 ^ 2 }, { name = "Large", 96 ^ 2, 1e10 } }

---@class pose.Detection
---@field keypoints number[]
---@field score number
---@field area number
---@field place integer? breaks ties of score
---@field hits integer? a bit for each range and threshold at which it is a true positive
---@field misses integer? and at which it is a false one

local function bit_of(range, threshold) return 1 << ((range - 1) * #THRESHOLDS + threshold) end

local function within(range, area) return area >= range[1] and area <= range[2] end

---@param detections pose.Detection[]
local function sort_by_score(detections)
  for place, detection in ipairs(detections) do detection.place = place end
  table.sort(detections, function(a, b) return a.score > b.score or a.score == b.score and a.place < b.place end)
end

---@param keypoints number[]
---@param person pose.Person
---@param sigmas number[]
---@return number
local function similarity(keypoints, person, sigmas)
  local sum, count = 0, 0
  local function add(keypoint, dx, dy)
    local distance = (dx * dx + dy * dy) / (2 * sigmas[keypoint]) ^ 2 / (person.area + EPSILON) / 2
    sum, count = sum + math.exp(-distance), count + 1
  end
  for k, x, y in annotations.points(person.points) do add(k, keypoints[3 * k - 2] - x, keypoints[3 * k - 1] - y) end
  if count > 0 then return sum / count end

  -- An unlabelled person may be anywhere near their box.
  local function beyond(at, start, size) return math.max(0, start - size - at, at - (start + 2 * size)) end
  for k = 1, #sigmas do
    add(k, beyond(keypoints[3 * k - 2], person.x, person.width), beyond(keypoints[3 * k - 1], person.y, person.height))
  end
  return sum / count
end

---The free person who is most like a detection, the later on a tie; one who counts comes before any who does not.
---@param similarities number[]
---@param threshold number
---@param counted boolean[]
---@param taken boolean[]
---@return integer?
local function best_match(similarities, threshold, counted, taken)
  local best
  for i = 1, #similarities do
    if similarities[i] >= threshold and not taken[i] then
      if not best or counted[i] and not counted[best] then best = i end
      if counted[i] == counted[best] and similarities[i] >= similarities[best] then best = i end
    end
  end
  return best
end

---@class pose.Tally
---@field sigmas number[]
---@field detections pose.Detection[]
---@field truths integer[] the people who count in each range
local Tally = {}
Tally.__index = Tally

---@param sigmas number[]
---@return pose.Tally
function matching.Tally(sigmas)
  return setmetatable({ sigmas = sigmas, detections = {}, truths = { 0, 0, 0 } }, Tally)
end

---Matches one image. Images come by ascending id, as that breaks ties of score.
---@param people pose.Person[]
---@param detections pose.Detection[] which it reorders and keeps
function Tally:add(people, detections)
  sort_by_score(detections)
  local similarities = {}
  for d = 1, math.min(#detections, MAX_DETECTIONS) do
    local detection, row = detections[d], {}
    for i, person in ipairs(people) do row[i] = similarity(detection.keypoints, person, self.sigmas) end
    similarities[d], detection.hits, detection.misses = row, 0, 0
    table.insert(self.detections, detection)
  end

  for r, range in ipairs(RANGES) do
    local counted = {}
    for i, person in ipairs(people) do
      counted[i] = not person.crowd and person.labelled > 0 and within(range, person.area)
      if counted[i] then self.truths[r] = self.truths[r] + 1 end
    end
    for t, threshold in ipairs(THRESHOLDS) do
      local taken, bit = {}, bit_of(r, t)
      for d, row in ipairs(similarities) do
        local detection, match = detections[d], best_match(row, threshold, counted, taken)
        if match then taken[match] = not people[match].crowd end
        if counted[match] then detection.hits = detection.hits | bit end
        if not match and within(range, detection.area) then detection.misses = detection.misses | bit end
      end
    end
  end
end

---@param detections pose.Detection[] best first
---@param bit integer
---@param truths integer
---@return number precision averaged over recall
---@return number recall
local function measure(detections, bit, truths)
  if truths == 0 then return -1, -1 end
  local precisions, misses = {}, 0 -- at each hit
  for d = 1, #detections do
    local detection = detections[d]
    if detection.misses & bit ~= 0 then misses = misses + 1 end
    if detection.hits & bit ~= 0 then
      local hits = #precisions + 1
      precisions[hits] = hits / (hits + misses + EPSILON)
    end
  end
  for hit = #precisions - 1, 1, -1 do precisions[hit] = math.max(precisions[hit], precisions[hit + 1]) end

  local sum, hit = 0, 1
  for step = 0, RECALL_STEPS do
    while hit / truths < step * (1 / RECALL_STEPS) do hit = hit + 1 end
    sum = sum + (precisions[hit] or 0)
  end
  return sum / (RECALL_STEPS + 1), #precisions / truths
end

---@return table<string, number> figures the ten of a pose.Scores
function Tally:figures()
  sort_by_score(self.detections)
  local figures = {}
  for r, range in ipairs(RANGES) do
    local precisions, recalls = 0, 0
    for t = 1, #THRESHOLDS do
      local precision, recall = measure(self.detections, bit_of(r, t), self.truths[r])
      precisions, recalls = precisions + precision, recalls + recall
      if r == 1 and t == AT_50 then figures.ap50, figures.ar50 = precision, recall end
      if r == 1 and t == AT_75 then figures.ap75, figures.ar75 = precision, recall end
    end
    figures["ap" .. range.name], figures["ar" .. range.name] = precisions / #THRESHOLDS, recalls / #THRESHOLDS
  end
  return figures
end

return matching
