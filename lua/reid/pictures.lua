-- What the report and the preview show of re-identification: some queries' nearest matches, and the CMC curve.
local image = require "image"
local report = require "report"
local torch = require "torch"

local pictures = {}

local QUERIES, MATCHES, WIDTH, HEIGHT = 6, 10, 64, 128

---@param row {path: string}
---@param exif boolean?
---@param caption string
---@param mark "right"|"wrong"|nil
---@return report.Tile
local function tile(row, exif, caption, mark)
  local picture = image.scale(image.load(row.path, 3, "byte", { exif = exif }), WIDTH, HEIGHT)
  return { picture, caption = caption, mark = mark, source = row.path }
end

---For each query, the gallery's rows from the nearest on.
---@param query torch.Tensor
---@param gallery torch.Tensor
---@param normalize boolean
---@return torch.Tensor
local function nearest_first(query, gallery, normalize)
  local products, lengths = torch.mm(query, gallery:t()), gallery:norm(2, 2):view(1, -1)
  local closeness = normalize and products:cdiv(lengths:clamp(1e-12, math.huge)) or products:csub(lengths ^ 2 / 2)
  return (select(2, closeness:sort(2, true)))
end

---@param set reid.Dataset
---@param query torch.Tensor features
---@param gallery torch.Tensor
---@param scores reid.Scores
---@param options {normalize: boolean?, rerank: boolean?, exif: boolean?} as the scorer and the network had them
---@return report.Figure[]
function pictures.results(set, query, gallery, scores, options)
  local chosen, rows, columns = report.spread(QUERIES, #set.query), {}, MATCHES + 1
  local order = nearest_first(query:index(1, torch.LongTensor(chosen)), gallery, options.normalize or false)
  for i, number in ipairs(chosen) do
    local asked = set.query[number]
    rows[i] = { tile(asked, options.exif, tostring(asked.id)) }
    for _, found in ipairs(order[i]:totable()) do
      local match = set.gallery[found]
      local same = match.id == asked.id
      if not (same and match.camera == asked.camera) then
        table.insert(rows[i], tile(match, options.exif, same and "✓" or "✗", same and "right" or "wrong"))
      end
      if #rows[i] == columns then break end
    end
    columns = #rows[i] -- fewer, in a tiny gallery
  end

  local tiles, points = {}, {}
  for _, row in ipairs(rows) do table.move(row, 1, columns, #tiles + 1, tiles) end
  for rank, share in ipairs(scores.cmc) do points[rank] = { x = rank, y = share } end
  local note = ("A query, then its nearest gallery images%s, without those of the same person from the same camera.")
    :format(options.rerank and " before re-ranking" or "")
  local lines = { { name = "% of queries matched by this rank", points = points } }
  local ranks = { 0, math.max(5, #points) }
  return {
    report.gallery { title = "Ranked matches", note = note, tiles = tiles, columns = columns },
    report.chart { title = "CMC curve", across = "rank", x = ranks, lines = lines, square = true },
  }
end

---@param cfg table
---@param classes string[]
---@return train.Preview
function pictures.preview(cfg, classes)
  local mean, std = cfg.INPUT.PIXEL_MEAN, cfg.INPUT.PIXEL_STD
  return {
    note = "Each is augmented, and has its identity under it.",
    side = HEIGHT,
    tile = function(x, label) return { image.denormalize(x, mean, std), caption = classes[label] } end,
  }
end

return pictures
