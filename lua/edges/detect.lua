-- Finding edges with a trained network, and writing them for --predict.
local benchmark = require "edges.benchmark"
local dataset = require "edges.dataset"
local dist = require "dist"
local image = require "image"
local sys = require "sys"
local torch = require "torch"
local train = require "train"
local transforms = require "edges.transforms"

local detect = {}

local SCALES, ONE_SCALE = { 0.5, 1, 1.5 }, { 1 }
local QUIET_SECONDS, FALLBACK_THRESHOLD = 5, 0.5

---The probabilities of an edge, at the image's own size, averaged over the scales.
---@param model edges.RCF
---@param cfg table
---@param pixels torch.Tensor RGB bytes
---@return torch.Tensor[] # H x W for each side, and last for their fusion
function detect.maps(model, cfg, pixels)
  local scales, maps = cfg.multi_scale and SCALES or ONE_SCALE, {}
  model:evaluate().size = { pixels:size(2), pixels:size(3) }
  for _, scale in ipairs(scales) do
    for i, logits in ipairs(model:forward(transforms.input(cfg, pixels, scale):unsqueeze(1))) do
      local part = torch.sigmoid(logits[1][1]):div(#scales)
      maps[i] = maps[i] and maps[i]:add(part) or part
    end
  end
  return maps
end

---Writes an image, making its folder. Probabilities are truncated to bytes, as in the original.
---@param path string
---@param map torch.Tensor
function detect.save(path, map)
  sys.makeFolder(sys.parent(path))
  image.save(path, map:dtype() == "byte" and map or (map * 255):byte())
end

---A function to call after each of this rank's images.
---@param run train.Run
---@param title string
---@return fun(done: integer, total: integer)
function detect.progress(run, title)
  local progress, began, ranks = train.Progress(run.log, QUIET_SECONDS), sys.clock(), dist.world:size()
  return function(done, total)
    progress:step(("%s, %d%%"):format(title, 100 * done // total), ranks, sys.clock() - began, total - done)
    began = sys.clock()
  end
end

---Each image's path below the folder, without its ending, unless two images differ in nothing else.
---@param source string
---@param paths string[]
---@return string[]
local function output_names(source, paths)
  if not sys.isFolder(source) then return { dataset.stem(source) } end
  local names, stems, uses = {}, {}, {}
  for i, path in ipairs(paths) do
    names[i] = path:sub(#source:gsub("/+$", "") + 2)
    stems[i] = names[i]:gsub("%.[^./]*$", "")
    uses[stems[i]], uses[names[i]] = (uses[stems[i]] or 0) + 1, (uses[names[i]] or 0) + 1
  end
  for i, stem in ipairs(stems) do names[i] = uses[stem] == 1 and stem or names[i] end
  return names
end

---Writes the fused map of each image three ways: soft, thinned by suppression, and binary. Each rank takes a part.
---@param run train.Run
---@param model edges.RCF
---@param source string an image or a folder
function detect.predict(run, model, source)
  local cfg, world, paths = run.options.config, dist.world, train.images.find(source)
  world:agree("the images", { count = #paths })
  local folder, names, threshold = run:open() .. "/edges", output_names(source, paths), cfg.threshold
  if threshold == 0 then
    threshold = FALLBACK_THRESHOLD
    run.log:notice("These weights have no best threshold; --evaluate finds one, and --threshold sets it")
  end

  local first, last = #paths * world:rank() // world:size() + 1, #paths * (world:rank() + 1) // world:size()
  local progress = detect.progress(run, "Predicting")
  for i = first, last do
    local fused = table.remove(detect.maps(model, cfg, image.load(paths[i], 3, "byte")))
    local thin = benchmark.suppress(fused)
    for kind, map in pairs { soft = fused, thin = thin, binary = benchmark.thin(thin, threshold):mul(255) } do
      detect.save(("%s/%s/%s.png"):format(folder, kind, names[i]), map)
    end
    progress(i - first + 1, last - first + 1)
  end
  dist.patiently(world.barrier, world)
  run.log:info("Wrote the edges of %d image%s to %s: soft, thin, and binary at %.3f", #paths, #paths == 1 and "" or "s",
    folder, threshold)
end

return detect
