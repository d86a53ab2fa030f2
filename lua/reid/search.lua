-- --predict with --gallery: each query's nearest images in a folder, as a table and as a picture.
local csv = require "sys.csv"
local features = require "reid.features"
local image = require "image"
local lineup = require "reid.lineup"
local read_gallery = require "reid.gallery"
local sys = require "sys"
local torch = require "torch"
local train = require "train"

local USUAL_TOP = 10

---@alias reid.Match {path: string, similarity: number}

---@type train.Table
local TABLE = {
  columns = { "rank", "match", "similarity", "picture" },
  rows = function(record)
    local rows = {}
    for rank, match in ipairs(record.matches) do
      rows[rank] = { rank, csv.path(match.path), match.similarity, csv.path(record.picture) }
    end
    return rows
  end,
}

---The nearest first, without the query itself if it lies in the gallery.
---@param gallery reid.Gallery
---@param query {path: string, feature: torch.Tensor}
---@param count integer
---@return reid.Match[]
local function nearest(gallery, query, count)
  local matches, taken = {}, math.min(count, #gallery.paths - 1) + 1
  local similarities, rows = torch.mv(gallery.features, query.feature):topk(taken, 1, true)
  for i, row in ipairs(rows:totable()) do
    if #matches < count and not sys.isSameFile(gallery.paths[row], query.path) then
      matches[#matches + 1] = { path = gallery.paths[row], similarity = math.min(1.0, similarities[i]) }
    end
  end
  return matches
end

---@param run train.Run
---@param model reid.Baseline
return function(run, model)
  local flags, inputs = run.options.flags, train.bulk.inputs(run)
  local gallery, name_of = read_gallery(run, model, flags.gallery), train.images.namer(inputs.source)
  local stem = train.results.freeStem(run:open() .. "/matches", ".csv", "")
  local job = features.job(run, model, true)
  job.title, job.table = "Query", TABLE
  function job.deliver(record)
    record.matches, record.feature = nearest(gallery, record, flags.top or USUAL_TOP), nil
    record.picture = ("%s/%s.jpg"):format(stem, name_of(record.path))
    sys.makeFolder(sys.parent(record.picture))
    image.save(record.picture, lineup(record.path, record.matches, run.options.config.exif), { quality = 90 })
    if sys.isFolder(inputs.source) then return end
    for rank, match in ipairs(record.matches) do
      run.log:print(("%3d  %6.3f  %s"):format(rank, match.similarity, match.path))
    end
  end
  local count = train.bulk.predict(run, inputs, job, stem .. ".csv")
  run.log:info("Searched %d images for %d %s; the pictures are in %s", #gallery.paths, count,
    count == 1 and "query" or "queries", stem)
end
