-- Layers that cut, pad, rearrange or reduce a tensor. Where one takes `sample_dims`, an input with more dimensions than
-- that is a batch, and the layer's own dimension does not count the first.
local define = require "nn.define"
local nn = require "nn.namespace"
local torch = require "torch"

local HEIGHT, WIDTH = -2, -1

---One slice along a dimension, without that dimension.
---@class nn.Select: nn.Module
local Select = define.class "Select"

---@param dim integer
---@param index integer
function Select:__init(dim, index) self.dimension, self.index = dim, index end
function Select:updateOutput(input) return input:select(self.dimension, self.index) end

---Some consecutive slices along a dimension.
---@class nn.Narrow: nn.Module
local Narrow = define.class "Narrow"

---@param dim integer
---@param first integer
---@param length integer? 1; -1 reaches the last slice, -2 the one before, and so on
function Narrow:__init(dim, first, length) self.dimension, self.index, self.length = dim, first, length or 1 end

function Narrow:updateOutput(input)
  local size = input:size(self.dimension)
  local first = self.index < 0 and size + 1 + self.index or self.index
  return input:narrow(self.dimension, first, self.length < 0 and size + self.length + 2 - first or self.length)
end

---Of a table {x, indices}, those slices of x along a dimension.
---@class nn.Index: nn.Module
local Index = define.class "Index"

---@param dim integer
function Index:__init(dim) self.dimension = dim end
function Index:updateOutput(input) return define.inputs(input)[1]:index(self.dimension, input[2]) end

---Removes one dimension of size 1, or all of them.
---@class nn.Squeeze: nn.Module
local Squeeze = define.class "Squeeze"

---@param dim integer?
---@param sample_dims integer?
function Squeeze:__init(dim, sample_dims) self.dim, self.numInputDims = dim, sample_dims end

function Squeeze:updateOutput(input)
  if self.dim then return input:squeeze(define.dimension(self.dim, self.numInputDims, input)) end
  local is_lone_sample = define.dimension(1, self.numInputDims, input) > 1 and input:size(1) == 1
  return is_lone_sample and input:squeeze():unsqueeze(1) or input:squeeze()
end

---Adds a dimension of size 1.
---@class nn.Unsqueeze: nn.Module
local Unsqueeze = define.class "Unsqueeze"

---@param dim integer
---@param sample_dims integer?
function Unsqueeze:__init(dim, sample_dims) self.pos, self.numInputDims = dim, sample_dims end
function Unsqueeze:updateOutput(input) return input:unsqueeze(define.dimension(self.pos, self.numInputDims, input)) end

---Exchanges pairs of dimensions, in turn.
---@class nn.Transpose: nn.Module
local Transpose = define.class "Transpose"

---@param ... integer[] pairs
function Transpose:__init(...) self.permutations = { ... } end

function Transpose:updateOutput(input)
  local function dim(index) return define.dimension(index, self.numInputDims, input) end
  for _, pair in ipairs(self.permutations) do input = input:transpose(dim(pair[1]), dim(pair[2])) end
  return input
end

for _, class in ipairs { Squeeze, Unsqueeze, Transpose } do class.setNumInputDims = nn.View.setNumInputDims end

---Repeats its input along a new dimension.
---@class nn.Replicate: nn.Module
local Replicate = define.class "Replicate"

---@param count integer
---@param dim integer? 1
---@param sample_dims integer?
function Replicate:__init(count, dim, sample_dims)
  self.nfeatures, self.dim, self.ndim = define.count("the count", count), dim or 1, sample_dims
end

function Replicate:updateOutput(input)
  local dim, sizes = define.dimension(self.dim or 1, self.ndim, input), input:size()
  table.insert(sizes, dim, self.nfeatures)
  return input:unsqueeze(dim):expand(sizes)
end

---Slices of one value, to join to x along a dimension.
---@param x torch.Tensor
---@param dim integer
---@param count integer
---@param value number
local function filler(x, dim, count, value)
  local sizes = x:size()
  sizes[dim < 0 and #sizes + 1 + dim or dim] = count
  return torch.tensor(value, x:dtype()):expand(sizes)
end

---Adds slices of one value along a dimension.
---@class nn.Padding: nn.Module
local Padding = define.class "Padding"

---@param dim integer
---@param count integer at the end, or if negative at the start
---@param sample_dims integer?
---@param value number? 0
---@param index integer? 1; they go before this slice, counted from that end
function Padding:__init(dim, count, sample_dims, value, index)
  self.dim, self.pad, self.nInputDim, self.value, self.index = dim, count, sample_dims, value or 0, index or 1
end

function Padding:updateOutput(input)
  local dim = define.dimension(self.dim, self.nInputDim, input)
  local size, skipped = input:size(dim), (self.index or 1) - 1
  local before = self.pad > 0 and size - skipped or skipped
  local parts = { filler(input, dim, math.abs(self.pad), self.value) }
  if before > 0 then table.insert(parts, 1, input:narrow(dim, 1, before)) end
  if before < size then table.insert(parts, input:narrow(dim, before + 1, size - before)) end
  return torch.cat(parts, dim)
end

---Pads an image's edges with zeros. A negative amount crops.
---@class nn.SpatialZeroPadding: nn.Module
local ZeroPadding = define.class "SpatialZeroPadding"

---@param left integer
---@param right integer? as the left, and so are the next two
---@param top integer?
---@param bottom integer?
function ZeroPadding:__init(left, right, top, bottom)
  self.pad_l, self.pad_r = define.number("the padding", left), right or left
  self.pad_t, self.pad_b = top or left, bottom or left
end

---@alias nn.Margin fun(x: torch.Tensor, dim: integer, count: integer, end_: 1|-1): torch.Tensor

---@param margin nn.Margin
local function padding_with(margin)
  local function pad(x, dim, before, after)
    local first = 1 + math.max(-before, 0)
    local parts = { x:narrow(dim, first, x:size(dim) + 1 - first - math.max(-after, 0)) }
    if before > 0 then table.insert(parts, 1, margin(x, dim, before, 1)) end
    if after > 0 then table.insert(parts, margin(x, dim, after, -1)) end
    return torch.cat(parts, dim)
  end
  return function(self, input)
    return define.onBatch(input, function(x)
      return pad(pad(x, WIDTH, self.pad_l, self.pad_r), HEIGHT, self.pad_t, self.pad_b)
    end)
  end
end

ZeroPadding.updateOutput = padding_with(function(x, dim, count) return filler(x, dim, count, 0) end)

---Pads an image by repeating its edges.
---@class nn.SpatialReplicationPadding: nn.SpatialZeroPadding
local ReplicationPadding = define.class("SpatialReplicationPadding", "SpatialZeroPadding")

ReplicationPadding.updateOutput = padding_with(function(x, dim, count, edge)
  return x:narrow(dim, edge, 1):expandAs(filler(x, dim, count, 0))
end)

---Pads an image with its mirror images, which do not repeat the edge.
---@class nn.SpatialReflectionPadding: nn.SpatialZeroPadding
local ReflectionPadding = define.class("SpatialReflectionPadding", "SpatialZeroPadding")

ReflectionPadding.updateOutput = padding_with(function(x, dim, count, edge)
  if count >= x:size(dim) then torch.fail("a side of %d is too short to reflect %d", x:size(dim), count) end
  return x:narrow(dim, edge == 1 and 2 or -count - 1, count):index(dim, torch.range(count, 1, -1):long())
end)

---Enlarges an image by repeating each pixel.
---@class nn.SpatialUpSamplingNearest: nn.Module
local Nearest = define.class "SpatialUpSamplingNearest"

---@param scale integer
function Nearest:__init(scale) self.scale_factor = define.count("the scale", scale) end

function Nearest:updateOutput(input)
  return define.onBatch(input, function(x)
    local scale, n, c, h, w = self.scale_factor, table.unpack(x:size())
    return x:unsqueeze(4):unsqueeze(6):expand(n, c, h, scale, w, scale):reshape(n, c, h * scale, w * scale)
  end)
end

---Enlarges an image by spreading each scale^2 channels over a square of pixels.
---@class nn.PixelShuffle: nn.Module
local PixelShuffle = define.class "PixelShuffle"

---@param scale integer
function PixelShuffle:__init(scale) self.upscaleFactor = define.count("the scale", scale) end

function PixelShuffle:updateOutput(input)
  return define.onBatch(input, function(x)
    local scale, n, c, h, w = self.upscaleFactor, table.unpack(x:size())
    local planes = c // (scale * scale)
    return x:reshape(n, planes, scale, scale, h, w):permute(1, 2, 5, 3, 6, 4):reshape(n, planes, h * scale, w * scale)
  end)
end

---The sum along a dimension, which it removes.
---@class nn.Sum: nn.Module
local Sum = define.class "Sum"

---@param dim integer? 1
---@param sample_dims integer?
---@param average boolean? divides by the count
---@param squeeze boolean? false keeps the dimension
function Sum:__init(dim, sample_dims, average, squeeze)
  self.dimension, self.nInputDims, self.sizeAverage, self.squeeze = dim or 1, sample_dims, average, squeeze
end

---@param self nn.Module
---@param input torch.Tensor
---@param reduction string
local function reduce(self, input, reduction)
  local dim = define.dimension(self.dimension, self.nInputDims, input)
  local result = input[reduction](input, dim)
  return self.squeeze ~= false and input:dim() > 1 and result:select(dim, 1) or result
end

function Sum:updateOutput(input) return reduce(self, input, self.sizeAverage and "mean" or "sum") end

---The mean along a dimension, which it removes.
---@class nn.Mean: nn.Sum
local Mean = define.class("Mean", "Sum")
function Mean:updateOutput(input) return reduce(self, input, "mean") end

---The largest along a dimension, which it removes.
---@class nn.Max: nn.Sum
local Max = define.class("Max", "Sum")
function Max:updateOutput(input) return reduce(self, input, "max") end

---The smallest along a dimension, which it removes.
---@class nn.Min: nn.Sum
local Min = define.class("Min", "Sum")
function Min:updateOutput(input) return reduce(self, input, "min") end
