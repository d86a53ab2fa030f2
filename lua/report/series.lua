-- A quantity over the steps of a run, in bounded memory: neighbouring steps share a bucket, and buckets double in width
-- when there are too many. The result depends only on the values, so a resumed run draws what an unbroken one does.
local MOST_BUCKETS = 256

---@class report.Bucket
---@field first integer step
---@field last integer
---@field count integer
---@field sum number
---@field low number
---@field high number

---@class report.Series
---@field latest number?
---@field highest number?
---@field highest_step integer?
---@field sum number
---@field private width integer steps in a bucket
---@field private buckets report.Bucket[]
local Series = {}
Series.__index = Series

---@private
---@param new report.Bucket
function Series:append(new)
  local old = self.buckets[#self.buckets]
  if old and (old.first - 1) // self.width == (new.first - 1) // self.width then
    old.last, old.count, old.sum = new.last, old.count + new.count, old.sum + new.sum
    old.low, old.high = math.min(old.low, new.low), math.max(old.high, new.high)
  else
    self.buckets[#self.buckets + 1] = new
  end
end

---@param step integer no less than the one before
---@param value number finite
function Series:add(step, value)
  self.latest, self.sum = value, self.sum + value
  if value > (self.highest or -math.huge) then self.highest, self.highest_step = value, step end
  self:append { first = step, last = step, count = 1, sum = value, low = value, high = value }
  while #self.buckets > MOST_BUCKETS do
    local narrow = self.buckets
    self.buckets, self.width = {}, 2 * self.width
    for _, bucket in ipairs(narrow) do self:append(bucket) end
  end
end

---Each bucket's mean and extremes.
---@return report.Point[]
function Series:points()
  local points = {}
  for i, bucket in ipairs(self.buckets) do
    local middle = (bucket.first + bucket.last) // 2
    points[i] = { x = middle, y = bucket.sum / bucket.count, low = bucket.low, high = bucket.high }
  end
  return points
end

---@return report.Series
return function() return setmetatable({ sum = 0.0, width = 1, buckets = {} }, Series) end
