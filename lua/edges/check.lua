-- Reads every image and label once, so that a bad one is named before any long work starts.
local data = require "data"
local dist = require "dist"
local image = require "image"
local labels = require "edges.labels"
local mistake = require "nnlua.mistake"

local check = {}

local BATCH = 32

---@param list edges.Pair[]
---@return data.List
function check.samples(list)
  local columns = { image = {}, label = {} }
  for i, pair in ipairs(list) do columns.image[i], columns.label[i] = pair.image, pair.label end
  return data.List(columns)
end

---@param held table<string, torch.Tensor>
---@param threshold number
local function inspector(held, threshold)
  return function(pair)
    local pixels, grey = image.load(pair.image, 3, "byte"), held[pair.label] or labels.grey(pair.label)
    if pixels:size(2) ~= grey:size(1) or pixels:size(3) ~= grey:size(2) then
      mistake.raise("%s is %dx%d, but its label %s is %dx%d", pair.image, pixels:size(3), pixels:size(2), pair.label,
        grey:size(2), grey:size(1))
    end
    return grey:ge(threshold):float():mean()
  end
end

---Each rank reads a part of the pairs.
---@param run train.Run
---@param list edges.Pair[]
---@param held table<string, torch.Tensor>? labels that have been read already, by path
---@return number # the share of a label's pixels that are edges, on average
function check.pairs(run, list, held)
  local cfg, world, sum = run.options.config, dist.world, 0.0
  local inspect = inspector(held or {}, cfg.edge_threshold)
  local pass = { samples = check.samples(list), transform = inspect, batchSize = BATCH, title = "Checking image" }
  for _, shares in run:infer(pass) do sum = sum + shares:sum() end
  return dist.patiently(world.allreduce, world, sum) / #list
end

return check
