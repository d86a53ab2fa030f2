-- Finding edges with a trained network, and writing them for --predict.
local benchmark = require "edges.benchmark"
local csv = require "sys.csv"
local image = require "image"
local sys = require "sys"
local torch = require "torch"
local train = require "train"
local transforms = require "edges.transforms"

local detect = {}

local SCALES, ONE_SCALE = { 0.5, 1, 1.5 }, { 1 }
local FALLBACK_THRESHOLD = 0.5

---@type train.Table
local TABLE = {
  columns = { "width", "height", "edge_pixels", "soft", "thin", "binary" },
  rows = function(maps)
    local soft, thin, binary = csv.path(maps.soft), csv.path(maps.thin), csv.path(maps.binary)
    return { { maps.width, maps.height, maps.edge_pixels, soft, thin, binary } }
  end,
}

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

---Writes the fused map of each image three ways: soft, thinned by suppression, and binary.
---@param run train.Run
---@param model edges.RCF
function detect.predict(run, model)
  local cfg, inputs = run.options.config, train.bulk.inputs(run)
  local folder, name_of, threshold = run:open() .. "/edges", train.images.namer(inputs.source), cfg.threshold
  if threshold == 0 then
    threshold = FALLBACK_THRESHOLD
    run.log:notice("These weights have no best threshold; --evaluate finds one, and --threshold sets it")
  end

  local function load(path) return image.load(path, 3, "byte") end
  local function infer(pixels, paths)
    local fused = table.remove(detect.maps(model, cfg, pixels[1]))
    local thin = benchmark.suppress(fused)
    local binary = benchmark.thin(thin, threshold)
    ---@type table<string, any>
    local record = { width = fused:size(2), height = fused:size(1), edge_pixels = math.tointeger(binary:sum()) }
    for kind, map in pairs { soft = fused, thin = thin, binary = binary:mul(255) } do
      local path = ("%s/%s/%s.png"):format(folder, kind, name_of(paths[1]))
      detect.save(path, map)
      record[kind] = path
    end
    return { record }
  end
  local count = train.bulk.predict(run, inputs, { load = load, infer = infer, table = TABLE })
  run.log:info("Wrote the edges of %d image%s to %s: soft, thin, and binary at %.3f", count, count == 1 and "" or "s",
    folder, threshold)
end

return detect
