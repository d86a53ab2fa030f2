-- Reads every image and label once, so that a bad one is named before any long work starts.
local data = require "data"
local dist = require "dist"
local image = require "image"
local labels = require "edges.labels"
local mistake = require "nnlua.mistake"
local train = require "train"

local check = {}

local PAIRS_TO_JUDGE_BY = 8

---@param list edges.Pair[]
---@return data.List samples
---@return train.FilesOf files
function check.samples(list)
  local samples = data.gatherList({ "image", "label" }, function(add)
    for _, pair in ipairs(list) do add(pair.image, pair.label) end
  end)
  return samples, function(number) return { samples[number].image, samples[number].label } end
end

---Each rank reads a part of the pairs.
---@param run train.Run
---@param list edges.Pair[]
---@param held table<string, torch.Tensor>? labels that have been read already, by path
---@param load (fun(path: string): torch.Tensor)? if the pairs have something else in place of images
---@return edges.Pair[] good
---@return number # the share of their labels' pixels that are edges, on average
function check.pairs(run, list, held, load)
  local threshold, decoding = run.options.config.edge_threshold, { exif = run.options.config.exif }
  held, load = held or {}, load or function(path) return image.load(path, 3, "byte", decoding) end
  local function inspect(pair)
    local grey = held[pair.label] or labels.grey(pair.label, decoding)
    labels.checkFit(pair, load(pair.image), grey)
    return grey:ge(threshold):float():mean()
  end
  local samples, files = check.samples(list)
  local sum, skipped = train.batches.check(run, { samples = samples, files = files, transform = inspect })

  local good, bad = {}, {}
  for number, pair in ipairs(list) do table.insert(number == skipped[#bad + 1] and bad or good, pair) end
  samples, files = check.samples(bad) -- beside a bad label, the image may be bad too
  train.batches.check(run, { samples = samples, files = files, transform = function(pair) load(pair.image) end })
  return good, dist.patiently(dist.world.allreduce, dist.world, sum) / #good
end

---Refuses images and labels that have changed places. Most of a label is black, and most of a photograph is not.
---@param good edges.Pair[] one or more
function check.roles(good)
  local function is_mostly_black(pixels) return pixels:eq(0):float():mean() > 0.5 end
  for number = 1, #good, math.ceil(#good / PAIRS_TO_JUDGE_BY) do
    if is_mostly_black(labels.grey(good[number].label)) then return end
    if not is_mostly_black(image.load(good[number].image, 3, "byte")) then return end
  end
  mistake.raise("the image %s is mostly black, and its label %s is not; each image goes before its label in a list, "
    .. "and edges are white on black", good[1].image, good[1].label)
end

return check
