-- The less common activations, and arithmetic as modules. Torch7's `inplace` arguments are accepted and ignored.
local define = require "nn.define"
local nn = require "nn.namespace"
local torch = require "torch"

---The absolute value of each element.
---@class nn.Abs: nn.Module

---The square of each element.
---@class nn.Square: nn.Module

---The square root of each element, with a slope of 0 at 0.
---@class nn.Sqrt: nn.Module

---The exponential of each element.
---@class nn.Exp: nn.Module

---The natural logarithm of each element.
---@class nn.Log: nn.Module

---x / (1 + |x|).
---@class nn.SoftSign: nn.Module

---The logarithm of the sigmoid, without overflow.
---@class nn.LogSigmoid: nn.Module

---x - tanh(x).
---@class nn.TanhShrink: nn.Module

---x times the standard normal distribution function of x.
---@class nn.GELU: nn.Module

---x times the sigmoid of x.
---@class nn.SiLU: nn.Module

---The softmax of -x.
---@class nn.SoftMin: nn.Module

---Its input, made contiguous.
---@class nn.Contiguous: nn.Module

---@type table<string, fun(x: torch.Tensor): torch.Tensor>
local plain = {
  Abs = function(x) return torch.abs(x) end,
  Square = function(x) return torch.cmul(x, x) end,
  Sqrt = function(x) return torch.where(x:eq(0), 0, torch.sqrt(torch.where(x:eq(0), 1, x))) end,
  Exp = function(x) return torch.exp(x) end,
  Log = function(x) return torch.log(x) end,
  SoftSign = function(x) return x / (torch.abs(x) + 1) end,
  LogSigmoid = function(x) return -define.softPlus(-x) end,
  TanhShrink = function(x) return x - torch.tanh(x) end,
  GELU = function(x) return torch.cmul(x, (torch.erf(x / math.sqrt(2)) + 1) / 2) end,
  SiLU = function(x) return torch.cmul(x, torch.sigmoid(x)) end,
  SoftMin = function(x) return nn.SoftMax.updateOutput(nil, -x) end,
  Contiguous = function(x) return x:contiguous() end,
}
for name, fn in pairs(plain) do define.plain(name, fn) end

---The softmax over the channels of each pixel.
---@class nn.SpatialSoftMax: nn.Module
define.class("SpatialSoftMax", "SoftMax")

---The logarithm of the softmax over the channels of each pixel.
---@class nn.SpatialLogSoftMax: nn.Module
define.class("SpatialLogSoftMax", "LogSoftMax")

---Keeps each element between two bounds.
---@class nn.Clamp: nn.HardTanh
define.class("Clamp", "HardTanh")

---Replaces each element that is not above a threshold.
---@class nn.Threshold: nn.Module
local Threshold = define.class "Threshold"

---@param threshold number? 1e-6
---@param value number? 0
function Threshold:__init(threshold, value) self.threshold, self.val = threshold or 1e-6, value or 0 end
function Threshold:updateOutput(input) return torch.where(input:le(self.threshold), self.val, input) end

---x where it is positive, and alpha * (exp(x) - 1) elsewhere.
---@class nn.ELU: nn.Module
local ELU = define.class "ELU"

---@param alpha number? 1
function ELU:__init(alpha) self.alpha = alpha or 1 end

function ELU:updateOutput(input)
  local positive = input:gt(0)
  return torch.where(positive, input, (torch.exp(torch.where(positive, 0, input)) - 1) * self.alpha)
end

---A leaky ReLU that learns its slope.
---@class nn.PReLU: nn.Module
local PReLU = define.class "PReLU"

---@param channels integer? for a slope each; one slope for all
function PReLU:__init(channels)
  self.weight = define.empty(math.max(define.count("channels", channels or 0, true), 1)):fill(0.25)
end

function PReLU:reset() self.weight:fill(0.25) end

function PReLU:updateOutput(input)
  local slopes = self.weight
  if input:dim() > 2 then slopes = slopes:view(-1, 1, 1) end -- the channels of an image or a batch of them
  return torch.where(input:gt(0), input, torch.cmul(input, slopes))
end

---Zeroes the elements that are within lambda of 0.
---@class nn.HardShrink: nn.Module
local HardShrink = define.class "HardShrink"

---@param lambda number? 0.5
function HardShrink:__init(lambda) self.lambda = lambda or 0.5 end
function HardShrink:updateOutput(input) return torch.where(torch.abs(input):le(self.lambda), 0, input) end

---Moves each element lambda towards 0, and no further.
---@class nn.SoftShrink: nn.HardShrink
local SoftShrink = define.class("SoftShrink", "HardShrink")
function SoftShrink:updateOutput(input) return input - torch.clamp(input, -self.lambda, self.lambda) end

---Each element to a power.
---@class nn.Power: nn.Module
local Power = define.class "Power"

---@param power number
function Power:__init(power) self.pow = define.number("the power", power) end
function Power:updateOutput(input) return input ^ self.pow end

---Multiplies by a constant.
---@class nn.MulConstant: nn.Module
local MulConstant = define.class "MulConstant"

---@param factor number
function MulConstant:__init(factor) self.constant_scalar = define.number("the constant", factor) end
function MulConstant:updateOutput(input) return input * self.constant_scalar end

---Adds a constant.
---@class nn.AddConstant: nn.Module
local AddConstant = define.class "AddConstant"

---@param term number
function AddConstant:__init(term) self.constant_scalar = define.number("the constant", term) end
function AddConstant:updateOutput(input) return input + self.constant_scalar end

---Converts its input to another type.
---@class nn.Copy: nn.Module
local Copy = define.class "Copy"

---@param _ string? the input's type, which need not be known
---@param to string? such as "torch.FloatTensor"; the default type
function Copy:__init(_, to) self.outtype = torch.empty(to or torch.getdefaulttensortype(), 0):type() end
function Copy:updateOutput(input) return input:to(self.outtype) end

---Dropout of whole channels.
---@class nn.SpatialDropout: nn.Dropout
local SpatialDropout = define.class("SpatialDropout", "Dropout")

---@param p number? the chance of zeroing a channel; 0.5
function SpatialDropout:__init(p) self.p = p or 0.5 end

function SpatialDropout:updateOutput(input)
  if not self.train then return nn.Dropout.updateOutput(self, input) end
  return define.onBatch(input, function(x)
    return torch.cmul(x, nn.Dropout.updateOutput(self, x.new(x:size(1), x:size(2), 1, 1):fill(1)))
  end)
end
