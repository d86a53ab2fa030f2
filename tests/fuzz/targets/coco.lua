-- COCO's annotations and results: the checks, and the masks from runs and polygons.
local dataset = require "pose.dataset"
local json = require "sys.json"
local mutate = require "tests.fuzz.mutate"
local score = require "pose.score"
local scratch = require "tests.support.scratch"
local sys = require "sys"

local MAX_PIXELS = 1 << 16 -- of a mask. In use, an image of that size has been found first

local target = {
  tokens = mutate.words [[images annotations categories id image_id category_id width height file_name keypoints
    num_keypoints bbox area iscrowd segmentation size counts skeleton sigmas score left_eye right_eye null true false
    \u0000 \ud800 \" \\ [ ] { } " , : oooooo ooooooo0 O 1e5 -0.0 0.30000000000000004]],
}

local CATEGORY = {
  id = 1, keypoints = { "nose", "left_eye", "right_eye" }, skeleton = { { 1, 2 }, { 1, "right_eye" } },
  sigmas = { 0.1, 0.1, 0.2 },
}

local function person(id, segmentation, labelled, crowd)
  return {
    id = id, image_id = 7, category_id = 1, area = 2000.5, iscrowd = crowd, bbox = { 1, 2, 20, 10.25 },
    keypoints = { 3, 4, 2, 5.5, 6, 1, 0, 0, 0 }, num_keypoints = labelled, segmentation = segmentation,
  }
end

local function annotations(other)
  return json.encode {
    images = { { id = 7, width = 31, height = 24, file_name = "a\\b é.jpg" } },
    annotations = { person(1, { { 1, 1, 9, 2, 4, 8 } }, 3, 0), other },
    categories = { CATEGORY },
  }
end

local sound -- the set that results are about

function target.seeds(path)
  sound = dataset.load { annotations = scratch.write(path, annotations()) }
  return {
    annotations(person(2, { size = { 24, 31 }, counts = "o1e0o0o2AL^7YO\\I" }, 0, 1)),
    annotations(person(2, { size = { 24, 31 }, counts = { 700, 40, 4 } }, 0, 1)),
    annotations(person("b", { { 27.5, 11, 9, 35, -6, 32, 13, 32 }, { 6, 9, 29, 38, 10, 36 } }, 1, 0)),
    annotations(person(2, {}, 0, 0)),
    json.encode { { image_id = 7, category_id = 1, score = 1, keypoints = { 3, 4, 2, 5, 6, 2, 0, 0, 0 }, bbox = {} } },
  }
end

function target.inside(file, pool) return math.random(3) > 1 and mutate.json(file, pool) end

function target.read(path)
  if sys.read(path):find("^%[") then return score.evaluate(sound, score.read(path, sound)).images end
  local report = sys.crc32(sys.read(path)) % 2 == 0 and function() end or nil -- which goes on, as --check-data does
  local set = dataset.load({ annotations = path, training = true, minKeypoints = 2 }, report)
  for _, sample in ipairs(set.samples) do
    dataset.people(sample, set.skeleton)
    if sample.width * sample.height <= MAX_PIXELS then dataset.ignored(sample) end
  end
end

return target
