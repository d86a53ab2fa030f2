-- A label file as a grey map to train on, or as boundaries to score against.
local benchmark = require "edges.benchmark"
local image = require "image"
local mistake = require "nnlua.mistake"
local truth = require "edges.truth"

local labels = {}

labels.BACKGROUND, labels.EDGE, labels.IGNORED = 0, 1, 2

---Whether a label is a MAT-file of annotators' boundaries, as in BSDS500, and not a PNG.
---@param path string
---@return boolean
function labels.isAnnotations(path) return path:lower():find("%.mat$") ~= nil end

---A PNG's first channel, or 255 times the share of annotators who marked each pixel. A mask of 0 and 1 becomes
---one of 0 and 255: resampled as it is, hardly a pixel of its lines would stay an edge.
---@param path string
---@param decoding image.Decoding?
---@return torch.Tensor # H x W bytes
function labels.grey(path, decoding)
  if not labels.isAnnotations(path) then
    local grey = image.load(path, nil, "byte", decoding)[1]
    return grey:max() == 1 and grey:mul(255) or grey
  end
  local boundaries = truth.load(path)
  return boundaries:float():sum(1)[1]:mul(255 / boundaries:size(1)):round():byte()
end

---MAT-files are slow to read, so the grey maps of the first are kept in memory.
---@param list edges.Pair[]
---@param enough integer bytes, after which no more are kept
---@return table<string, torch.Tensor> # by path, without the bad ones, which checking names
function labels.hold(list, enough)
  local held, bytes = {}, 0
  for _, pair in ipairs(list) do
    if bytes < enough and labels.isAnnotations(pair.label) and not held[pair.label] then
      local read, result = mistake.catch(labels.grey, pair.label)
      if read then held[pair.label], bytes = result, bytes + result:nElement() end
    end
  end
  return held
end

---A PNG is thinned, because the benchmark thins what it scores and could never match all of a thick line.
---@param path string
---@param decoding image.Decoding?
---@return torch.Tensor # a map for each annotator, K x H x W or H x W
function labels.boundaries(path, decoding)
  return labels.isAnnotations(path) and truth.load(path) or benchmark.thin(labels.grey(path, decoding))
end

---An image and its label must be of one size.
---@param pair {image: string, label: string}
---@param pixels torch.Tensor
---@param label torch.Tensor
function labels.checkFit(pair, pixels, label)
  local function size_of(x) return ("%dx%d"):format(x:size(x:dim()), x:size(x:dim() - 1)) end
  if size_of(pixels) == size_of(label) then return end
  mistake.raise("%s is %s, but its label %s is %s", pair.image, size_of(pixels), pair.label, size_of(label))
end

---Background where the grey level is 0, an edge from `threshold` up, and ignored elsewhere.
---@param grey torch.Tensor
---@param threshold number above 0
---@return torch.Tensor # bytes
function labels.classify(grey, threshold) return grey:ne(0):mul(labels.IGNORED):csub(grey:ge(threshold)) end

return labels
