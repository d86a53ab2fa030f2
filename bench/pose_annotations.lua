-- Loading an annotation file with as many images and people as COCO train2017's.
--   nnlua bench/pose_annotations.lua FILE SAMPLE   writes FILE by repeating the annotation file SAMPLE
--   nnlua bench/pose_annotations.lua FILE          loads it for training, and prints the time and memory taken
local dataset = require "pose.dataset"
local json = require "sys.json"
local sys = require "sys"

local IMAGES, PEOPLE = 118287, 262465

local function generate(path, sample)
  local places = {}
  for place, picture in ipairs(sample.images) do places[picture.id] = place end
  -- Each entry is encoded once, without the numbers that differ between its copies.
  local function opened(entry)
    entry.id, entry.image_id = nil, nil
    return (json.encode(entry):sub(2):gsub("%.0([,%]}])", "%1"):gsub(",", ", "))
  end
  local images, people, homes = {}, {}, {}
  for i, person in ipairs(sample.annotations) do homes[i], people[i] = places[person.image_id], opened(person) end
  for i, picture in ipairs(sample.images) do images[i] = opened(picture) end

  sys.replace(path, function(file, check)
    local copies = (PEOPLE - 1) // #people + 1
    check(file:write('{"images": ['))
    for id = 1, math.max(IMAGES, copies * #images) do
      check(file:write(id > 1 and ", " or "", '{"id": ', id, ", ", images[(id - 1) % #images + 1]))
    end
    check(file:write('], "annotations": ['))
    for id = 1, PEOPLE do
      local copy, i = (id - 1) // #people, (id - 1) % #people + 1
      local home = copy * #images + homes[i]
      check(file:write(id > 1 and ", " or "", '{"id": ', id, ', "image_id": ', home, ", ", people[i]))
    end
    check(file:write('], "categories": ', json.encode(sample.categories), "}"))
  end)
end

local function resident() return tonumber(sys.read("/proc/self/status"):match("VmRSS:%s*(%d+)"), 10) * 1024 end

local function measure(path)
  local before, start = resident(), os.clock()
  local set = dataset.load { annotations = path, training = true }
  print(("%d images and %d people to train on: %.1f s of CPU, %.0f MB at the peak, %.0f MB held")
    :format(#set.samples, set.people, os.clock() - start, sys.peakMemory() / 1e6, (resident() - before) / 1e6))
end

if arg[2] then
  generate(arg[1], assert(json.decode(sys.read(arg[2]))))
else
  measure(arg[1] or require("nnlua.mistake").raise("usage: nnlua bench/pose_annotations.lua FILE [SAMPLE]"))
end
