-- --predict: each image's edges, as maps.
local benchmark = require "edges.benchmark"
local counted = require "sys.counted"
local csv = require "sys.csv"
local detect = require "edges.detect"
local image = require "image"
local train = require "train"

local FALLBACK_THRESHOLD = 0.5

---@type train.Table
local TABLE = {
  columns = { "width", "height", "edge_pixels", "soft", "thin", "binary" },
  rows = function(maps)
    local soft, thin, binary = csv.path(maps.soft), csv.path(maps.thin), csv.path(maps.binary)
    return { { maps.width, maps.height, maps.edge_pixels, soft, thin, binary } }
  end,
}

---Writes the fused map of each image three ways: soft, thinned by suppression, and binary.
---@param run train.Run
---@param model edges.RCF
return function(run, model)
  local cfg, inputs = run.options.config, train.bulk.inputs(run)
  local folder, name_of, threshold = run:open() .. "/edges", train.images.namer(inputs.source), cfg.threshold
  if threshold == 0 then
    threshold = FALLBACK_THRESHOLD
    run.log:notice("These weights have no best threshold; --evaluate finds one, and --threshold sets it")
  end

  local decoding = { exif = cfg.exif }
  local function load(path) return image.load(path, 3, "byte", decoding) end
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
  run.log:info("Wrote the edges of %s to %s: soft, thin, and binary at %.3f", counted(count, "image"), folder,
    threshold)
end
