-- COCO keypoint results: making, gathering, reading, writing and scoring them.
local annotations = require "pose.annotations"
local dataset = require "pose.dataset"
local dist = require "dist"
local json = require "sys.json"
local matching = require "pose.score_matching"
local mistake = require "nnlua.mistake"
local records = require "sys.records"
local sys = require "sys"

local score = {}

---@class pose.Result
---@field image_id integer
---@field category_id integer
---@field score number
---@field keypoints number[] x, y and v of each, in the annotation file's order
---@field bbox number[]?

---Fractions, or -1 where there is nobody to find.
---@class pose.Scores
---@field ap number
---@field ap50 number
---@field ap75 number
---@field apMedium number
---@field apLarge number
---@field ar number
---@field ar50 number
---@field ar75 number
---@field arMedium number
---@field arLarge number
---@field images integer
---@field detections integer

---@param skeleton pose.Skeleton
---@param image_id integer
---@param joints torch.Tensor joints×3: x, y, and above 0 if it was found
---@param confidence number
---@return pose.Result
function score.result(skeleton, image_id, joints, confidence)
  local rows, keypoints = joints:totable(), {}
  for keypoint, joint in ipairs(skeleton.jointOf) do
    local x, y, found = table.unpack(rows[joint])
    local triple = found > 0 and { math.tointeger(x) or x, math.tointeger(y) or y, 2 } or { 0, 0, 0 }
    table.move(triple, 1, 3, 3 * keypoint - 2, keypoints)
  end
  return { image_id = image_id, category_id = skeleton.category, score = confidence, keypoints = keypoints }
end

---Every rank's results, on every rank, by image and then in the order given.
---@param results pose.Result[]
---@return pose.Result[]
function score.gather(results)
  local all, places = {}, {}
  if dist.world:size() == 1 then
    table.move(results, 1, #results, 1, all)
  else
    for _, share in ipairs(dist.world:allgather(results)) do table.move(share, 1, #share, #all + 1, all) end
  end
  for place, result in ipairs(all) do places[result] = place end
  table.sort(all, function(a, b)
    return a.image_id < b.image_id or a.image_id == b.image_id and places[a] < places[b]
  end)
  return all
end

---@param set pose.Set
---@return fun(result: any): string? fault_in
local function checker(set)
  local known, count, is_number = {}, 3 * #set.skeleton.keypoints, annotations.isNumber
  for _, id in ipairs(set.samples:column("id"):totable()) do known[id] = true end
  return function(result)
    if type(result) ~= "table" or not is_number(result.image_id) then return "`image_id` is not a number" end
    if not known[result.image_id] then
      return ("there is no image %.17g in %s"):format(result.image_id, set.annotations)
    end
    if not is_number(result.category_id) then return "`category_id` is not a number" end
    if result.category_id ~= set.skeleton.category then return nil end
    if not is_number(result.score) then return "`score` is not a number" end
    if type(result.keypoints) ~= "table" or #result.keypoints ~= count then
      return ("`keypoints` must hold %d numbers, x, y and v for each of %d"):format(count, count // 3)
    end
    for i = 1, count do
      if not is_number(result.keypoints[i]) then return ("keypoint %d is not three numbers"):format((i + 2) // 3) end
    end
  end
end

---The area that decides in which ranges a stray detection counts. As in cocoapi, it is that of the `bbox` if there is
---one, and otherwise spans all the keypoints, even the zeros of absent ones.
---@param result pose.Result
---@return number
local function area_of(result)
  local box, keypoints = result.bbox, result.keypoints
  if box and annotations.isBox(box) then return box[3] * box[4] end
  local function extent(first)
    local low, high = math.huge, -math.huge
    for i = first, #keypoints, 3 do low, high = math.min(low, keypoints[i]), math.max(high, keypoints[i]) end
    return high - low
  end
  return extent(1) * extent(2)
end

---Scores results on every image of a set. Those of other categories are left out.
---@param set pose.Set
---@param results pose.Result[]
---@return pose.Scores
function score.evaluate(set, results)
  if set.training then error("a set that was loaded for training lacks people, and cannot be scored", 2) end
  local fault_in, by_image, count = checker(set), {}, 0
  for place, result in ipairs(results) do
    local fault = fault_in(result)
    if fault then mistake.raise("result %d: %s", place, fault) end
    if result.category_id == set.skeleton.category then
      local detections = by_image[result.image_id] or {}
      detections[#detections + 1] = { keypoints = result.keypoints, score = result.score, area = area_of(result) }
      by_image[result.image_id], count = detections, count + 1
    end
  end
  local tally = matching.Tally(set.skeleton.sigmas)
  for _, sample in ipairs(set.samples) do tally:add(annotations.unpack(sample.people), by_image[sample.id] or {}) end
  local scores = tally:figures()
  scores.images, scores.detections = #set.samples, count
  return scores
end

---@param scores pose.Scores
---@return string
function score.summary(scores)
  local lines = {}
  for i, kind in ipairs { "ap", "ar" } do
    local cells = {}
    for j, part in ipairs { "", "50", "75", "Medium", "Large" } do
      local figure = scores[kind .. part]
      cells[j] = ("%s%s %s"):format(kind:upper(), part:gsub("^%u.*", { Medium = "m", Large = "l" }),
        figure < 0 and "n/a" or ("%.4f"):format(figure))
    end
    lines[i] = table.concat(cells, "  ")
  end
  return table.concat(lines, "\n")
end

---@param path string
---@param results pose.Result[]
function score.write(path, results)
  sys.makeFolder(sys.parent(path))
  sys.replace(path, function(file, check)
    check(file:write("["))
    for place, result in ipairs(results) do check(file:write(place > 1 and ",\n" or "\n", json.encode(result))) end
    check(file:write("\n]\n"))
  end)
end

---Anything malformed, or about an image that the set lacks, is a mistake.
---@param path string
---@param set pose.Set
---@return pose.Result[]
function score.read(path, set)
  local fault_in, results, relevant = checker(set), {}, false
  local function refuse() mistake.raise("%s is not a list of COCO results", path) end
  local is_list = records(path, function(result, place, member)
    if member then refuse() end
    local fault = fault_in(result)
    if fault then mistake.raise("%s: result %d: %s", path, place, fault) end
    result.image_id = math.tointeger(result.image_id)
    result.category_id = math.tointeger(result.category_id) or result.category_id
    results[place], relevant = result, relevant or result.category_id == set.skeleton.category
  end)
  if not is_list then refuse() end
  if #results > 0 and not relevant then
    mistake.raise("%s: no result has the `category_id` %d that %s uses", path, set.skeleton.category, set.annotations)
  end
  return results
end

---Scores a results file against an annotation file. The images are not needed.
---@param results_path string
---@param annotations_path string
---@return pose.Scores
function score.files(results_path, annotations_path)
  local set = dataset.load { annotations = annotations_path }
  return score.evaluate(set, score.read(results_path, set))
end

return score
