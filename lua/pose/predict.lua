-- --predict: the people in each image, as COCO's results and as drawings.
local counted = require "sys.counted"
local detect = require "pose.detect"
local image = require "image"
local input = require "pose.input"
local train = require "train"

---@param path string
---@return integer?
local function number_in(path) return math.tointeger(tonumber(path:match("%f[^/_\0](%d+)%.%w+$") or "")) end

---Whether all the images are named by different numbers, as COCO's are.
---@param source string
---@return boolean
local function are_numbered(source)
  local seen = {} ---@type table<integer, true>?
  train.images.each(source, function(_, name)
    local number = seen and number_in(name) or 0
    if seen and number > 0 and number < 2 ^ 53 and not seen[number] then seen[number] = true else seen = nil end
  end, { folder = function() end })
  return seen ~= nil
end

---A row for each person.
---@param skeleton pose.Skeleton
---@return train.Table
local function people_table(skeleton)
  local columns = { "person", "score" }
  for _, name in ipairs(skeleton.keypoints) do
    table.move({ name .. "_x", name .. "_y" }, 1, 2, #columns + 1, columns)
  end
  local function rows(record)
    local all = {}
    for i, person in ipairs(record.people) do
      all[i] = { i, person.score }
      for k = 1, #skeleton.keypoints do
        if person.keypoints[3 * k] > 0 then table.move(person.keypoints, 3 * k - 2, 3 * k - 1, 2 * k + 1, all[i]) end
      end
    end
    return all
  end
  return { columns = columns, rows = rows }
end

---@param run train.Run
---@param model pose.OpenPose
return function(run, model)
  local cfg, source = run.options.config, run.options.flags.predict
  local skeleton, people = input.skeleton(cfg), 0
  local name_of, numbered = train.images.namer(source), are_numbered(source)
  local inputs, folder = train.bulk.inputs(run), detect.outputFolder(run, "poses")
  local coco <close> = run.folder and train.results.list(folder .. "/results.json")
  local find = detect.finder(cfg, model, skeleton)

  local decoding = { exif = cfg.exif }
  local function load(path) return image.load(path, 3, "byte", decoding) end
  local function infer(pixels, paths)
    local record = { people = {} }
    for i, result in ipairs(find(pixels[1], 0, ("%s/%s.pose.png"):format(folder, name_of(paths[1])))) do
      record.people[i] = { score = result.score, keypoints = result.keypoints }
    end
    return { record }
  end

  local function deliver(record)
    local result = { file_name = record.path, category_id = skeleton.category }
    result.image_id = numbered and number_in(record.path) or record.number
    for _, person in ipairs(record.people) do
      result.score, result.keypoints, people = person.score, person.keypoints, people + 1
      assert(coco):add(result)
    end
  end

  local job = { load = load, infer = infer, deliver = deliver, table = people_table(skeleton) }
  local count = train.bulk.predict(run, inputs, job)
  run.log:info("Found %d people in %s; wrote %s/results.json, and drawings beside it", people,
    counted(count, "image"), folder)
end
