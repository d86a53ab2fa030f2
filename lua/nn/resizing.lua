-- Layers that give a map a chosen size: adaptive pooling and bilinear resizing.
local core = require "nn.core"
local define = require "nn.define"
local nn = require "nn.namespace"
local torch = require "torch"

local HEIGHT, WIDTH = 3, 4

---PyTorch's bins along one dimension. They overlap unless `count` divides the size.
---@param pool nn.Op
---@param x torch.Tensor
---@param dim integer
---@param count integer
---@return torch.Tensor
local function pool_bins(pool, x, dim, count)
  local size, bins = x:size(dim), {}
  if size == count then return x end
  for i = 1, count do
    local first, last = (i - 1) * size // count + 1, (i * size + count - 1) // count
    local length = last - first + 1
    bins[i] = pool(x:narrow(dim, first, length), dim == HEIGHT and { kH = length } or { kW = length })
  end
  return torch.cat(bins, dim)
end

---@param x torch.Tensor
---@param pool nn.Op
---@param height integer
---@param width integer
---@return torch.Tensor
local function pool_to(x, pool, height, width)
  local rows, columns = x:size(HEIGHT), x:size(WIDTH)
  if rows == height and columns == width then return x end
  if rows % height == 0 and columns % width == 0 then
    return pool(x, { kH = rows // height, kW = columns // width, dH = rows // height, dW = columns // width })
  end
  return pool_bins(pool, pool_bins(pool, x, WIDTH, width), HEIGHT, height) -- in this order the first maximum wins
end

---Average pooling to a given width and height, whatever the input's.
---@class nn.SpatialAdaptiveAveragePooling: nn.Module

---Max pooling to a given width and height, whatever the input's.
---@class nn.SpatialAdaptiveMaxPooling: nn.Module

---@type table<string, nn.Op>
local pools = { SpatialAdaptiveAveragePooling = core.averagePool, SpatialAdaptiveMaxPooling = core.maxPool }

for name, pool in pairs(pools) do
  local class = define.class(name)
  ---@param width integer
  ---@param height integer
  function class:__init(width, height)
    self.W, self.H = define.count("the width", width), define.count("the height", height or width)
  end
  function class:updateOutput(input) return define.onBatch(input, pool_to, pool, self.H, self.W) end
  function class:describe() return ("%dx%d"):format(self.H, self.W) end
end

---PyTorch's bilinear `interpolate`, without antialiasing, of N x C x H x W or C x H x W. Integers become float.
---@param x torch.Tensor
---@param height integer
---@param width integer
---@param options {alignCorners: boolean?}? false, as in PyTorch
---@return torch.Tensor
function nn.resizeBilinear(x, height, width, options)
  local aligned = define.options("nn.resizeBilinear", options, { alignCorners = false }).alignCorners
  height, width = define.count("the height", height), define.count("the width", width)
  return define.onBatch(x, core.resizeBilinear, height, width, aligned)
end

---@class nn.SpatialUpSamplingBilinear: nn.Module
local Bilinear = define.class "SpatialUpSamplingBilinear"

---Corners are aligned unless told otherwise, as in Torch7.
---@param options integer|{scale: integer?, oheight: integer?, owidth: integer?, alignCorners: boolean?} or the scale
function Bilinear:__init(options)
  if type(options) ~= "table" then options = { scale = options } end
  local defaults = { scale = false, oheight = false, owidth = false, alignCorners = true }
  options = define.options(torch.type(self), options, defaults)
  local size = options.oheight or options.owidth
  if size and options.scale or not (size or options.scale) then
    torch.fail("%s takes either a scale, or oheight and owidth", torch.type(self))
  elseif options.scale then
    self.scale_factor = define.count("the scale", options.scale)
  else
    self.oheight, self.owidth = define.count("oheight", options.oheight), define.count("owidth", options.owidth)
  end
  self.alignCorners = options.alignCorners
end

function Bilinear:updateOutput(input)
  return define.onBatch(input, function(x)
    local height = self.oheight or x:size(HEIGHT) * self.scale_factor
    return core.resizeBilinear(x, height, self.owidth or x:size(WIDTH) * self.scale_factor, self.alignCorners)
  end)
end

function Bilinear:describe()
  local size = self.oheight and ("%dx%d"):format(self.oheight, self.owidth) or "scale " .. self.scale_factor
  return size .. (self.alignCorners and ", corners aligned" or "")
end
