-- The normalisation and pooling of the networks that came before batch norm.
local core = require "nn.core"
local define = require "nn.define"
local nn = require "nn.namespace"
local torch = require "torch"

---Scales a vector, or each of a batch, to a norm of 1.
---@class nn.Normalize: nn.Module
local Normalize = define.class "Normalize"

---@param p number of the norm
---@param eps number? the least that it divides by; 1e-10
function Normalize:__init(p, eps) self.p, self.eps = define.number("p", p), eps or 1e-10 end

function Normalize:updateOutput(input)
  return input / torch.cmax(input:norm(self.p, math.min(input:dim(), 2)), self.eps)
end

---The p-norm of each window.
---@class nn.SpatialLPPooling: nn.Sequential
local LPPooling = define.class("SpatialLPPooling", "Sequential")

---@param _ integer the channels, which need not be known
---@param p number
---@param kW integer
---@param kH integer
---@param dW integer? the kernel, as is dH
---@param dH integer?
function LPPooling:__init(_, p, kW, kH, dW, dH)
  nn.Sequential.__init(self)
  self:add(p == 2 and nn.Square() or nn.Power(p)):add(nn.SpatialAveragePooling(kW, kH, dW, dH))
  self:add(nn.MulConstant(kW * kH)):add(p == 2 and nn.Sqrt() or nn.Power(1 / p))
end

---AlexNet's local response normalisation: x / (k + alpha * the mean square of the neighbouring channels)^beta.
---@class nn.SpatialCrossMapLRN: nn.Module
local LRN = define.class "SpatialCrossMapLRN"

---@param size integer how many channels
---@param alpha number? 1e-4
---@param beta number? 0.75
---@param k number? 1
function LRN:__init(size, alpha, beta, k)
  self.size, self.alpha, self.beta, self.k = define.count("the size", size), alpha or 1e-4, beta or 0.75, k or 1
end

function LRN:updateOutput(input)
  return define.onBatch(input, function(x)
    local squares = torch.cmul(x, x):view(x:size(1), 1, x:size(2), -1) -- with the channels as rows
    local means = core.averagePool(squares, { kH = self.size, padH = self.size // 2, count_include_pad = true })
    return x / (means:narrow(3, 1, x:size(2)):reshape(x:size()) * self.alpha + self.k) ^ self.beta
  end)
end

---Subtracts from each pixel the weighted mean of its neighbourhood in all channels.
---@class nn.SpatialSubtractiveNormalization: nn.Module
local Subtractive = define.class "SpatialSubtractiveNormalization"

---@param channels integer? 1
---@param kernel torch.Tensor? the weights, of odd size: a matrix, or a vector for both axes; 9x9 ones
---@param threshold number? for dividing: a deviation that is not above it, 1e-4, is replaced
---@param replacement number? by this; the threshold
function Subtractive:__init(channels, kernel, threshold, replacement)
  self.nInputPlane, self.kernel = channels or 1, (kernel or torch.ones(9, 9)):clone()
  self.threshold, self.thresval = threshold or 1e-4, replacement or threshold or 1e-4
  if self.kernel:dim() > 2 or self.kernel:nElement() % 2 == 0 then
    torch.fail("the kernel must be a vector or matrix of odd size, not %s", table.concat(self.kernel:size(), "x"))
  end
end

---The kernel's weighted sums over all channels, and the share of the kernel that lies inside the image at each pixel.
---@param self nn.Module
---@param x torch.Tensor
local function neighbourhoods(self, x)
  local kernel = self.kernel:typeAs(x)
  if kernel:dim() == 1 then kernel = torch.ger(kernel, kernel) end
  kernel = (kernel / kernel:sum()):view(1, 1, kernel:size(1), kernel:size(2))
  local window = { padH = kernel:size(3) // 2, padW = kernel:size(4) // 2 }
  local function smooth(map) return core.conv(map, kernel, nil, window) end
  return smooth(x:mean(2)), smooth(x.new(1, 1, x:size(3), x:size(4)):fill(1))
end

function Subtractive:updateOutput(input)
  return define.onBatch(input, function(x) return x - torch.div(neighbourhoods(self, x)) end)
end

---Divides each pixel by the weighted deviation of its neighbourhood in all channels.
---@class nn.SpatialDivisiveNormalization: nn.SpatialSubtractiveNormalization
local Divisive = define.class("SpatialDivisiveNormalization", "SpatialSubtractiveNormalization")

---@param self nn.Module
---@param input torch.Tensor
local function divide(self, input)
  return define.onBatch(input, function(x)
    local squares, inside = neighbourhoods(self, torch.cmul(x, x))
    local deviations = nn.Sqrt():forward(torch.cmax(squares, 0)) / inside -- a fast convolution may round below 0
    return x / torch.where(deviations:le(self.threshold), self.thresval, deviations)
  end)
end

Divisive.updateOutput = divide

---Subtractive and then divisive normalisation.
---@class nn.SpatialContrastiveNormalization: nn.SpatialSubtractiveNormalization
local Contrastive = define.class("SpatialContrastiveNormalization", "SpatialSubtractiveNormalization")
function Contrastive:updateOutput(input) return divide(self, Subtractive.updateOutput(self, input)) end
