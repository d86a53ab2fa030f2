-- What the report and the preview show of edge detection: some images' maps, and the precision-recall curve.
local dist = require "dist"
local equal_f = require "edges.equal_f"
local image = require "image"
local labels = require "edges.labels"
local report = require "report"
local torch = require "torch"
local transforms = require "edges.transforms"

local pictures = {}

local IMAGES, SIDE = 4, 320
local INK = torch.tensor({ { 255, 255, 255 }, { 0, 0, 0 }, { 255, 170, 60 } }, "byte") -- background, edge, ignored

---Dark on white.
---@param map torch.Tensor H x W: bytes, or floats from 0 to 1
---@return torch.Tensor
local function drawn(map) return 255 - report.thumbnail(map, SIDE) end

---Keeps a few of the images that are being scored.
---@class edges.Examples
---@field package wanted table<integer, boolean>
---@field package tiles {name: string, pictures: torch.Tensor[]}[]
local Examples = {}
Examples.__index = Examples

---@param total integer images
---@return edges.Examples
function pictures.Examples(total)
  local wanted = {}
  for _, number in ipairs(report.spread(IMAGES, total)) do wanted[number] = true end
  return setmetatable({ wanted = wanted, tiles = {} }, Examples)
end

---@param number integer
---@param name string
---@param pixels torch.Tensor? unless only maps are being scored
---@param map torch.Tensor
---@param truth torch.Tensor H x W, or such a map for each annotator
function Examples:add(number, name, pixels, map, truth)
  if not self.wanted[number] then return end
  local marked = truth:ne(0):float()
  local agreement = marked:dim() == 3 and marked:mean(1):sqrt() or marked
  local tile = { drawn(agreement), drawn(map) }
  if pixels then table.insert(tile, 1, report.thumbnail(pixels, SIDE)) end
  self.tiles[#self.tiles + 1] = { name = name, pictures = tile }
end

---@param scores edges.Scores
---@return report.Figure?
local function curve(scores)
  local points = {}
  for _, point in ipairs(scores.curve) do
    local note = ("threshold %.2f, F %.3f"):format(point.threshold, point.f)
    points[#points + 1] = point.recall > 0 and { x = point.recall, y = point.precision, note = note } or nil
  end
  return points[1] and report.chart {
    title = "Precision and recall, over curves of equal F",
    lines = { { name = "precision", points = points, value = scores.precision } },
    mark = { x = scores.recall, y = scores.precision },
    across = "recall", x = { 0, 1 }, y = { 0, 1 }, guides = equal_f, square = true,
  }
end

---Puts all ranks' examples in the report.
---@param run train.Run
---@param scores edges.Scores
function Examples:show(run, scores)
  local shares = dist.world:gather(self.tiles)
  run:show(function()
    local tiles = {}
    for _, share in ipairs(assert(shares)) do
      for _, kept in ipairs(share) do tiles[#tiles + 1] = { caption = kept.name, table.unpack(kept.pictures) } end
    end
    local note = (#tiles[1] == 3 and "The image, its" or "An image's") .. " true boundaries, and its map."
    return { report.gallery { title = "Edge maps", note = note, tiles = tiles, side = SIDE }, curve(scores) }
  end)
end

---@param cfg edges.Preprocessing
---@return train.Preview
function pictures.preview(cfg)
  local function tile(x, classes)
    local colours = INK:index(1, classes:long():view(-1):add(1)):t():reshape(3, classes:size(2), classes:size(3))
    local edges = ("%.1f%% edges"):format(100 * classes:eq(labels.EDGE):float():mean())
    return { transforms.pixels(cfg, x), image.scale(colours, x:size(3), x:size(2), "nearest"), detail = edges }
  end
  local note = "Each augmented image, and its label: black is an edge, and orange is ignored."
  return { note = note, side = 240, tile = tile }
end

return pictures
