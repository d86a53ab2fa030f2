-- Scoring a network, or anyone's maps, by the BSDS benchmark, and recording the result in the run folder.
local benchmark = require "edges.benchmark"
local dataset = require "edges.dataset"
local detect = require "edges.detect"
local dist = require "dist"
local image = require "image"
local input = require "edges.input"
local labels = require "edges.labels"
local matfile = require "matfile"
local mistake = require "nnlua.mistake"
local nested = require "nn.nested"
local sys = require "sys"
local train = require "train"

local evaluation = {}

local QUIET_SECONDS = 5

---@param run train.Run
---@param scored edges.Scored
local function results_folder(run, scored)
  return run.path .. "/results" .. (scored.split == "all" and "" or "/" .. scored.split)
end

---@param run train.Run
---@param scored edges.Scored
---@param map_of fun(pair: edges.Pair): torch.Tensor
---@return table scores
local function score(run, scored, map_of)
  local cfg, names = run.options.config, {}
  for i, pair in ipairs(scored.pairs) do names[i] = pair.name end
  local progress, began = train.Progress(run.log, QUIET_SECONDS), sys.clock()
  local function show(done, total)
    progress:step(("Scoring, %d%%"):format(100 * done // total), dist.world:size(), sys.clock() - began, total - done)
    began = sys.clock()
  end
  local scores = benchmark.score {
    names = names,
    map = function(i) return map_of(scored.pairs[i]) end,
    truth = function(i) return labels.boundaries(scored.pairs[i].label) end,
    thresholds = cfg.thresholds,
    maxDistance = cfg.max_dist,
    nms = cfg.nms,
    progress = show,
  }
  local folder = results_folder(run, scored)
  dist.world:onFirst(function() benchmark.write(scores, folder) end)
  run.log:info("%s", benchmark.summary(scores))
  run.log:info("The best threshold is %.3f, over %d images; the details are in %s", scores.threshold, #names, folder)
  return scores
end

---@param run train.Run
---@param scored edges.Scored
---@param scores table
local function record(run, scored, scores)
  local line = { images = #scored.pairs }
  for _, name in ipairs { "ods", "ois", "ap", "r50", "threshold" } do line[name] = scores[name] end
  run:recordScores(line, "ods")
end

---The files that the original's inference leaves.
---@param folder string
---@param name string
---@param pixels torch.Tensor
---@param maps torch.Tensor[]
local function save_maps(folder, name, pixels, maps)
  for i, map in ipairs(maps) do detect.save(("%s/all/%s-%d.png"):format(folder, name, i), map) end
  detect.save(("%s/all/%s-img.jpg"):format(folder, name), pixels)
  detect.save(("%s/png/%s.png"):format(folder, name), maps[#maps])
  sys.makeFolder(folder .. "/mat")
  matfile.save(("%s/mat/%s.mat"):format(folder, name), "result", maps[#maps])
end

---Scores a network. The best threshold becomes a setting, so that weights saved from now on carry it. Outside training
---the maps are written too.
---@param run train.Run
---@param model edges.RCF
---@param scored edges.Scored
function evaluation.network(run, model, scored)
  local options = run.options
  if not options.training then run:open() end
  local scores = score(run, scored, function(pair)
    local pixels = image.load(pair.image, 3, "byte")
    local maps = detect.maps(model, options.config, pixels)
    if not options.training then save_maps(results_folder(run, scored), pair.name, pixels, maps) end
    return maps[#maps]
  end)
  if options.training or not options.given.threshold then options.config.threshold = scores.threshold end
  record(run, scored, scores)
end

---@param path string an image, or a MAT-file as `save_maps` writes
---@return torch.Tensor
local function load_map(path)
  return path:lower():find("%.mat$") and matfile.load(path, "result") or image.load(path, 1, "byte")
end

---Scores the maps in a folder, of those images that have one.
---@param run train.Run
---@param folder string
function evaluation.folder(run, folder)
  if not sys.isFolder(folder) then mistake.raise("there is no folder of maps %s", folder) end
  local set = input.dataset(run)
  local split = input.scoredSplit(run, set)
  local source, list = set.splits[split].labels, {}
  local truths = dataset.labels(set.splits[split])
  local maps = dataset.byStem(folder, { "png", "mat", table.unpack(image.endings) })
  local names = nested.keys(truths)
  if #names == 0 then mistake.raise("there are no truths in %s: expected .mat or .png files", source) end
  for _, name in ipairs(names) do list[#list + 1] = maps[name] and { name = name, label = truths[name] } end
  if #list == 0 then
    mistake.raise("no map in %s is named after a truth in %s, as %s.png would be%s", folder, source, names[1],
      split == "all" and "" or "; --split chooses another split")
  end
  run.log:info("%d of the %d images in %s have a map", #list, #names, source)
  local spare = #nested.keys(maps) - #list
  if spare > 0 then run.log:notice("%d of the maps in %s have no truth there, and are left out", spare, folder) end

  run:open()
  local scored = { split = split, pairs = list }
  record(run, scored, score(run, scored, function(pair) return load_map(maps[pair.name]) end))
end

return evaluation
