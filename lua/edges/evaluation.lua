-- Scoring a network, or anyone's maps, by the BSDS benchmark, and recording the result in the run folder.
local benchmark = require "edges.benchmark"
local check = require "edges.check"
local detect = require "edges.detect"
local dist = require "dist"
local image = require "image"
local input = require "edges.input"
local labels = require "edges.labels"
local maps = require "edges.maps"
local matfile = require "matfile"
local pictures = require "edges.pictures"
local sys = require "sys"

local evaluation = {}

local INSPECTED = 3 -- maps, that must all raise the same doubt

---@param run train.Run
---@param scored edges.Scored
local function results_folder(run, scored)
  return run.path .. "/results" .. (scored.split == "all" and "" or "/" .. scored.split)
end

---@param run train.Run
---@param scored edges.Scored
---@param load fun(path: string): torch.Tensor reads a pair's image, in a loader's worker
---@param map_of (fun(loaded: torch.Tensor, name: string): torch.Tensor)? makes a map of that, unless it is one
---@return edges.Scores
local function score(run, scored, load, map_of)
  local cfg, names = run.options.config, {}
  for i, pair in ipairs(scored.pairs) do names[i] = pair.name end
  local settings = { names = names, thresholds = cfg.thresholds, maxDistance = cfg.max_dist, nms = cfg.nms }
  local tally, examples = benchmark.Tally(settings), pictures.Examples(#names)
  local samples, files = check.samples(scored.pairs)
  local pass = { samples = samples, files = files, batchSize = 1, title = "Scoring image" }
  local decoding = { exif = cfg.exif }
  function pass.transform(pair)
    local loaded, truths = load(pair.image), labels.boundaries(pair.label, decoding)
    labels.checkFit(pair, loaded, truths)
    return loaded, truths
  end
  for place, loaded, truths in run:infer(pass) do
    local map = map_of and map_of(loaded[1], names[place.first]) or loaded[1]
    tally:add(place.first, map, truths[1])
    examples:add(place.first, names[place.first], map_of and loaded[1], map, truths[1])
  end

  local scores, folder = tally:scores(pass.skipped), results_folder(run, scored)
  local left_out = scored.left_out + #pass.skipped
  scores.left_out = left_out > 0 and left_out or nil
  dist.world:onFirst(function() benchmark.write(scores, folder) end)
  examples:show(run, scores)
  run.log:info("%s", benchmark.summary(scores))
  run.log:info("The best threshold is %.3f; the details are in %s", scores.threshold, folder)
  return scores
end

---@param run train.Run
---@param scores table
local function record(run, scores)
  local line = { images = #scores.images }
  for _, name in ipairs { "ods", "ois", "ap", "r50", "threshold", "left_out" } do line[name] = scores[name] end
  run:recordScores(line, "ods")
end

---The files that the original's inference leaves.
---@param folder string
---@param name string
---@param pixels torch.Tensor
---@param sides torch.Tensor[] and last their fusion
local function save_maps(folder, name, pixels, sides)
  for i, map in ipairs(sides) do detect.save(("%s/all/%s-%d.png"):format(folder, name, i), map) end
  detect.save(("%s/all/%s-img.jpg"):format(folder, name), pixels)
  detect.save(("%s/png/%s.png"):format(folder, name), sides[#sides])
  sys.makeFolder(folder .. "/mat")
  matfile.save(("%s/mat/%s.mat"):format(folder, name), "result", sides[#sides])
end

---Scores a network. The best threshold becomes a setting, so that weights saved from now on carry it. Outside training
---the maps are written too.
---@param run train.Run
---@param model edges.RCF
---@param scored edges.Scored
function evaluation.network(run, model, scored)
  local options = run.options
  if not options.training then run:open() end
  local decoding = { exif = options.config.exif }
  local function load(path) return image.load(path, 3, "byte", decoding) end
  local scores = score(run, scored, load, function(pixels, name)
    local sides = detect.maps(model, options.config, pixels)
    if not options.training then save_maps(results_folder(run, scored), name, pixels, sides) end
    return sides[#sides]
  end)
  if options.training or not options.given.threshold then options.config.threshold = scores.threshold end
  record(run, scores)
end

---@param list edges.Pair[] whose images are maps
---@param nms boolean
---@return string?
local function common_doubt(list, nms)
  local doubt = maps.doubt(maps.load(list[1].image), nms)
  for i = 2, math.min(#list, INSPECTED) do
    if not doubt or maps.doubt(maps.load(list[i].image), nms) ~= doubt then return nil end
  end
  return doubt
end

---Scores the maps in a folder, of those images that have one.
---@param run train.Run
---@param folder string
function evaluation.given(run, folder)
  local scored = input.maps(run, folder)
  run:open()
  local scores = score(run, scored, maps.load)
  record(run, scores)
  local doubt = not scores.left_out and common_doubt(scored.pairs, run.options.config.nms)
  if doubt then run.log:notice("The maps in %s %s", folder, doubt) end
end

return evaluation
