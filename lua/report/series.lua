-- A quantity over the steps of a run, in bounded memory: neighbouring steps share a bucket, and buckets double in width
-- when there are too many. The result depends only on the values, so a resumed run draws what an unbroken one does.
local MOST_BUCKETS = 256
local BUCKET = "jjjnnn" -- first step, last step, count, sum, low and high: packed, they take a third of a table's bytes

---@class report.Series
---@field latest number?
---@field highest number?
---@field highest_step integer?
---@field sum number
---@field private width integer steps in a bucket
---@field private buckets string[]
local Series = {}
Series.__index = Series

---@private
---@param bucket string
function Series:append(bucket)
  local buckets, first, last, count, sum, low, high = self.buckets, BUCKET:unpack(bucket)
  if buckets[1] then
    local start, _, old_count, old_sum, old_low, old_high = BUCKET:unpack(buckets[#buckets])
    if (start - 1) // self.width == (first - 1) // self.width then
      low, high = math.min(old_low, low), math.max(old_high, high)
      buckets[#buckets] = BUCKET:pack(start, last, old_count + count, old_sum + sum, low, high)
      return
    end
  end
  buckets[#buckets + 1] = bucket
end

---@param step integer no less than the one before
---@param value number finite
function Series:add(step, value)
  self.latest, self.sum = value, self.sum + value
  if value > (self.highest or -math.huge) then self.highest, self.highest_step = value, step end
  self:append(BUCKET:pack(step, step, 1, value, value, value))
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
    local first, last, count, sum, low, high = BUCKET:unpack(bucket)
    points[i] = { x = (first + last) // 2, y = sum / count, low = low, high = high }
  end
  return points
end

---@return report.Series
return function() return setmetatable({ sum = 0.0, width = 1, buckets = {} }, Series) end
