-- Finding edges with a trained network, and writing them for --predict.
local benchmark = require "edges.benchmark"
local data = require "data"
local dist = require "dist"
local image = require "image"
local sys = require "sys"
local torch = require "torch"
local train = require "train"
local transforms = require "edges.transforms"

local detect = {}

local SCALES, ONE_SCALE = { 0.5, 1, 1.5 }, { 1 }
local FALLBACK_THRESHOLD = 0.5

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

---Writes the fused map of each image three ways: soft, thinned by suppression, and binary. Each rank takes a part.
---@param run train.Run
---@param model edges.RCF
---@param source string an image or a folder
function detect.predict(run, model, source)
  local cfg, world, paths = run.options.config, dist.world, train.images.find(source)
  local folder, names, threshold = run:open() .. "/edges", train.images.outputNames(source, paths), cfg.threshold
  if threshold == 0 then
    threshold = FALLBACK_THRESHOLD
    run.log:notice("These weights have no best threshold; --evaluate finds one, and --threshold sets it")
  end

  local function load(sample) return image.load(sample.path, 3, "byte") end
  local pass = { samples = data.List { path = paths }, transform = load, batchSize = 1, title = "Image" }
  for place, pixels in run:infer(pass) do
    local fused = table.remove(detect.maps(model, cfg, pixels[1]))
    local thin = benchmark.suppress(fused)
    for kind, map in pairs { soft = fused, thin = thin, binary = benchmark.thin(thin, threshold):mul(255) } do
      detect.save(("%s/%s/%s.png"):format(folder, kind, names[place.first]), map)
    end
  end
  dist.patiently(world.barrier, world)
  run.log:info("Wrote the edges of %d image%s to %s: soft, thin, and binary at %.3f", #paths, #paths == 1 and "" or "s",
    folder, threshold)
end

return detect
