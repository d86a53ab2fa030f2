-- The keypoint scores of a network that gives exactly its targets, which no training can be expected to beat:
-- nnlua bench/pose_ceiling.lua COCO train|val [KEY VALUE ...]
-- The pairs are settings of pose.map_settings that are numbers, true or false.
local dataset = require "pose.dataset"
local decode = require "pose.decode"
local map_settings = require "pose.map_settings"
local mistake = require "nnlua.mistake"
local score = require "pose.score"
local torch = require "torch"

if #arg < 2 or #arg % 2 ~= 0 then mistake.raise "usage: pose_ceiling.lua COCO train|val [KEY VALUE ...]" end
local cfg = {}
for i = 3, #arg, 2 do
  local key, text = arg[i], arg[i + 1]
  local value = tonumber(text) or ({ ["true"] = true, ["false"] = false })[text]
  if type(value) ~= type(map_settings.defaults[key]) or value == nil then
    mistake.raise("cannot set %s to %s", key, text)
  end
  cfg[key] = value
end

local source, reason = dataset.find(arg[1], arg[2])
local file = (source or mistake.raise("%s", reason)).annotations
local taught, results = dataset.load { annotations = file, training = true }, {}
local skeleton = taught.skeleton
for row = 1, #taught.samples do
  local sample = taught.samples[row]
  for _, person in ipairs(decode.ideal(cfg, skeleton, sample.width, sample.height, dataset.people(sample, skeleton))) do
    results[#results + 1] = score.result(skeleton, sample.id, torch.tensor(person.joints), person.score)
  end
end
print(("%d valid people in %d images gave %d detections"):format(taught.people, #taught.samples, #results))
print("Against all annotations:\n" .. score.summary(score.evaluate(dataset.load { annotations = file }, results)))
taught.training = false -- lets it be scored, although it lacks the other people
print("Against the valid people alone:\n" .. score.summary(score.evaluate(taught, results)))
