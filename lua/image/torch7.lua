-- The kernels and colour spaces that Torch7's tutorials use.
---@class image
local image = require "image"
local torch = require "torch"

local YUV = { { 0.299, 0.587, 0.114 }, { -0.14713, -0.28886, 0.436 }, { 0.615, -0.51499, -0.10001 } }

---A bell curve, centred in a vector.
---@param size integer? 3
---@param sigma number? its deviation, as a share of the size; 0.25
---@param amplitude number? 1
---@param normalize boolean? makes its sum 1
---@return torch.Tensor
function image.gaussian1D(size, sigma, amplitude, normalize)
  size = size or 3
  local distances = (torch.range(1, size) - (size + 1) / 2) / ((sigma or 0.25) * size)
  local curve = (distances ^ 2 / -2):exp():mul(amplitude or 1)
  return normalize and curve / curve:sum() or curve
end

---The same in a square matrix.
---@param size integer?
---@param sigma number?
---@param amplitude number?
---@param normalize boolean?
---@return torch.Tensor
function image.gaussian(size, sigma, amplitude, normalize)
  return torch.ger(image.gaussian1D(size, sigma, amplitude, normalize), image.gaussian1D(size, sigma, 1, normalize))
end

---A floating-point RGB image as luminance and two colour differences.
---@param x torch.Tensor 3 x H x W
---@return torch.Tensor
function image.rgb2yuv(x)
  if x:dim() ~= 3 or x:size(1) ~= 3 then torch.fail("expected 3xHxW, but got size " .. table.concat(x:size(), "x")) end
  return torch.mm(torch.tensor(YUV, x:dtype() == "double" and "double" or "float"), x:reshape(3, -1)):view(x:size())
end

---An RGB image's luminance, 1 x H x W.
---@param x torch.Tensor 3 x H x W
---@return torch.Tensor
function image.rgb2y(x) return image.rgb2yuv(x):narrow(1, 1, 1):typeAs(x) end
